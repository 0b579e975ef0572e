import { viewsOf } from '../base/bytes.js';
import { type Convertor, snapshot } from './convertor.js';

/** Private memory that stands in for a resizable buffer while the program runs on. */
export class Staging {
  readonly buffer: ArrayBuffer;

  constructor(
    private readonly original: Convertor,
    contents: 'copied' | 'blank',
  ) {
    this.buffer = contents === 'copied' ? snapshot(original) : new ArrayBuffer(original.length);
  }

  /** Copies a range to the original. False if that has been transferred or shrunk. */
  writeBack(offset: number, length: number): boolean {
    if (!this.original.intact()) return false;
    for (const view of viewsOf(this.buffer, offset, length))
      this.original.unpack(view.byteOffset, view, 0, view.length);
    return true;
  }
}
