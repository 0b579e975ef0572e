import { Tag } from './format.js';

/** A head up to this long is copied here, which costs less than making views of it. */
const STAGE_BYTES = 4096;
const stage = Buffer.allocUnsafeSlow(STAGE_BYTES);
const stageView = new DataView(stage.buffer);
/** V8 joins strings into a flat one up to this length. */
const SHORT_TEXT = 12;
const { fromCharCode } = String;

/** Reads what a Writer wrote. Reading runs none of the program's code, so one head is read at a time. */
export class Reader {
  protected bytes: Buffer = stage;
  protected view: DataView = stageView;
  protected at: number = 0;
  protected end: number = 0;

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
    if (length > SHORT_TEXT) return bytes.toString('latin1', at, end);
    let text = '';
    for (; at + 4 <= end; at += 4)
      text += fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]);
    if (at === end) return text;
    if (at + 1 === end) return text + fromCharCode(bytes[at]);
    if (at + 2 === end) return text + fromCharCode(bytes[at], bytes[at + 1]);
    return text + fromCharCode(bytes[at], bytes[at + 1], bytes[at + 2]);
  }

  protected utf16(): string {
    return this.bytes.toString('utf16le', this.skip(2 * this.count()), this.at);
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
