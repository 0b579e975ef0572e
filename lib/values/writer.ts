import { constants } from 'node:buffer';
import { MAX_REUSED_BYTES } from '../base/slab.js';
import { Tag } from './format.js';

/** Short heads are cut from a slab, since a buffer for each would cost more than writing it. */
const SLAB_BYTES = 64 * 1024;
/** Below this, a loop beats a call into Node. */
const SHORT_TEXT = 32;
const MAX_COUNT_BYTES = 8;
const WIDE_CHARACTER = /[^\0-\xff]/;

/** Writes counts, numbers, text and bytes, one run after another. A run that has been taken is not written again until it is given back. */
export class Writer {
  protected bytes!: Buffer;
  protected view!: DataView;
  protected start: number = 0;
  protected at: number = 0;
  private buffer!: ArrayBufferLike;
  private capacity: number = 0;
  private lastLength: number = 0;
  private lastRun: Uint8Array | undefined = undefined;

  constructor() {
    this.allocate(SLAB_BYTES);
  }

  /** Ends the run. */
  take(): Uint8Array {
    const run = new Uint8Array(this.buffer, this.start, (this.lastLength = this.at - this.start));
    this.start = this.at;
    this.lastRun = run;
    if (this.capacity > 2 * MAX_REUSED_BYTES) this.allocate(SLAB_BYTES);
    return run;
  }

  /** Call between runs. The memory is reused if this was the last. */
  giveBack(run: Uint8Array): void {
    if (run !== this.lastRun) return;
    this.at = this.start -= run.length;
    this.lastRun = undefined;
  }

  byte(byte: number): void {
    this.reserve(1);
    this.bytes[this.at++] = byte;
  }

  count(count: number): void {
    this.reserve(MAX_COUNT_BYTES);
    const { bytes } = this;
    for (; count >= 128; count = Math.floor(count / 128)) bytes[this.at++] = count | 128;
    bytes[this.at++] = count;
  }

  /** A tag and a count. */
  begin(tag: Tag, count: number): void {
    if (count >= 128) {
      this.byte(tag);
      return this.count(count);
    }
    this.reserve(2);
    const { bytes, at } = this;
    bytes[at] = tag;
    bytes[at + 1] = count;
    this.at = at + 2;
  }

  raw(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    this.bytes.set(bytes, this.at);
    this.at += bytes.length;
  }

  string(text: string): void {
    const { length } = text;
    if (length > SHORT_TEXT) return this.longString(text);
    this.reserve(2 + 2 * length);
    const { bytes, at } = this;
    let bits = 0;
    for (let index = 0; index < length && bits < 256; index++)
      bits |= bytes[at + 2 + index] = text.charCodeAt(index);
    const wide = bits >= 256;
    if (wide)
      for (let index = 0; index < length; index++)
        this.view.setUint16(at + 2 + 2 * index, text.charCodeAt(index), true);
    bytes[at] = wide ? Tag.Utf16 : Tag.Latin1;
    bytes[at + 1] = length;
    this.at = at + 2 + (wide ? 2 * length : length);
  }

  /** A count, and that many strings. */
  strings(texts: readonly string[]): void {
    this.count(texts.length);
    for (let index = 0; index < texts.length; index++) this.string(texts[index]);
  }

  /** Makes room for `length` more bytes. The run may move, so read the fields afterwards. */
  protected reserve(length: number): void {
    if (this.at + length > this.capacity) this.move(length);
  }

  private longString(text: string): void {
    const wide = WIDE_CHARACTER.test(text);
    const byteLength = wide ? 2 * text.length : text.length;
    this.begin(wide ? Tag.Utf16 : Tag.Latin1, text.length);
    this.reserve(byteLength);
    this.at += this.bytes.write(text, this.at, byteLength, wide ? 'utf16le' : 'latin1');
  }

  private move(more: number): void {
    const run = this.bytes.subarray(this.start, this.at);
    const needed = run.length + more;
    if (needed > constants.MAX_LENGTH) {
      throw new RangeError(`apart from its large arrays, it takes over ${constants.MAX_LENGTH} bytes`);
    }
    // A long run is often as long as the last, and then need not move again.
    const wanted = needed <= SLAB_BYTES / 2 ? SLAB_BYTES : Math.max(2 * needed, this.lastLength + SLAB_BYTES);
    this.allocate(Math.min(wanted, constants.MAX_LENGTH));
    this.raw(run);
  }

  private allocate(capacity: number): void {
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.buffer = this.bytes.buffer;
    this.view = new DataView(this.buffer);
    this.capacity = capacity;
    this.start = this.at = 0;
    this.lastRun = undefined;
  }
}
