import type { Region, Span } from '../../btl/btl.js';
import type { Timer } from '../base/timers.js';
import type { Lane } from '../bml/lane.js';
import { Blocks, type Convertor } from '../data/convertor.js';
import type { Core, Serviced } from './core.js';
import type { Identified } from './id-table.js';
import type { Message, Offer } from './message.js';
import type { Peer } from './peer.js';
import type { PooledRequest } from './request.js';
import { Flag, Kind } from './wire.js';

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
  readonly startedAt: number;
  /** The lane's `rdmaDeliveredBytes` at the start. */
  readonly deliveredBefore: number;
}

/**
 * Fetches the body of a matched message. The receiver makes every choice, since it alone knows whether its buffer
 * may be written in place: for each range, a get, a put by the sender, or fragments. RDMA that fails becomes fragments.
 */
export class Pull implements Serviced, Identified<Pull> {
  readonly id: number;
  nextInBucket: Pull | undefined = undefined;
  scheduled: boolean = false;
  private readonly core: Core;
  private readonly convertor: Convertor;
  private readonly offer: Offer;
  /** Those under way, a few for each rail. */
  private readonly chunks: Chunk[] = [];
  /** Everything before this has been asked for. */
  private cursor: number = 0;
  private missingBytes: number;
  private bytesRead: number = 0;
  private failure: Error | undefined = undefined;
  private over: boolean = false;
  /** Whether the sender gets the next chunk to copy, where two CPUs share the work. */
  private sendersTurn: boolean = true;
  /** When the ring was chosen over a single copy, if it was. */
  private ringChosenAt: number | undefined = undefined;
  private revokeTimer: Timer | undefined = undefined;
  private revoking: (() => void)[] = [];

  constructor(
    private readonly peer: Peer,
    readonly request: PooledRequest,
    readonly message: Message,
  ) {
    this.id = message.id;
    this.core = peer.core;
    this.convertor = request.convertor!;
    this.offer = message.offer!;
    this.missingBytes = message.length;
  }

  service(): void {
    if (this.over) return;
    if (!this.convertor.intact()) this.failure ??= this.peer.inbox.detached(this.request);
    const window = this.peer.endpoint.rdmaWindow;
    while (this.failure === undefined && this.cursor < this.message.length && this.chunks.length < window)
      this.askForNext();
    // The buffer is not given back while anything could still write to it.
    if (this.chunks.length > 0 || (this.failure === undefined && this.missingBytes > 0)) return;
    this.over = true;
    this.peer.inbox.pulled(this, this.failure, this.bytesRead);
  }

  /** False if it is malformed, as for `rangeDone`. */
  fragment(offset: number, bytes: Uint8Array, from: number, length: number): boolean {
    if (offset + length > this.cursor) return false;
    const intact = this.convertor.intact();
    if (intact && this.failure === undefined) {
      if (this.ringChosenAt === undefined) this.convertor.unpack(offset, bytes, from, length);
      else this.unpackTimed(offset, bytes, from, length);
    }
    this.missingBytes -= length;
    if (!intact || this.missingBytes <= 0) this.service();
    return true;
  }

  rangeDone(offset: number, ok: boolean, checksum: number): boolean {
    const chunk = this.chunks.find((chunk) => chunk.offset === offset);
    if (chunk === undefined || !chunk.awaitsSender) return false;
    chunk.awaitsSender = false;
    if (ok && chunk.region !== undefined) chunk.lane.traffic.bytesReceived += chunk.span.length;
    this.revoke(chunk, () => this.endChunk(chunk, ok && this.verify(chunk, checksum)));
    return true;
  }

  abort(): void {
    this.failure ??= this.peer.inbox.lostBySender(this.message);
    this.service();
  }

  /** Stops, and calls back once nothing can write to the buffer. The peer's gets are already cancelled. */
  close(closed: () => void): void {
    this.over = true;
    this.revoking = [];
    let open = this.chunks.length + 1;
    const countDown = (): void => void (--open === 0 && closed());
    for (const chunk of this.chunks) this.revoke(chunk, countDown);
    countDown();
  }

