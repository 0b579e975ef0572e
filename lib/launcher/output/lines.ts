import { NEWLINE } from './destination.js';

/** A longer line is passed on in pieces, so that an endless one takes bounded memory. */
export const MAX_LINE_BYTES = 2 ** 24;

/** Holds a stream's bytes back until they make whole lines. */
export class LineBuffer {
  private held: Buffer = Buffer.alloc(0);
  private length: number = 0;

  constructor(private readonly emit: (bytes: Buffer) => void) {}

  /** A copy of the unfinished line. */
  get partial(): Buffer {
    return Buffer.from(this.held.subarray(0, this.length));
  }

  get isEmpty(): boolean {
    return this.length === 0;
  }

  write(chunk: Buffer): void {
    const first = this.isEmpty ? 0 : chunk.indexOf(NEWLINE) + 1;
    const last = chunk.lastIndexOf(NEWLINE) + 1;
    if (first > 0) {
      this.hold(chunk.subarray(0, first));
      this.flush();
    }
    if (last > first) this.emit(chunk.subarray(first, last));
    this.hold(chunk.subarray(last));
  }

  flush(): void {
    this.release(this.length);
  }

  /** Passes on all but a character that is not yet whole. */
  flushCharacters(): void {
    let start = this.length - 1;
    while (start > 0 && start > this.length - 4 && (this.held[start] & 0xc0) === 0x80) start--;
    const characterBytes = Math.clz32(~(this.held[start] << 24));
    this.release(start + characterBytes > this.length ? start : this.length);
  }

  discard(): void {
    this.length = 0;
  }

  private hold(bytes: Buffer): void {
    const fitting = bytes.subarray(0, MAX_LINE_BYTES - this.length);
    if (this.length + fitting.length > this.held.length) {
      const grown = Buffer.allocUnsafe(Math.min(MAX_LINE_BYTES, 2 * (this.length + fitting.length)));
      this.held.copy(grown, 0, 0, this.length);
      this.held = grown;
    }
    this.length += fitting.copy(this.held, this.length);
    if (fitting.length === bytes.length) return;
    this.flushCharacters();
    this.hold(bytes.subarray(fitting.length));
  }

  private release(count: number): void {
    if (count <= 0) return;
    const released = this.held.subarray(0, count);
    this.held = Buffer.from(this.held.subarray(count, this.length));
    this.length -= count;
    this.emit(released);
  }
}
