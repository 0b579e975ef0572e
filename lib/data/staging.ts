import { bufferOf, Contiguous, type Convertor, type Data, snapshot, viewsOf } from './convertor.js';

/** Shrinking a buffer and growing it again zeroes its bytes, and leaves no other trace. */
export function isResizable(data: Data): boolean {
  return (bufferOf(data) as { resizable?: boolean }).resizable === true;
}

/** Private memory that stands in for a resizable buffer while the program runs on. */
export class Staging {
  readonly buffer: ArrayBuffer;
  private readonly original: Convertor;

  constructor(data: Data, contents: 'copied' | 'blank') {
    this.original = new Contiguous().bind(data);
    this.buffer = contents === 'copied' ? snapshot(data) : new ArrayBuffer(this.original.length);
  }

  /** Copies a range to the original. False if that has been transferred or shrunk. */
  writeBack(offset: number, length: number): boolean {
    if (!this.original.intact()) return false;
    for (const view of viewsOf(this.buffer, offset, length))
      this.original.unpack(view.byteOffset, view, 0, view.length);
    return true;
  }
}