  private askForNext(): void {
    const { rdmaOffset, rdmaAlignment, minRdmaSize } = this.peer.endpoint;
    const left = this.message.length - this.cursor;
    const scattered = this.offer.flags & Flag.Scattered || this.convertor instanceof Blocks;
    if (
      scattered ||
      this.message.length < rdmaOffset + minRdmaSize ||
      !(this.canGet() || this.writableInPlace())
    ) {
      return this.askForFragments(left);
    }
    if (this.cursor === 0 && this.prefersRing()) {
      this.ringChosenAt = this.core.timers.now();
      return this.askForFragments(left);
    }
    if (this.cursor < rdmaOffset) return this.askForFragments(rdmaOffset - this.cursor);

    const run = this.convertor.spanAt(this.cursor, Math.min(left, this.leftInSendersPart()));
    const misalignment = (run.bytes.byteOffset + run.offset) % rdmaAlignment;
    if (misalignment > 0) return this.askForFragments(Math.min(run.length, rdmaAlignment - misalignment));
    const length = this.chunkLength(run.length);
    if (length === 0) return this.askForFragments(run.length);
    if (!this.startChunk({ bytes: run.bytes, offset: run.offset, length }))
      return this.askForFragments(length);
    this.cursor += length;
  }

  private prefersRing(): boolean {
    const eligible = this.canGet() && !this.sparesSender();
    return eligible && this.peer.copyCosts?.prefersRing(this.message.length) === true;
  }

  private unpackTimed(offset: number, bytes: Uint8Array, from: number, length: number): void {
    const { timers } = this.core;
    const costs = this.peer.copyCosts!;
    const startedAt = offset === 0 ? timers.now() : 0;
    this.convertor.unpack(offset, bytes, from, length);
    if (offset === 0) costs.fragmentCopied(length, timers.now() - startedAt);
    if (length === this.missingBytes)
      costs.ringCarried(this.message.length, this.ringChosenAt!, timers.now());
  }

  /** A get from pinned memory needs nothing of the sender, which may be computing. */
  private sparesSender(): boolean {
    return (this.offer.flags & Flag.Pinned) !== 0 && !this.request.held;
  }

  /** As large as the rails allow, yet small enough that every rail and both CPUs get a share. */
  private chunkLength(available: number): number {
    const { rdma, rdmaSize, rdmaAlignment, minRdmaSize } = this.peer.endpoint;
    const shares = this.sharesCopying() ? 2 : rdma.length;
    const share = Math.max(
      Math.ceil(this.message.length / shares / rdmaAlignment) * rdmaAlignment,
      minRdmaSize,
    );
    // A remainder too short for a chunk of its own goes with the one before.
    const length = Math.min(available - share < minRdmaSize ? available : share, rdmaSize);
    return length < minRdmaSize ? 0 : length - (length % rdmaAlignment);
  }

  private leftInSendersPart(): number {
    let end = 0;
    for (const length of this.offer.partLengths) if ((end += length) > this.cursor) break;
    return end - this.cursor;
  }

  /** Whether an adapter or the sender may write to the buffer while this rank is elsewhere. */
  private writableInPlace(): boolean {
    const { held, parts, contiguous } = this.request;
    if (held || parts !== undefined) return true;
    return this.convertor === contiguous && this.core.options.isPinned?.(contiguous.bytes.buffer) === true;
  }

  private canGet(): boolean {
    const { key, lane } = this.offer;
    return (
      key !== undefined &&
      this.peer.endpoint.rdma.includes(lane) &&
      (lane.rail.record.cpuCopies || this.writableInPlace())
    );
  }

  private sharesCopying(): boolean {
    const { cpuCopies, put } = this.offer.lane.rail.record;
    return (
      cpuCopies &&
      put &&
      // In an exchange both CPUs are copying already, and a put would only move cache lines between them.
      this.peer.outbox.idle &&
      this.canGet() &&
      this.writableInPlace() &&
      !this.sparesSender()
    );
  }

  private startChunk(span: Span): boolean {
    const shared = this.sharesCopying() && span.length < this.message.length;
    if (shared && (this.sendersTurn = !this.sendersTurn) === false && this.startPut(this.offer.lane, span))
      return true;
    for (const lane of this.peer.endpoint.rankedForRdma(span.length)) {
      if (lane === this.offer.lane && this.canGet() && this.startGet(lane, span)) return true;
      if (this.writableInPlace() && this.startPut(lane, span)) return true;
      if (!lane.proven) this.peer.link.warm(lane);
    }
    return false;
  }

  private startPut(lane: Lane, span: Span): boolean {
    const region = lane.rail.record.put ? lane.rail.expose(span, 'write') : undefined;
    if (region === undefined) return false;
    if (!this.peer.askForPut(lane, this.message.id, this.cursor, span.length, region.key)) {
      region.close();
      return false;
    }
    this.track(this.chunkAtCursor(span, lane, region));
    return true;
  }

