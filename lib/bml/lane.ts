import type { Outlet, Rail } from '../../btl/btl.js';

/** Payload bytes over one device, to and from all peers. */
export interface Traffic {
  readonly btl: string;
  readonly device: string;
  bytesSent: number;
  bytesReceived: number;
}

/** Frames shorter than this say little about a rail's speed, and are not worth striping. */
export const BULK_BYTES = 1024;
// How much work a rail may have queued when others could carry it instead.
const QUEUE_MS = 30;
const MAX_WINDOW_BYTES = 8 * 2 ** 20;
const STALE_RATE_MS = 500;
// A peer that was computing makes a rail look as slow as it likes.
const LONGEST_REST_MS = 5000;

/** A rail, with what this rank has learnt about it. */
export class Lane {
  readonly outlet: Outlet;
  readonly needsChecksum: boolean;
  /** The index in the outlet's words of the header last reserved. */
  at: number = 0;
  /** The kernel or the adapter has reported a failure. */
  down: boolean = false;
  /** Silent while the peer answers on another rail. */
  suspect: boolean = false;
  /** It has taken or delivered a frame, so it is connected. */
  proven: boolean = false;
  lastError: string = '';
  /** Sent and not yet answered. */
  inFlightBytes: number = 0;
  rdmaBytes: number = 0;
  /** All that RDMA has brought. */
  rdmaDeliveredBytes: number = 0;
  /** The rail's weight: its record's bandwidth until acknowledgements measure it. */
  bytesPerMs: number;
  private measuredAt: number = -Infinity;
  private fastestRoundTripMs: number = Infinity;

  constructor(
    readonly rail: Rail,
    readonly index: number,
    readonly traffic: Traffic,
  ) {
    this.outlet = rail.outlet;
    this.needsChecksum = rail.record.needsChecksum;
    this.bytesPerMs = rail.record.bandwidthMBps * 1000;
  }

  get name(): string {
    return `${this.rail.btl}/${this.rail.device}`;
  }

  get measured(): boolean {
    return this.measuredAt !== -Infinity;
  }

  /** As `Outlet.reserve`. */
  reserve(bytes: Uint8Array, offset: number, length: number): boolean {
    this.at = this.outlet.reserve(bytes, offset, length);
    if (this.at < 0) return false;
    this.proven = true;
    this.traffic.bytesSent += length;
    return true;
  }

  /** An RDMA chunk has ended. A failure that came quickly says nothing of a rail's speed, but one that stalled does. */
  measureChunk(length: number, ok: boolean, deliveredBefore: number, startedAt: number, now: number): void {
    const bytes = this.rdmaDeliveredBytes + length - deliveredBefore;
    if (ok) this.rdmaDeliveredBytes += length;
    if (ok || bytes < this.bytesPerMs * (now - startedAt)) this.measure(bytes, now - startedAt, now);
  }

  /** `bytes` were delivered during the round trip of one fragment or RDMA chunk. */
  measure(bytes: number, roundTripMs: number, now: number): void {
    const rate = bytes / Math.max(roundTripMs, 1e-3);
    const fresh = now - this.measuredAt < STALE_RATE_MS;
    this.bytesPerMs = fresh ? this.bytesPerMs + (rate - this.bytesPerMs) / 4 : rate;
    this.fastestRoundTripMs = Math.min(this.fastestRoundTripMs, roundTripMs);
    this.measuredAt = now;
  }

  forgetMeasurements(): void {
    this.bytesPerMs = this.rail.record.bandwidthMBps * 1000;
    this.measuredAt = -Infinity;
    this.fastestRoundTripMs = Infinity;
  }

  /** Whether another fragment keeps its queue short. A rail of unknown speed gets two. */
  get hasRoom(): boolean {
    if (this.inFlightBytes <= this.rail.record.maxSendSize) return true;
    if (!this.measured) return false;
    return (
      this.inFlightBytes <
      Math.min(this.bytesPerMs * (QUEUE_MS + 2 * this.fastestRoundTripMs), MAX_WINDOW_BYTES)
    );
  }

  /** How long `length` more bytes would take to arrive. */
  arrivalMs(length: number): number {
    return this.rail.record.latencyUs / 1000 + (this.inFlightBytes + length) / this.bytesPerMs;
  }

  /** An idle rail that once measured slow is tried again now and then, for about a twentieth of the time. */
  dueForTrial(length: number, now: number): boolean {
    const restMs = Math.min(Math.max(STALE_RATE_MS, (20 * length) / this.bytesPerMs), LONGEST_REST_MS);
    return this.inFlightBytes < BULK_BYTES && this.rdmaBytes === 0 && now - this.measuredAt > restMs;
  }
}
