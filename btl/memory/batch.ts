// Short frames packed into one record. Each is a descriptor word, the header words that differ from the batched frame
// before, then the payload, padded to a word. In a stream few words change, so several frames share a cache line.
import { HEADER_WORDS, type Rail, type RailSink } from '../btl.js';
import { writePayload } from './words.js';

export const enum Batch {
  /** A batch is handed over once it is this long, so that the reader works while the writer does. */
  FullBytes = 176,
  MaxPayload = 128,
  MaxBytes = 384,
}

/** A descriptor has a bit for each header word that follows, and above those the payload's length. */
const enum Descriptor {
  LengthShift = 11,
  ChangedMask = (1 << LengthShift) - 1,
}

/** Written out, which takes less than half the time of a loop. */
function changedWords(header: Int32Array, last: Int32Array): number {
  let changed = 0;
  if (header[10] !== last[10]) changed |= 1 << 10;
  if (header[9] !== last[9]) changed |= 1 << 9;
  if (header[8] !== last[8]) changed |= 1 << 8;
  if (header[7] !== last[7]) changed |= 1 << 7;
  if (header[6] !== last[6]) changed |= 1 << 6;
  if (header[5] !== last[5]) changed |= 1 << 5;
  if (header[4] !== last[4]) changed |= 1 << 4;
  if (header[3] !== last[3]) changed |= 1 << 3;
  if (header[2] !== last[2]) changed |= 1 << 2;
  if (header[1] !== last[1]) changed |= 1 << 1;
  if (header[0] !== last[0]) changed |= 1 << 0;
  return changed;
}

/** Builds a batch in private memory. Stores to the ring would each wait for a line that the reader holds. */
export class BatchWriter {
  /** In words. */
  length: number = 0;
  private readonly words: Int32Array = new Int32Array(Batch.MaxBytes / 4);
  private readonly bytes: Uint8Array = new Uint8Array(this.words.buffer);
  private readonly last: Int32Array = new Int32Array(HEADER_WORDS);

  add(header: Int32Array, payload: Uint8Array, offset: number, length: number): void {
    const { words, last } = this;
    let at = this.length;
    let changed = changedWords(header, last);
    words[at++] = (length << Descriptor.LengthShift) | changed;
    for (; changed !== 0; changed &= changed - 1) {
      const index = 31 - Math.clz32(changed & -changed);
      words[at++] = last[index] = header[index];
    }
    this.length = at + ((length + 3) >> 2);
    writePayload(payload, offset, length, words, this.bytes, at);
  }

  /** Empties the batch into a ring. */
  moveTo(ring: Int32Array, at: number): void {
    const { words } = this;
    for (let i = this.length - 1; i >= 0; i--) ring[at + i] = words[i];
    this.length = 0;
  }
}

export class BatchReader {
  /** The words of the open batch that are still to be read. */
  at: number = 0;
  end: number = 0;
  private readonly header: Int32Array = new Int32Array(HEADER_WORDS);
  /** Only keeps the compiler from dropping the loads in `open`. */
  private touched: number = 0;

  constructor(
    private readonly words: Int32Array,
    private readonly bytes: Uint8Array,
  ) {}

  open(at: number, length: number): void {
    this.at = at;
    this.end = at + length;
    // Asks for all its cache lines at once, rather than miss on each in turn.
    for (let i = 15; i < length; i += 16) this.touched = this.words[at + i] & 1;
  }

  /** Hands the rest of the open batch to the sink, and counts its frames. Negative if it is malformed. */
  deliver(sink: RailSink, rail: Rail): number {
    const { words, header } = this;
    let count = 0;
    for (let at; (at = this.at) < this.end; count++) {
      const descriptor = words[at++];
      const length = descriptor >>> Descriptor.LengthShift;
      for (let changed = descriptor & Descriptor.ChangedMask; changed !== 0; changed &= changed - 1) {
        header[31 - Math.clz32(changed & -changed)] = words[at++];
      }
      this.at = at + ((length + 3) >> 2);
      if (this.at > this.end) return -1;
      sink.receive(rail, header, 0, this.bytes, at << 2, length);
    }
    return count;
  }
}
