import type { Region, Span } from '../../../btl/btl.js';
import { asSize } from '../../base/bytes.js';
import type { Identified } from '../../base/id-table.js';
import type { Timer } from '../../base/timers.js';
import type { Lane } from '../../bml/lane.js';
import type { Convertor } from '../../data/convertor.js';
import type { Channel } from '../channel.js';
import type { Core, Serviced } from '../core.js';
import type { Message, Rts } from '../match/message.js';
import type { Request } from '../request.js';
import { Flag, Kind } from '../wire.js';
import { chooseRange, Way } from './choose.js';
import { Gaps } from './gaps.js';
import type { ReadCheck, ReadChecks } from './read-check.js';
import { pieceOf, type Transfers } from './transfers.js';

const REVOKE_RETRY_MS = 1;

/** A range that RDMA is moving. */
interface Chunk {
  readonly offset: number;
  readonly span: Span;
  readonly lane: Lane;
  /** Open while the sender may put the chunk. */
  readonly region: Region | undefined;
  /** Whether the sender's RangeDone is what it waits for. */
  awaitsSender: boolean;
  /** For a get, the place of its key in the RTS. */
  key: number;
  /** Set if there are other rails to compare with. */
  readonly startedAt: number | undefined;
  /** The lane's `rdmaDeliveredBytes` at the start. */
  readonly deliveredBefore: number;
}

export interface ReceiveHost {
  readonly channel: Channel;
  readonly transfers: Transfers;
  readonly readChecks: ReadChecks;
  /** Whether this rank has a long message on its way to the sender. */
  isSending(): boolean;
  received(receive: RendezvousReceive): void;
}

/** Fetches the body of a matched message: each range by a get, a put or fragments. RDMA that fails becomes fragments. */
export class RendezvousReceive implements Serviced, Identified<RendezvousReceive> {
  readonly id: number;
  nextInBucket: RendezvousReceive | undefined = undefined;
  scheduled: boolean = false;
  private readonly channel: Channel;
  private readonly core: Core;
  private readonly data: Convertor;
  private readonly rts: Rts;
  /** Those under way, a few for each rail. */
  private readonly chunks: Chunk[] = [];
  private chunksStarted: number = 0;
  /** Whether a put was taken back, whose RangeDone may still come. */
  private reclaimed: boolean = false;
  /** Everything before this has been asked for. */
  private cursor: number = 0;
  private missingBytes: number;
  /** Where the first range that was asked for as fragments starts. */
  private fragmentsFrom: number;
  /** Kept on a connection only. */
  private gaps: Gaps | undefined = undefined;
  /** By the place of the key in the RTS. */
  private readonly bytesRead: [number, number] = [0, 0];
  private readOver: Lane | undefined = undefined;
  private check: ReadCheck | undefined;
  /** Whether RDMA suits both buffers. */
  private suitsRdma: boolean | undefined = undefined;
  private failure: Error | undefined = undefined;
  private over: boolean = false;
  private unpin: (() => void) | undefined = undefined;
  private revokeTimer: Timer | undefined = undefined;
  private revoking: (() => void)[] | undefined = undefined;

  constructor(
    private readonly host: ReceiveHost,
    readonly request: Request,
    readonly message: Message,
  ) {
    this.id = message.id;
    this.channel = host.channel;
    this.core = host.channel.core;
    this.data = request.data!;
    this.rts = message.rts!;
    this.missingBytes = this.fragmentsFrom = message.length;
    this.check = this.rts.flags & Flag.Summed ? host.readChecks.of(this.id) : undefined;
  }

