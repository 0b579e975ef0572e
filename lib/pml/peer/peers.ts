import type { Rail, RailSink, Span } from '../../../btl/btl.js';
import type { Bml } from '../../bml/bml.js';
import type { Core } from '../core.js';
import type { Matcher, Matchers } from '../match/matchers.js';
import { PartTable } from '../part-table.js';
import { ANY_SOURCE } from '../pml.js';
import { type Request, Stage } from '../request.js';
import { Kind } from '../wire.js';
import { Orphans } from './orphans.js';
import { Peer, type PeerHost } from './peer.js';

/** The peers of one rank: made on first use, fed by the rails, and ended when they leave, fail or restart. */
export class Peers implements RailSink, PeerHost {
  readonly table: PartTable = new PartTable();
  /** The first failure that took with it a send already reported complete. */
  loss: Error | undefined = undefined;
  onGone: ((rank: number) => void) | undefined = undefined;
  /** Those that are not gone. */
  private readonly byRank: (Peer | undefined)[];
  private readonly known: Map<number, Peer> = new Map();
  /** Why each rank that can send no more cannot. */
  private readonly gone: Map<number, Error> = new Map();
  /** The contexts in which nobody was left to send at the last check. */
  private deserted: Set<Matcher> = new Set();

  constructor(
    readonly core: Core,
    readonly matchers: Matchers,
    private readonly bml: Bml,
  ) {
    this.byRank = new Array(core.options.size).fill(undefined);
  }

  /** Undefined if the rank is gone. */
  reach(rank: number): Peer | undefined {
    return this.byRank[rank] ?? this.meet(rank, new Orphans());
  }

  whyGone(rank: number): Error | undefined {
    return this.gone.size === 0 ? undefined : this.gone.get(rank);
  }

  leftBefore(rank: number, mark: number): boolean {
    const firstUnread = this.known.get(rank)?.firstUnread;
    return firstUnread !== undefined && ((mark - firstUnread) | 0) > 0;
  }

  toArray(): Peer[] {
    return [...this.known.values()];
  }

  receive(
    rail: Rail,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    const peer = this.reach(rail.peer);
    const lane = peer?.endpoint.laneOf(rail);
    return lane === undefined || peer!.receive(lane, words, at, bytes, offset, length);
  }

  placeOf(rail: Rail, words: Int32Array, at: number, length: number): Span | undefined {
    return this.byRank[rail.peer]?.placeOf(words, at, length);
  }

  railReady(rail: Rail): void {
    this.byRank[rail.peer]?.wake();
  }

  railDown(rail: Rail, reason: string): void {
    const peer = this.reach(rail.peer);
    const lane = peer?.endpoint.laneOf(rail);
    if (lane !== undefined) peer!.health.down(lane, reason);
  }

  railUp(rail: Rail): void {
    const peer = this.reach(rail.peer);
    const lane = peer?.endpoint.laneOf(rail);
    if (lane !== undefined) peer!.health.up(lane);
  }

  isAwaited(rank: number): boolean {
    return this.matchers.toArray().some((matcher) => matcher.posted().some(({ peer }) => peer === rank));
  }

  saidGoodbye(rank: number): void {
    const what = this.core.guard === undefined ? 'already finalized or exited' : 'closed the connection';
    this.end(rank, this.core.error('HAWSER_PEER_LEFT', `rank ${rank} has ${what}`));
  }

  unreachable(rank: number, problem: string): void {
    const error = this.core.error('HAWSER_UNREACHABLE', problem);
    if (this.byRank[rank]?.channel.idle === false) this.loss ??= error;
    this.end(rank, error);
  }

  /** The launcher says that the process is going, and all that it sent has been read. */
  left(rank: number): void {
    this.saidGoodbye(rank);
    this.bml.forget(rank);
  }

  abandon(error: Error): void {
    this.gone.set(ANY_SOURCE, error);
    for (let rank = 0; rank < this.byRank.length; rank++) this.end(rank, error);
    for (const matcher of this.matchers.toArray()) this.failPosted(matcher, error, () => true);
  }

