import { Tag } from './format.js';

/** A head up to this long is copied here, which costs less than making views of it. */
const STAGE_BYTES = 4096;
const stage = Buffer.allocUnsafeSlow(STAGE_BYTES);
const stageView = new DataView(stage.buffer);
/** Short strings are cut from a string of this many bytes, since a call into Node costs as much as several cuts. */
const WINDOW_BYTES = 512;
/** Up to this length, making a string here is quicker than either. */
const TINY_TEXT = 8;
const { fromCharCode } = String;

/** Reads what a Writer wrote. Reading runs none of the program's code, so one head is read at a time. */
export class Reader {
  protected bytes: Buffer = stage;
  protected view: DataView = stageView;
  protected at: number = 0;
  protected end: number = 0;
  private window: string = '';
  private windowStart: number = 0;

  protected open(head: Uint8Array): void {
    this.at = 0;
    this.end = head.length;
    if (head.length <= STAGE_BYTES) return stage.set(head);
    this.bytes = Buffer.from(head.buffer, head.byteOffset, head.length);
    this.view = new DataView(head.buffer, head.byteOffset, head.length);
  }

  protected close(): void {
    this.bytes = stage;
    this.view = stageView;
    this.window = '';
  }

  protected byte(): number {
    return this.bytes[this.at++];
  }

  protected count(): number {
    let byte = this.bytes[this.at++];
    if (byte < 128) return byte;
    let count = byte & 127;
    for (let scale = 128; byte >= 128; scale *= 128) count += ((byte = this.bytes[this.at++]) & 127) * scale;
    return count;
  }

  /** A count of things that take at least a byte each. */
  protected size(): number {
    const size = this.count();
    this.expect(size);
    return size;
  }

  /** Passes over `length` bytes, and gives their offset. */
  protected skip(length: number): number {
    this.expect(length);
    return (this.at += length) - length;
  }

  protected expect(length: number): void {
    if (this.at + length > this.end) throw new Error('it is cut short');
  }

  protected latin1(): string {
    const length = this.count();
    let at = this.skip(length);
    const { bytes, at: end } = this;
    if (length > TINY_TEXT) return this.cut(at, end);
    let text = '';
    for (; at + 4 <= end; at += 4)
      text += fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]);
    if (at === end) return text;
    if (at + 1 === end) return text + fromCharCode(bytes[at]);
    if (at + 2 === end) return text + fromCharCode(bytes[at], bytes[at + 1]);
    return text + fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2]);
  }

  private text(encoding: BufferEncoding, start: number, end: number): string {
    // Some versions of Node cut the offsets to 32 bits.
    return end < 2 ** 31
      ? this.bytes.toString(encoding, start, end)
      : this.bytes.subarray(start, end).toString(encoding);
  }

  private cut(start: number, end: number): string {
    if (end - start > WINDOW_BYTES / 4) return this.text('latin1', start, end);
    if (start < this.windowStart || end > this.windowStart + this.window.length) {
      this.window = this.text('latin1', start, Math.min(start + WINDOW_BYTES, this.end));
      this.windowStart = start;
    }
    return this.window.slice(start - this.windowStart, end - this.windowStart);
  }

  protected utf16(): string {
    const length = this.count();
    let at = this.skip(2 * length);
    const { view, at: end } = this;
    if (length > TINY_TEXT) return this.text('utf16le', at, end);
    let text = '';
    for (; at + 4 <= end; at += 4)
      text += fromCharCode(view.getUint16(at, true), view.getUint16(at + 2, true));
    return at === end ? text : text + fromCharCode(view.getUint16(at, true));
  }

  protected string(): string {
    const tag = this.byte();
    if (tag === Tag.Latin1) return this.latin1();
    if (tag === Tag.Utf16) return this.utf16();
    throw new Error(`it has the tag ${tag} in place of a string`);
  }

  protected strings(): string[] {
    const texts = [];
    for (let left = this.size(); left > 0; left--) texts.push(this.string());
    return texts;
  }
}
