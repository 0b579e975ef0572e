import { nativeModule } from '../../lib/base/addon.js';
import { NO_BYTES } from '../../lib/base/bytes.js';

/** csrc/tcp/flusher.h. Failures are negative errno values. */
interface NativeFlusher {
  readonly offerBytes: number;
  /** Starts the thread if need be. `room` counts the bytes from `start` that the offer may grow to. */
  offer(state: Int32Array, fd: number, bytes: Uint8Array, start: number, room: number, end: number): number;
  reclaim(state: Int32Array): number;
  stop(): number;
}

const flusher = nativeModule<NativeFlusher>('flusher');
const LAPSED = -1;
/** Keeps what the thread may read from the collector. The thread ends with the last of these. */
const inUse = new Set<Offer>();

/** Bytes for one socket, which the flusher's thread writes unless they are reclaimed within a moment. */
export class Offer {
  /** The array on offer, in which nothing may change before the offer's end. Empty when there is none. */
  bytes: Uint8Array = NO_BYTES;
  private readonly state: Int32Array = new Int32Array(new SharedArrayBuffer(flusher.offerBytes));
  private used: boolean = false;

  constructor(private readonly fd: number) {}

  get standing(): boolean {
    return this.bytes !== NO_BYTES;
  }

  /** False if the system has no thread to give. */
  make(bytes: Uint8Array, start: number, end: number): boolean {
    if (!this.used) inUse.add(this);
    this.used = true;
    if (flusher.offer(this.state, this.fd, bytes, start, bytes.length - start, end) === 0) this.bytes = bytes;
    return this.standing;
  }

  /** Moves the end of a standing offer on, with no native call. False if the thread had finished with it. */
  extend(end: number): boolean {
    return Atomics.exchange(this.state, 0, end) !== LAPSED;
  }

  /** Ends a standing offer. Gives the index of the first byte not written, or the errno that a write met. */
  reclaim(): number {
    const result = flusher.reclaim(this.state);
    this.bytes = NO_BYTES;
    return result;
  }

  /** Call before the socket is closed. */
  close(): void {
    if (this.standing) this.reclaim();
    if (inUse.delete(this) && inUse.size === 0) flusher.stop();
    this.used = false;
  }
}
