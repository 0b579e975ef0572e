import { type Convertor, convertorOf } from '../data/convertor.js';

const MIN_BYTES = 2 ** 12;
const MAX_KEPT_BYTES = 2 ** 23;

/** Keeps the last working buffer, since a solver repeats the same calls and a new one costs page faults. */
export class Scratch {
  private kept: Convertor | undefined = undefined;

  /** At least so many bytes, whose contents are stale. */
  take(bytes: number): Convertor {
    const { kept } = this;
    if (kept === undefined || kept.length < bytes)
      return convertorOf(new ArrayBuffer(Math.ceil(bytes / MIN_BYTES) * MIN_BYTES));
    this.kept = undefined;
    return kept;
  }

  give(buffer: Convertor): void {
    if (buffer.length <= MAX_KEPT_BYTES && buffer.length > (this.kept?.length ?? 0)) this.kept = buffer;
  }
}