  service(): void {
    if (this.over) return;
    const { chunks, channel } = this;
    if (!this.data.intact()) this.failure ??= this.core.detached(this.request, 'receive from');
    if (chunks.length > 0) this.reclaim();
    const window = channel.endpoint.rdmaWindow;
    while (this.failure === undefined && this.cursor < this.message.length && chunks.length < window)
      this.askForNext();
    if (this.check !== undefined && this.failure === undefined && !this.checkReads(this.check)) return;
    // The buffer is not given back while anything could still write to it.
    if (chunks.length > 0 || (this.failure === undefined && this.missingBytes > 0)) return;
    this.over = true;
    this.unpin?.();
    this.host.received(this);
    channel.sendControl(Kind.Fin, this.id, this.bytesRead[0], this.bytesRead[1]);
    this.request.complete(this.failure);
  }

  /** Where a fragment belongs, if it may be written there before it has been checked. */
  placeOf(offset: number, length: number): Span | undefined {
    if (offset + length > this.cursor || this.failure !== undefined || !this.data.intact()) return undefined;
    const span = this.data.runsAverage(length) ? this.data.spanAt(offset, length) : undefined;
    return span?.length === length ? span : undefined;
  }

  /** False if it is malformed, as for `rangeDone`. */
  fragment(offset: number, bytes: Uint8Array, from: number, length: number): boolean {
    if (offset + length > this.cursor) return false;
    if (this.core.guard !== undefined && this.gaps?.fill(offset, length) !== true) return false;
    const intact = this.data.intact();
    if (intact && this.failure === undefined) this.data.unpack(offset, bytes, from, length);
    this.missingBytes -= length;
    if (!intact || this.missingBytes <= 0) this.service();
    return true;
  }

  rangeDone(offset: number, flags: number, checksum: number): boolean {
    const ok = (flags & Flag.Failed) === 0;
    const chunk = this.chunks.find((chunk) => chunk.offset === offset);
    if (chunk === undefined || !chunk.awaitsSender) return this.reclaimed;
    chunk.awaitsSender = false;
    if (ok && chunk.region !== undefined) chunk.lane.traffic.bytesReceived += chunk.span.length;
    if (flags & Flag.Key) chunk.region?.abandon?.();
    this.revoke(chunk, this.checkChunk.bind(this, chunk, ok, checksum));
    return true;
  }

  abort(): void {
    this.failure ??= this.core.lostBySender(this.message);
    this.service();
  }

  /** Stops, and calls back once nothing can write to the buffer. The peer's gets are already cancelled. */
  close(closed: () => void): void {
    this.over = true;
    this.revoking?.splice(0);
    let open = this.chunks.length + 1;
    const countDown = (): void => {
      if (--open > 0) return;
      this.unpin?.();
      closed();
    };
    for (const chunk of this.chunks) this.revoke(chunk, countDown);
    countDown();
  }

  private askForNext(): void {
    const { endpoint } = this.channel;
    const { data, cursor: offset } = this;
    const { length } = this.message;
    const attended = (this.rts.flags & Flag.Attended) !== 0;
    const suits = (this.suitsRdma ??= this.weighRdma(attended));
    const run = data.spanAt(offset, suits ? this.leftInSendersPart() : 0);
    const writable = suits && this.writableInPlace();
    const canGet = this.canGet(writable);
    // A put would wait for a sender that is computing, unless it can be taken back.
    const { cpuCopies = false, put = false } = endpoint.rdma[0]?.rail.record ?? {};
    const canPut = writable && (!canGet || attended || cpuCopies);
    const range = chooseRange(endpoint, {
      length,
      offset,
      runBytes: run.length,
      bufferOffset: run.bytes.byteOffset + run.offset,
      canGet,
      canPut,
      rails: endpoint.rdma.length,
      // In an exchange both CPUs are copying already, and a put would only move cache lines between them.
      bothCopy: cpuCopies && put && canGet && canPut && !this.host.isSending(),
      couldStream: cpuCopies && attended && canGet,
      summed: canGet && this.check !== undefined,
      chunks: this.chunksStarted,
    });
    const span = pieceOf(data, run, range.length, length);
    if (range.way !== Way.Fragments && this.startChunk(range.way, span, canGet, canPut)) this.chunksStarted++;
    else this.askForFragments(offset, range.length);
    this.cursor += range.length;
  }

