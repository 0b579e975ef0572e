import { Commit, type Region, type Span } from '../../../btl/btl.js';
import { Chain } from '../../base/chain.js';
import { IdTable } from '../../base/id-table.js';
import type { Convertor } from '../../data/convertor.js';
import type { Channel } from '../channel.js';
import type { Core } from '../core.js';
import type { Credit } from '../eager/credit.js';
import { NO_ROOM } from '../fragments.js';
import { type PartTable, tableBytes } from '../part-table.js';
import { SendMode } from '../pml.js';
import { Quota } from '../quotas.js';
import { MAX_KEYS_BYTES, writeKeys } from '../rendezvous/keys.js';
import { RendezvousSend } from '../rendezvous/send.js';
import type { Transfers } from '../rendezvous/transfers.js';
import { Request, Role, Stage } from '../request.js';
import { Flag, Kind, unwrap } from '../wire.js';

/** The messages that this rank is sending to one peer. */
export class Outbox {
  private readonly core: Core;
  private readonly credit: Credit;
  private readonly eagerLimit: number;
  /** Sends whose envelopes wait for room. */
  private readonly backlog: Chain<Request> = new Chain();
  /** Sends that wait for FIN, by message number. */
  private readonly awaiting: IdTable<RendezvousSend> = new IdTable();
  /** The head of the backlog, if it has been made ready for a rendezvous. */
  private prepared: RendezvousSend | undefined = undefined;
  nextId: number;
  /** Whether a pass of progress has been left for credit to arrive in, since it ran out. */
  private lookedForCredit: boolean = false;

  constructor(
    private readonly channel: Channel,
    private readonly transfers: Transfers,
    private readonly table: PartTable,
  ) {
    this.core = channel.core;
    this.credit = channel.credit;
    this.eagerLimit = channel.endpoint.eagerLimit;
    this.nextId = channel.core.options.firstSequence;
  }

  get idle(): boolean {
    return this.backlog.first === undefined && this.awaiting.size === 0;
  }

  get backlogged(): boolean {
    return this.backlog.first !== undefined;
  }

  send(
    data: Convertor,
    context: number,
    tag: number,
    signature: number,
    mode: SendMode,
    stamp: number,
  ): Request | undefined {
    if (mode !== SendMode.Synchronous && this.backlog.first === undefined && this.isEager(data)) {
      const commit =
        mode === SendMode.Burst ? Commit.Soon : mode === SendMode.Stream ? Commit.Streamed : Commit.Now;
      if (this.sendEager(Kind.Eager, data, context, tag, signature, stamp, commit)) return undefined;
    }
    const request = new Request(Role.Send, data, this.channel.rank, context, tag, signature);
    request.stamp = stamp;
    request.synchronous = mode === SendMode.Synchronous;
    request.held = mode === SendMode.Attended;
    this.backlog.push(request);
    if (this.backlog.first === request) this.transmit(request, Commit.Now);
    return request;
  }

  service(): void {
    for (let request; (request = this.backlog.first) !== undefined && this.transmit(request, Commit.Soon););
  }

  awaitingFin(word: number): RendezvousSend | undefined {
    return this.awaiting.get(unwrap(word, this.nextId));
  }

  finished(send: RendezvousSend, refused: boolean, readByFirstKey: number, readBySecondKey: number): void {
    if (this.crowded) this.channel.wake();
    this.awaiting.remove(send);
    send.countRead(0, readByFirstKey);
    send.countRead(1, readBySecondKey);
    send.finish(refused ? this.refusal(send.request) : undefined);
  }

  /** Ends a send that is in the backlog. */
  withdraw(request: Request, reason: Error): void {
    this.backlog.remove(request);
    if (this.prepared?.request === request) {
      this.prepared.close();
      this.prepared = undefined;
    }
    request.stage = Stage.Committed;
    request.complete(reason);
  }

  pending(): Request[] {
    return [...this.awaiting.toArray().map(({ request }) => request), ...this.backlog.toArray()];
  }

  /** Fails every send. */
  close(error: Error): void {
    const awaiting = this.awaiting.toArray();
    this.awaiting.clear();
    for (const send of awaiting) send.finish(error);
    for (let request; (request = this.backlog.first);) this.withdraw(request, error);
  }

  /** A connection's peer keeps only so many envelopes. */
  private get crowded(): boolean {
    return this.awaiting.size >= Quota.Envelopes && this.core.guard !== undefined;
  }

  private isEager(data: Convertor): boolean {
    const { length } = data;
    return (
      length <= this.eagerLimit &&
      this.credit.allows(length) &&
      (data.scatter === undefined || this.joinedBytes(data) <= this.channel.endpoint.maxSendSize)
    );
  }