  private startGet(lane: Lane, span: Span): boolean {
    const chunk = this.chunkAtCursor(span, lane, undefined);
    if (
      !this.peer.transfers.start('get', lane, span, this.offer.key!, chunk.offset, (ok) =>
        this.got(chunk, ok),
      )
    )
      return false;
    this.peer.copyCosts?.kernelCopied(span.length, this.core.timers.now() - chunk.startedAt);
    this.track(chunk);
    return true;
  }

  private got(chunk: Chunk, ok: boolean): void {
    if (ok) this.bytesRead += chunk.span.length;
    // Ordinary memory may have been freed under the get, with no error. Only the sender can tell.
    const trusted = this.offer.flags & Flag.Pinned && !this.peer.endpoint.needsChecksum;
    if (!ok || trusted) return this.endChunk(chunk, ok);
    chunk.awaitsSender = true;
    this.peer.sendControl(Kind.WantVouch, this.message.id, chunk.offset, chunk.span.length);
    // While the sender works out its own.
    chunk.checksum = this.checksumOf(chunk.span);
  }

  private chunkAtCursor(span: Span, lane: Lane, region: Region | undefined): Chunk {
    return {
      offset: this.cursor,
      span,
      lane,
      region,
      awaitsSender: region !== undefined,
      checksum: undefined,
      startedAt: this.core.timers.now(),
      deliveredBefore: lane.rdmaDeliveredBytes,
    };
  }

  /** A failure that came quickly says nothing of a rail's speed, but one that stalled does. */
  private measure({ span, lane, startedAt, deliveredBefore }: Chunk, ok: boolean): void {
    const now = this.core.timers.now();
    const bytes = lane.rdmaDeliveredBytes + span.length - deliveredBefore;
    if (ok) lane.rdmaDeliveredBytes += span.length;
    if (ok || bytes < lane.bytesPerMs * (now - startedAt)) lane.measure(bytes, now - startedAt, now);
  }

  private track(chunk: Chunk): void {
    this.chunks.push(chunk);
    chunk.lane.rdmaBytes += chunk.span.length;
  }

  /** Undefined if there is nothing to check. */
  private checksumOf({ bytes, offset, length }: Span): number | undefined {
    if (!this.peer.endpoint.needsChecksum || !this.convertor.intact()) return undefined;
    return this.core.options.checksum(0, bytes, offset, length) | 0;
  }

  private verify(chunk: Chunk, checksum: number): boolean {
    if ((chunk.checksum ?? this.checksumOf(chunk.span) ?? checksum) === checksum) return true;
    this.core.counters.checksumFailures++;
    return false;
  }

  private endChunk(chunk: Chunk, ok: boolean): void {
    const { offset, span, lane } = chunk;
    if (this.peer.endpoint.rdma.length > 1) this.measure(chunk, ok);
    const last = this.chunks.pop()!;
    if (last !== chunk) this.chunks[this.chunks.indexOf(chunk)] = last;
    lane.rdmaBytes -= span.length;
    if (ok) {
      this.missingBytes -= span.length;
    } else if (this.failure === undefined) {
      // A memory copy fails only where the system forbids it, and nothing was lost then.
      if (lane.rail.record.needsAck) this.countResend(lane);
      this.peer.sendControl(Kind.WantFragments, this.message.id, offset, span.length);
    }
    if (this.chunks.length === 0 && this.cursor === this.message.length) this.service();
    else this.core.schedule(this);
  }

  private countResend(lane: Lane): void {
    this.core.counters.retransmits++;
    this.core.observer?.resent(this.peer.rank, lane.name);
  }

  /** A put escapes duplicate detection, so its key must be dead before the range is checked or written again. */
  private revoke(chunk: Chunk, revoked: () => void): void {
    if (chunk.region === undefined || chunk.region.close()) return revoked();
    this.revoking.push(() => this.revoke(chunk, revoked));
    this.revokeTimer ??= this.core.timers.create(() => this.revoking.splice(0).forEach((retry) => retry()));
    this.revokeTimer.start(REVOKE_RETRY_MS);
  }

  private askForFragments(length: number): void {
    this.peer.sendControl(Kind.WantFragments, this.message.id, this.cursor, length);
    this.cursor += length;
  }
}