  restarted(rank: number, error: Error): void {
    const old = this.known.get(rank);
    old?.stop(error);
    // The writer is dead, so no put can land however long revoking takes.
    for (const { message, request } of old?.inbox.close(() => {}) ?? []) old!.orphans.add(message, request);
    this.bml.forget(rank);
    this.gone.delete(rank);
    this.known.delete(rank);
    this.byRank[rank] = undefined;
    if (old === undefined) return;
    for (const { unexpected } of this.matchers.toArray()) {
      for (const message of unexpected.toArray())
        if (message.holder === old.inbox && message.awaited) old.orphans.add(message, undefined);
    }
    if (old.orphans.size > 0) this.meet(rank, old.orphans);
    old.outbox.close(error);
  }

  /**
   * Fails the wildcard receives that nobody is left to match.
   * @param introduce No launcher tells of ranks that leave, so a rank that is waited on must be told whom to tell.
   */
  checkWaits(introduce: boolean): void {
    if (!introduce && this.gone.size === 0) return;
    const deserted = new Set<Matcher>();
    for (const matcher of this.matchers.toArray()) {
      const sources = new Set(matcher.posted().map(({ peer }) => peer));
      // One rank that is still here is enough for a wildcard.
      const witness = sources.delete(ANY_SOURCE) ? this.firstPresent(matcher) : ANY_SOURCE;
      if (witness === undefined) deserted.add(matcher);
      else if (witness !== ANY_SOURCE) sources.add(witness);
      if (introduce) for (const source of sources) this.introduce(source);
    }
    // One check of grace, since a rank may be about to send to itself.
    for (const matcher of deserted) {
      if (!this.deserted.has(matcher)) continue;
      const error = this.core.error(
        'HAWSER_PEER_LEFT',
        `every other rank of ${matcher.label} has finalized or exited`,
      );
      this.failPosted(matcher, error, ({ peer }) => peer === ANY_SOURCE);
    }
    this.deserted = deserted;
  }

  failPosted(matcher: Matcher, error: Error, hopeless: (request: Request) => boolean): void {
    const requests = matcher.posted().filter(hopeless);
    for (const request of requests) {
      matcher.queueOf(request).remove(request);
      request.stage = Stage.Unmatched;
    }
    for (const request of requests) if (!request.done) this.core.fail(request, error);
  }

  /** Undefined if there were other ranks and all are gone, and nothing is on its way from this rank to itself. */
  private firstPresent({ ranks }: Matcher): number | undefined {
    const { rank, size } = this.core.options;
    const count = ranks?.length ?? size;
    for (let index = 0; index < count; index++) {
      const member = ranks?.[index] ?? index;
      if (member !== rank && !this.gone.has(member)) return member;
    }
    return count === 1 || this.byRank[rank]?.channel.idle === false ? rank : undefined;
  }

  private introduce(rank: number): void {
    const peer = rank === this.core.rank ? undefined : this.reach(rank);
    if (peer !== undefined && !peer.acquainted && peer.settled)
      peer.channel.sendControl(Kind.Credit, 0, 0, 0);
  }

  private meet(rank: number, orphans: Orphans): Peer | undefined {
    if (this.gone.has(rank)) return undefined;
    const endpoint = this.bml.open(rank);
    if (endpoint.lanes.length === 0) {
      const open = this.bml.btls.map((btl) => btl.name).join(', ');
      this.unreachable(
        rank,
        `none of the open transports (${open}) reaches rank ${rank}; check --btl and --iface`,
      );
      return undefined;
    }
    const peer = (this.byRank[rank] = new Peer(this, rank, endpoint, orphans));
    this.known.set(rank, peer);
    return peer;
  }

  private end(rank: number, error: Error): void {
    if (this.gone.has(rank)) return;
    this.gone.set(rank, error);
    const peer = this.byRank[rank];
    this.byRank[rank] = undefined;
    peer?.stop(error);
    peer?.outbox.close(error);
    peer?.inbox.close(({ request }) => request.complete(error));
    peer?.orphans.fail(error);
    for (const matcher of this.matchers.toArray())
      this.failPosted(matcher, error, (request) => request.peer === rank);
    this.onGone?.(rank);
  }
}
