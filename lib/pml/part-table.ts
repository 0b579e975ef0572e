// The table that starts an RTS, and an eager message of several parts: a count, then each part's length.
import { asSize, copyBytes } from '../base/bytes.js';
import { MAX_PARTS } from '../data/convertor.js';
import { highWord, readSize } from './wire.js';

export function tableBytes(parts: number): number {
  return 4 + 8 * parts;
}

/** Writes and reads tables through one aligned buffer. */
export class PartTable {
  private readonly words: Int32Array = new Int32Array(tableBytes(MAX_PARTS) / 4);
  private readonly bytes: Uint8Array = new Uint8Array(this.words.buffer);

  write(lengths: readonly number[], to: Uint8Array, toOffset: number = 0): void {
    const { words } = this;
    words[0] = lengths.length;
    for (let index = 0; index < lengths.length; index++) {
      const length = asSize(lengths[index]);
      words[1 + 2 * index] = length;
      words[2 + 2 * index] = highWord(length);
    }
    copyBytes(this.bytes, 0, to, toOffset, tableBytes(lengths.length));
  }

  /** Undefined if it is malformed. */
  read(bytes: Uint8Array, offset: number, length: number): number[] | undefined {
    if (length < 4) return undefined;
    copyBytes(bytes, offset, this.bytes, 0, 4);
    const count = this.words[0];
    if (count < 0 || count > MAX_PARTS || tableBytes(count) > length) return undefined;
    copyBytes(bytes, offset, this.bytes, 0, tableBytes(count));
    const lengths = [];
    for (let index = 0; index < count; index++) lengths.push(readSize(this.words, 1 + 2 * index));
    return lengths;
  }
}