  private joinedBytes({ length, parts }: Convertor): number {
    return parts === undefined ? length : tableBytes(parts.length) + length;
  }

  private join(data: Convertor): Span {
    const payload = this.core.payloadFor(this.channel.endpoint.soleOutlet, this.joinedBytes(data));
    if (payload === NO_ROOM) return payload;
    const { bytes, offset, length } = payload;
    data.pack(0, bytes, offset + length - data.length, data.length);
    if (data.parts !== undefined) this.table.write(data.scatter!.lengths!, bytes, offset);
    return payload;
  }

  /** The one way in which a message leaves whole. False if there is no room. */
  private sendEager(
    kind: number,
    data: Convertor,
    context: number,
    tag: number,
    signature: number,
    stamp: number,
    commit: Commit,
  ): boolean {
    let { bytes, length } = data;
    let offset = 0;
    if (data.scatter !== undefined) {
      const payload = this.join(data);
      if (payload === NO_ROOM) return false;
      ({ bytes, offset, length } = payload);
      if (data.parts !== undefined) kind |= Flag.Parted;
    }
    if (
      !this.channel.send(
        kind,
        this.nextId,
        context,
        tag,
        signature,
        stamp,
        bytes,
        offset,
        length,
        commit,
        undefined,
      )
    )
      return false;
    this.credit.spend(data.length);
    this.core.counters.eagerSends++;
    this.nextId++;
    return true;
  }

  /** Sends the envelope of the head of the backlog. False if it must wait. */
  private transmit(request: Request, commit: Commit): boolean {
    const { context, tag, signature, stamp, synchronous } = request;
    if (this.crowded) return false;
    if (!this.core.isReadable(request)) return this.transmitLoss(request);
    const data = request.data!;
    if (this.prepared !== undefined) return this.transmitRts(this.prepared);
    if (!this.isEager(data)) {
      if (this.waitsForCredit(data.length)) return false;
      this.prepared = new RendezvousSend(this.channel, this.transfers, request);
      this.prepared.expose();
      return this.transmitRts(this.prepared);
    }
    const id = this.nextId;
    if (
      !this.sendEager(
        Kind.Eager | (synchronous ? Flag.Synchronous : 0),
        data,
        context,
        tag,
        signature,
        stamp,
        commit,
      )
    )
      return false;
    this.lookedForCredit = false;
    this.commit(request);
    if (synchronous) this.await(new RendezvousSend(this.channel, this.transfers, request), id);
    else request.complete();
    return true;
  }

  /** A rank that only sends reads no frames, and the credit that it lacks is most likely among them. */
  private waitsForCredit(length: number): boolean {
    if (this.lookedForCredit || length > this.eagerLimit) return false;
    this.lookedForCredit = true;
    this.channel.wake();
    return true;
  }

  private transmitRts(send: RendezvousSend): boolean {
    const { request } = send;
    const lengths = request.data!.scatter?.lengths ?? [request.length];
    if (!this.sendRts(request, send.flags, lengths, send.regions)) return false;
    this.prepared = undefined;
    this.core.counters.rendezvousSends++;
    this.commit(request);
    this.await(send, this.nextId++);
    send.announced();
    return true;
  }

  /** The message keeps its place, so that its own receive fails and no later message slides into that. */
  private transmitLoss(request: Request): boolean {
    if (!this.sendRts(request, Flag.Failed, [request.length], [])) return false;
    this.nextId++;
    this.withdraw(request, this.core.detached(request, 'send to'));
    return true;
  }

  private sendRts(
    { context, tag, signature, stamp }: Request,
    flags: number,
    lengths: readonly number[],
    regions: readonly Region[],
  ): boolean {
    const keyAt = tableBytes(lengths.length);
    const payload = this.core.scratch(keyAt + MAX_KEYS_BYTES);
    this.table.write(lengths, payload);

    return this.channel.send(
      Kind.Rts | flags,
      this.nextId,
      context,
      tag,
      signature,
      stamp,
      payload,
      0,
      writeKeys(regions, payload, keyAt),
      Commit.Now,
      undefined,
    );
  }

  private commit(request: Request): void {
    this.backlog.remove(request);
    request.stage = Stage.Committed;
  }

  private await(send: RendezvousSend, id: number): void {
    send.id = id;
    this.awaiting.add(send);
  }

  private refusal({ peer, tag }: Request): Error {
    return this.core.error(
      'HAWSER_PEER_LEFT',
      `rank ${peer} finalized without receiving the message with tag ${tag}`,
    );
  }
}