  private weighRdma(attended: boolean): boolean {
    const { endpoint } = this.channel;
    const { data } = this;
    const { length } = this.message;
    if (length < endpoint.minRdmaSize || !data.runsAverage(endpoint.minRdmaSize)) return false;
    // Asked first, so that the rail learns of the buffer whatever the sender chose.
    const pays = !attended || endpoint.registrationPays(data.spanAt(0, length));
    return pays && (this.rts.flags & Flag.Copied) === 0;
  }

  private askForFragments(offset: number, length: number): void {
    this.fragmentsFrom = Math.min(this.fragmentsFrom, offset);
    if (this.core.guard !== undefined) (this.gaps ??= new Gaps()).add(offset, length);
    this.channel.sendControl(Kind.Cts, this.id, offset, length);
  }

  /** Sums what has landed. False while what the gets brought is in doubt. */
  private checkReads(check: ReadCheck): boolean {
    const { length } = this.message;
    const whole = this.missingBytes <= 0;
    if (this.bytesRead[0] + this.bytesRead[1] === 0) return true;
    let landed = whole ? length : Math.min(this.cursor, this.fragmentsFrom);
    for (const { offset } of this.chunks) landed = Math.min(landed, offset);
    check.advance(this.data, landed, this.core.options);
    if (!whole || check.expected === undefined) return false;
    if (check.passes) return true;
    this.core.counters.checksumFailures++;
    this.core.resent(this.channel.rank, this.readOver!.name);
    this.check = undefined;
    this.missingBytes = length;
    this.askForFragments(0, length);
    return false;
  }

  private leftInSendersPart(): number {
    const lengths = this.message.partLengths!;
    let end = 0;
    for (let part = 0; end <= this.cursor; part++) end += lengths[part];
    return asSize(end - this.cursor);
  }

  /** Whether an adapter or the sender may write to the buffer while this rank is elsewhere. */
  private writableInPlace(): boolean {
    const { data } = this;
    // The program has not seen the parts that a receive allocates.
    if (this.request.held || data.parts !== undefined) return true;
    this.unpin ??= this.core.options.pin(data.buffer ?? data.bytes.buffer);
    return this.unpin !== undefined;
  }

  private canGet(writableInPlace: boolean): boolean {
    const lane: Lane | undefined = this.channel.endpoint.getLanes[0];
    return this.rts.keys.length > 0 && lane !== undefined && (writableInPlace || lane.rail.record.cpuCopies);
  }

  /** Ordinary memory may be freed under a get, with no error, and only the sender or its checksum can tell. */
  private get getsNeedSender(): boolean {
    return (this.rts.flags & (Flag.Pinned | Flag.Summed)) === 0;
  }

  private startChunk(way: Way, span: Span, canGet: boolean, canPut: boolean): boolean {
    const { endpoint, dr } = this.channel;
    if (way === Way.SendersShare && this.startPut(endpoint.rdma[0], span)) return true;
    for (const lane of endpoint.rankedForRdma(span.length)) {
      // A get on a rail that has yet to connect would wait for the sender.
      if (canGet && lane.proven && this.startGet(lane, this.cursor, span)) return true;
      if (canPut && this.startPut(lane, span)) return true;
      if (!lane.proven) dr?.warm(lane);
    }
    return false;
  }

  private startPut(lane: Lane, span: Span): boolean {
    const region = lane.rail.record.put ? lane.rail.expose!(span, 'write') : undefined;
    if (region === undefined) return false;
    const asked = this.channel.sendRange(
      Kind.CtsPut | Flag.Key,
      this.id,
      this.cursor,
      span.length,
      region.key,
      lane,
    );
    if (asked) this.track(this.newChunk(this.cursor, span, lane, region));
    else region.close();
    return asked;
  }

