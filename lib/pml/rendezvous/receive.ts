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
import type { Transfers } from './transfers.js';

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
  /** Of what a get brought. */
  checksum: number | undefined;
  /** Set if there are other rails to compare with. */
  readonly startedAt: number | undefined;
  /** The lane's `rdmaDeliveredBytes` at the start. */
  readonly deliveredBefore: number;
}

export interface ReceiveHost {
  readonly channel: Channel;
  readonly transfers: Transfers;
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
  private bytesRead: number = 0;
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
    this.missingBytes = message.length;
  }

  service(): void {
    if (this.over) return;
    const { chunks, channel } = this;
    if (!this.data.intact()) this.failure ??= this.core.detached(this.request, 'receive from');
    if (chunks.length > 0) this.reclaim();
    const window = channel.endpoint.rdmaWindow;
    while (this.failure === undefined && this.cursor < this.message.length && chunks.length < window)
      this.askForNext();
    // The buffer is not given back while anything could still write to it.
    if (chunks.length > 0 || (this.failure === undefined && this.missingBytes > 0)) return;
    this.over = true;
    this.unpin?.();
    this.host.received(this);
    channel.sendControl(Kind.Fin, this.id, this.bytesRead, 0);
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
    const intact = this.data.intact();
    if (intact && this.failure === undefined) this.data.unpack(offset, bytes, from, length);
    this.missingBytes -= length;
    if (!intact || this.missingBytes <= 0) this.service();
    return true;
  }

  rangeDone(offset: number, ok: boolean, checksum: number): boolean {
    const chunk = this.chunks.find((chunk) => chunk.offset === offset);
    if (chunk === undefined || !chunk.awaitsSender) return this.reclaimed;
    chunk.awaitsSender = false;
    if (ok && chunk.region !== undefined) chunk.lane.traffic.bytesReceived += chunk.span.length;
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
    const scattered = (this.rts.flags & Flag.Scattered) !== 0 || !data.runsAverage(endpoint.minRdmaSize);
    const run = data.spanAt(offset, scattered ? 0 : this.leftInSendersPart());
    const canPut = !scattered && length >= endpoint.minRdmaSize && this.writableInPlace();
    const canGet = this.canGet(canPut);
    const { cpuCopies, put } = this.rts.lane.rail.record;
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
      couldStream: cpuCopies && (this.rts.flags & Flag.Attended) !== 0,
      chunks: this.chunksStarted,
    });
    const span = { bytes: run.bytes, offset: run.offset, length: range.length };
    if (range.way !== Way.Fragments && this.startChunk(range.way, span, canGet, canPut)) this.chunksStarted++;
    else this.channel.sendControl(Kind.Cts, this.id, offset, range.length);
    this.cursor += range.length;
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
    const { key, lane } = this.rts;
    return (
      key !== undefined &&
      this.channel.endpoint.rdma.includes(lane) &&
      (writableInPlace || lane.rail.record.cpuCopies)
    );
  }

  /** Ordinary memory may be freed under a get, with no error, and only the sender can tell. */
  private get getsNeedSender(): boolean {
    return (this.rts.flags & Flag.Pinned) === 0 || this.channel.endpoint.needsChecksum;
  }

  private startChunk(way: Way, span: Span, canGet: boolean, canPut: boolean): boolean {
    if (way === Way.SendersShare && this.startPut(this.rts.lane, span)) return true;
    for (const lane of this.channel.endpoint.rankedForRdma(span.length)) {
      if (lane === this.rts.lane && canGet && this.startGet(this.cursor, span)) return true;
      if (canPut && this.startPut(lane, span)) return true;
      if (!lane.proven) this.channel.dr?.warm(lane);
    }
    return false;
  }

  private startPut(lane: Lane, span: Span): boolean {
    const region = lane.rail.record.put ? lane.rail.expose(span, 'write') : undefined;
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

  private startGet(offset: number, span: Span): boolean {
    const { lane, key } = this.rts;
    const chunk = this.newChunk(offset, span, lane, undefined);
    const started = this.host.transfers.start('get', lane, span, key!, offset, this.got.bind(this, chunk));
    if (started) this.track(chunk);
    return started;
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
      if (this.failure !== undefined || this.startGet(chunk.offset, chunk.span)) continue;
      this.channel.sendControl(Kind.Cts, this.id, chunk.offset, chunk.span.length);
    }
  }

  private got(chunk: Chunk, ok: boolean): void {
    if (ok) this.bytesRead += chunk.span.length;
    if (!ok || !this.getsNeedSender) return this.endChunk(chunk, ok);
    chunk.awaitsSender = true;
    this.channel.sendControl(Kind.VouchRequest, this.id, chunk.offset, chunk.span.length);
    // While the sender works out its own.
    chunk.checksum = this.checksumOf(chunk.span);
  }

  private newChunk(offset: number, span: Span, lane: Lane, region: Region | undefined): Chunk {
    const startedAt = this.channel.endpoint.rdma.length > 1 ? this.core.timers.now() : undefined;
    return {
      offset,
      span,
      lane,
      region,
      awaitsSender: region !== undefined,
      checksum: undefined,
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

  /** Undefined if there is nothing to check. */
  private checksumOf({ bytes, offset, length }: Span): number | undefined {
    if (!this.channel.endpoint.needsChecksum || !this.data.intact()) return undefined;
    return this.core.options.checksum(0, bytes, offset, length) | 0;
  }

  private checkChunk(chunk: Chunk, ok: boolean, checksum: number): void {
    this.endChunk(chunk, ok && this.verify(chunk, checksum));
  }

  private verify(chunk: Chunk, checksum: number): boolean {
    if ((chunk.checksum ?? this.checksumOf(chunk.span) ?? checksum) === checksum) return true;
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
      this.channel.sendControl(Kind.Cts, this.id, offset, span.length);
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
