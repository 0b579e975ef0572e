import { MAX_KEY_BYTES, type Span } from '../../../btl/btl.js';
import { copyOf } from '../../base/bytes.js';
import type { Endpoint } from '../../bml/endpoint.js';
import type { Lane } from '../../bml/lane.js';
import { type HealthHost, RailHealth } from '../../bml/rail-health.js';
import { Channel } from '../channel.js';
import type { Core, Serviced } from '../core.js';
import { Reliability, type ReliabilityHost } from '../dr/reliability.js';
import type { Matchers } from '../match/matchers.js';
import type { PartTable } from '../part-table.js';
import { Transfers } from '../rendezvous/transfers.js';
import { Flag, Kind, KindWord, readSize, Word } from '../wire.js';
import { Inbox } from './inbox.js';
import type { Orphans } from './orphans.js';
import { Outbox } from './outbox.js';

/** What a peer needs of the PML. */
export interface PeerHost {
  readonly core: Core;
  readonly matchers: Matchers;
  readonly table: PartTable;
  isAwaited(rank: number): boolean;
  saidGoodbye(rank: number): void;
  unreachable(rank: number, problem: string): void;
}

/** All that this rank keeps for one process. It belongs to no rail, so it outlives any change of them. */
export class Peer implements Serviced, ReliabilityHost, HealthHost {
  scheduled: boolean = false;
  readonly channel: Channel;
  readonly inbox: Inbox;
  readonly outbox: Outbox;
  readonly health: RailHealth;
  /** Once it has said goodbye, the number of the first message that had not reached it. */
  firstUnread: number | undefined = undefined;
  private readonly core: Core;
  private readonly dr: Reliability | undefined;
  private readonly transfers: Transfers;
  private saidGoodbye: boolean = false;

  constructor(
    private readonly host: PeerHost,
    readonly rank: number,
    readonly endpoint: Endpoint,
    readonly orphans: Orphans,
  ) {
    const { core, matchers, table } = host;
    this.core = core;
    this.dr = endpoint.needsAck || endpoint.needsChecksum ? new Reliability(core, endpoint, this) : undefined;
    this.channel = new Channel(core, rank, endpoint, this.dr, () => this.wake());
    this.transfers = new Transfers(core);
    this.outbox = new Outbox(this.channel, this.transfers, table);
    this.inbox = new Inbox(this.channel, this.transfers, matchers, table, orphans, () => !this.outbox.idle);
    this.health = new RailHealth(core.options, endpoint, this);
  }

  /** Whether the peer has been sent anything, or has sent anything, and so knows of this rank. */
  get acquainted(): boolean {
    return this.endpoint.lanes.some((lane) => lane.proven);
  }

  /** Nothing is owed in either direction. */
  get settled(): boolean {
    if (this.channel.gone !== undefined || this.saidGoodbye) return true;
    return this.outbox.idle && this.inbox.fetching.size === 0 && this.channel.idle;
  }

  get hasWaiting(): boolean {
    return this.channel.backlogged || this.outbox.backlogged || this.core.leaving;
  }

  get leaving(): boolean {
    return this.core.leaving;
  }

  /** As `RailSink.receive`. */
  receive(
    lane: Lane,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    lane.traffic.bytesReceived += length;
    lane.proven = true;
    if (this.dr !== undefined && !this.dr.accept(lane, words, at, bytes, offset, length)) return true;
    if (this.core.leaving) this.wake();
    const kind = words[at + Word.Kind] & KindWord.Mask;
    this.channel.credit.regain(words[at + Word.Credit]);
    if (kind === Kind.Eager || kind === Kind.Rts)
      return this.inbox.envelope(words, at, bytes, offset, length);
    if (!this.receiveOther(lane, words, at, bytes, offset, length)) this.core.counters.malformed++;
    // The send that a FIN ends is often followed by a receive.
    return kind !== Kind.Fin || !this.outbox.idle;
  }

  /** As `RailSink.placeOf`. */
  placeOf(words: Int32Array, at: number, length: number): Span | undefined {
    if ((words[at + Word.Kind] & KindWord.Mask) !== Kind.Fragment || this.dr?.isNew(words, at) !== true)
      return undefined;
    return this.inbox.fetching
      .get(words[at + Word.Message])
      ?.placeOf(readSize(words, at + Word.Offset), length);
  }

  service(): void {
    const { channel } = this;
    if (channel.gone !== undefined) return;
    channel.service();
    this.outbox.service();
    channel.sendBodies();
    this.endpoint.flush();
    if (this.core.leaving && !this.saidGoodbye && this.acquainted && this.settled) {
      this.saidGoodbye = true;
      channel.sendControl(Kind.Goodbye, this.inbox.nextId, 0, 0);
    }
  }

  creditWord(): number {
    return this.channel.credit.report();
  }

  wake(): void {
    this.core.schedule(this);
  }

  needed(): boolean {
    if (this.core.options.isRestarting(this.rank)) return false;
    return !this.settled || this.host.isAwaited(this.rank);
  }

  setSuspect(lane: Lane, suspect: boolean): void {
    this.health.setSuspect(lane, suspect);
  }

  laneChanged(lane: Lane, state: 'up' | 'down' | 'silent'): void {
    this.core.observer?.railChanged(this.rank, lane.name, state);
    this.dr?.laneChanged(lane);
    if (lane.down) this.transfers.fail(lane);
    this.wake();
  }

  unreachable(problem: string): void {
    this.host.unreachable(this.rank, problem);
  }

  /** Stops all traffic and timers. The caller then ends what the inbox and the outbox hold. */
  stop(why: Error): void {
    this.channel.gone = why;
    this.dr?.close();
    this.health.close();
    this.transfers.close();
  }

  /** False if the frame is malformed. One about a message that is over is merely late. */
  private receiveOther(
    lane: Lane,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    from: number,
    count: number,
  ): boolean {
    const { outbox } = this;
    const { fetching } = this.inbox;
    const flags = words[at + Word.Kind];
    const id = words[at + Word.Message];
    const offset = readSize(words, at + Word.Offset);

    switch (flags & KindWord.Mask) {
      case Kind.Fragment:
        return fetching.get(id)?.fragment(offset, bytes, from, count) ?? true;
      case Kind.RangeDone:
        return fetching.get(id)?.rangeDone(offset, flags, words[at + Word.RangeChecksum]) ?? true;
      case Kind.Checksum:
        this.inbox.checksum(id, words[at + Word.RangeChecksum]);
        return true;
      case Kind.Abort:
        fetching.get(id)?.abort();
        return true;
      case Kind.Cts:
        return outbox.awaitingFin(id)?.clearedToSend(offset, readSize(words, at + Word.Length)) ?? true;
      case Kind.VouchRequest:
        return outbox.awaitingFin(id)?.vouch(offset, readSize(words, at + Word.Length)) ?? true;
      case Kind.CtsPut: {
        if (count > MAX_KEY_BYTES) return false;
        const key = flags & Flag.Key ? copyOf(bytes, from, count) : undefined;
        return (
          outbox.awaitingFin(id)?.clearedToPut(offset, readSize(words, at + Word.Length), lane, key) ?? true
        );
      }
      case Kind.Fin: {
        const send = outbox.awaitingFin(id);
        if (send !== undefined)
          outbox.finished(send, (flags & Flag.Failed) !== 0, offset, readSize(words, at + Word.Length));
        return send !== undefined;
      }
      case Kind.Goodbye:
        this.firstUnread = id;
        this.host.saidGoodbye(this.rank);
        return true;
      case Kind.Credit:
      case Kind.Void:
        return true;
      default:
        return false;
    }
  }
}