  private startGet(lane: Lane, offset: number, span: Span): boolean {
    const { keys } = this.rts;
    const chunk = this.newChunk(offset, span, lane, undefined);
    const got = this.got.bind(this, chunk);
    while (!this.host.transfers.start('get', lane, span, keys[chunk.key], offset, got))
      if (++chunk.key === keys.length) return false;
    this.readOver = lane;
    this.track(chunk);
    return true;
  }

  /** With nothing of its own left to copy, takes back the shares that the sender has not begun. It may be computing. */
  private reclaim(): void {
    const { chunks } = this;
    if (this.getsNeedSender || !this.canGet(false) || !chunks.every(({ awaitsSender }) => awaitsSender))
      return;
    for (const chunk of chunks.slice()) {
      if (chunk.region?.untouched?.() !== true || !chunk.region.close()) continue;
      this.reclaimed = true;
      this.untrack(chunk);
      if (
        this.failure !== undefined ||
        this.startGet(this.channel.endpoint.getLanes[0], chunk.offset, chunk.span)
      )
        continue;
      this.askForFragments(chunk.offset, chunk.span.length);
    }
  }

  private got(chunk: Chunk, ok: boolean): void {
    if (ok) this.bytesRead[chunk.key] += chunk.span.length;
    if (!ok || !this.getsNeedSender) return this.endChunk(chunk, ok);
    chunk.awaitsSender = true;
    this.channel.sendControl(Kind.VouchRequest, this.id, chunk.offset, chunk.span.length);
  }

  private newChunk(offset: number, span: Span, lane: Lane, region: Region | undefined): Chunk {
    const startedAt = this.channel.endpoint.rdma.length > 1 ? this.core.timers.now() : undefined;
    return {
      offset,
      span,
      lane,
      region,
      awaitsSender: region !== undefined,
      key: 0,
      startedAt,
      deliveredBefore: lane.rdmaDeliveredBytes,
    };
  }

  private track(chunk: Chunk): void {
    this.chunks.push(chunk);
    chunk.lane.rdmaBytes += chunk.span.length;
  }

  private untrack(chunk: Chunk): void {
    const last = this.chunks.pop()!;
    if (last !== chunk) this.chunks[this.chunks.indexOf(chunk)] = last;
    chunk.lane.rdmaBytes -= chunk.span.length;
  }

  private checkChunk(chunk: Chunk, ok: boolean, checksum: number): void {
    this.endChunk(chunk, ok && this.verify(chunk, checksum));
  }

  /** A put has a checksum of its own. */
  private verify({ region, lane, span }: Chunk, checksum: number): boolean {
    if (region === undefined || !lane.needsChecksum || !this.data.intact()) return true;
    if ((this.core.options.checksum(0, span.bytes, span.offset, span.length) | 0) === checksum) return true;
    this.core.counters.checksumFailures++;
    return false;
  }

  private endChunk(chunk: Chunk, ok: boolean): void {
    const { offset, span, lane, startedAt } = chunk;
    if (startedAt !== undefined)
      lane.measureChunk(span.length, ok, chunk.deliveredBefore, startedAt, this.core.timers.now());
    this.untrack(chunk);
    if (ok) {
      this.missingBytes -= span.length;
    } else if (this.failure === undefined) {
      // A memory copy fails only where the system forbids it, and nothing was lost then.
      if (lane.rail.record.needsAck) this.core.resent(this.channel.rank, lane.name);
      this.askForFragments(offset, span.length);
    }
    if (this.chunks.length === 0 && this.cursor === this.message.length) this.service();
    else this.core.schedule(this);
  }

  /** A put escapes duplicate detection, so its key must be dead before the range is checked or written again. */
  private revoke(chunk: Chunk, revoked: () => void): void {
    if (chunk.region === undefined || chunk.region.close()) return revoked();
    const revoking = (this.revoking ??= []);
    revoking.push(() => this.revoke(chunk, revoked));
    this.revokeTimer ??= this.core.timers.create(() => revoking.splice(0).forEach((retry) => retry()));
    this.revokeTimer.start(REVOKE_RETRY_MS);
  }
}
