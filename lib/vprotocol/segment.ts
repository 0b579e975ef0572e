// A run of logged messages, laid end to end over blocks.
import { viewsOf } from '../base/bytes.js';
import { type Convertor, convertorOf, convertorOfParts } from '../data/convertor.js';
import { type Block, BLOCK_BYTES, type Blocks, Page } from './blocks.js';

// An entry starts on a multiple of 8: four 32-bit words (context, tag, signature, stamp), two floats (number
// and length), and then the bytes. Parts have -1 - their count for a length, and then a float for the length of each.
const HEADER_BYTES = 32;
/** In place of a context: the next entry is in the next block. */
const PADDING = -1;
/** In place of a context: a stamp and the bytes follow, and the rest is as in the last entry, with the next number. */
const LIKE_THE_LAST = -2;
const BRIEF_BYTES = 8;

export interface Entry {
  readonly context: number;
  readonly tag: number;
  readonly signature: number;
  readonly stamp: number;
  /** Its place in its flow. */
  readonly number: number;
  /** A copy, which outlives the log's. */
  readonly data: Convertor;
}

/** The numbers of one flow that a segment spans. Those that it lacks are covered. */
export interface FlowRange {
  readonly flow: number;
  readonly from: number;
  readonly to: number;
}

export class Segment {
  readonly blocks: Block[] = [];
  entries: number = 0;
  /** Bytes of the last block. */
  used: number = BLOCK_BYTES;
  /** Set when it is sealed. */
  ranges: readonly FlowRange[] = [];
  /** The last block, until the segment is sealed. */
  private page: Page | undefined = undefined;
  /** The last entry, unless it was in parts. The length is then negative. */
  private readonly last = { context: 0, tag: 0, signature: 0, number: 0, length: -1 };

  constructor(readonly store: Blocks) {}

  /** Copies a message in. */
  write(
    data: Convertor,
    context: number,
    tag: number,
    signature: number,
    stamp: number,
    number: number,
  ): void {
    const { last } = this;
    const { length, parts } = data;
    const alike =
      length === last.length &&
      number === last.number + 1 &&
      tag === last.tag &&
      context === last.context &&
      signature === last.signature;
    if (alike && parts === undefined && this.used + BRIEF_BYTES <= BLOCK_BYTES) {
      const { words } = this.page!;
      words[this.used >> 2] = LIKE_THE_LAST;
      words[(this.used >> 2) + 1] = stamp;
      this.used += BRIEF_BYTES;
    } else this.writeHeader(data, context, tag, signature, stamp, number);
    last.number = number;
    this.entries++;
    for (let done = 0; done < length;) {
      if (this.used === BLOCK_BYTES) this.addBlock();
      const count = Math.min(length - done, BLOCK_BYTES - this.used);
      data.pack(done, this.page!.bytes, this.used, count);
      this.used += count;
      done += count;
    }
    this.used = padded(this.used);
  }

  /** Has the next entry written in full, for a reader that starts there. */
  breakRun(): void {
    this.last.length = -1;
  }

  seal(ranges: readonly FlowRange[]): void {
    this.ranges = ranges;
    this.keepLast();
  }

  free(): void {
    for (const block of this.blocks) this.store.free(block);
  }

  private writeHeader(
    { length, parts }: Convertor,
    context: number,
    tag: number,
    signature: number,
    stamp: number,
    number: number,
  ): void {
    const count = parts === undefined ? 0 : parts.length;
    if (this.used + HEADER_BYTES + 8 * count > BLOCK_BYTES) {
      if (this.used < BLOCK_BYTES) this.page!.words[this.used >> 2] = PADDING;
      this.addBlock();
    }
    const { words, numbers } = this.page!;
    const { used: at, last } = this;
    words[at >> 2] = last.context = context;
    words[(at >> 2) + 1] = last.tag = tag;
    words[(at >> 2) + 2] = last.signature = signature;
    words[(at >> 2) + 3] = stamp;
    numbers[(at >> 3) + 2] = number;
    numbers[(at >> 3) + 3] = last.length = parts === undefined ? length : -1 - count;
    for (let index = 0; index < count; index++) numbers[(at >> 3) + 4 + index] = parts![index].length;
    this.used = at + HEADER_BYTES + 8 * count;
  }

  private keepLast(): void {
    const last = this.blocks.length - 1;
    if (last >= 0) this.blocks[last] = this.store.keep(this.page!);
  }

  private addBlock(): void {
    this.keepLast();
    this.blocks.push((this.page = this.store.take()));
    this.used = 0;
  }
}

/** Reads a segment's entries in order. The segment may grow meanwhile. */
export class SegmentReader {
  private entry: number = 0;
  private block: number = 0;
  private at: number = 0;
  private scratch: Page | undefined = undefined;
  private last: Entry | undefined = undefined;
  private blockInScratch: number = -1;

  constructor(private readonly segment: Segment) {}

  /** Passes over everything written so far. */
  toEnd(): void {
    this.segment.breakRun();
    this.entry = this.segment.entries;
    this.block = this.segment.blocks.length - 1;
    this.at = this.segment.used;
  }

  next(): Entry | undefined {
    if (this.entry === this.segment.entries) return undefined;
    this.entry++;
    if (this.at === BLOCK_BYTES || this.page().words[this.at >> 2] === PADDING) this.advance();
    const { words, numbers } = this.page();
    const word = this.at >> 2;
    const float = this.at >> 3;
    if (words[word] === LIKE_THE_LAST) {
      const last = this.last!;
      const stamp = words[word + 1];
      this.at += BRIEF_BYTES;
      return (this.last = { ...last, stamp, number: last.number + 1, data: this.readData(last.data.length) });
    }
    const [context, tag, signature, stamp] = words.subarray(word, word + 4);
    const number = numbers[float + 2];
    const size = numbers[float + 3];
    const lengths = size < 0 ? [...numbers.subarray(float + 4, float + 3 - size)] : undefined;
    this.at += HEADER_BYTES + 8 * (lengths?.length ?? 0);
    return (this.last = { context, tag, signature, stamp, number, data: this.readData(lengths ?? size) });
  }

  private readData(size: number | readonly number[]): Convertor {
    const buffer = typeof size === 'number' ? new ArrayBuffer(size) : undefined;
    const arrays = buffer
      ? viewsOf(buffer, 0, buffer.byteLength)
      : (size as number[]).map((length) => new Uint8Array(length));
    for (const array of arrays) this.fill(array);
    this.at = padded(this.at);
    return buffer ? convertorOf(buffer) : convertorOfParts(arrays);
  }

  private fill(into: Uint8Array): void {
    for (let done = 0; done < into.length;) {
      if (this.at === BLOCK_BYTES) this.advance();
      const count = Math.min(into.length - done, BLOCK_BYTES - this.at);
      into.set(this.page().bytes.subarray(this.at, this.at + count), done);
      this.at += count;
      done += count;
    }
  }

  private advance(): void {
    this.block++;
    this.at = 0;
  }

  private page(): Page {
    const block = this.segment.blocks[this.block];
    if (typeof block !== 'number') return block;
    this.scratch ??= new Page();
    if (this.blockInScratch !== this.block) this.segment.store.open(block, this.scratch);
    this.blockInScratch = this.block;
    return this.scratch;
  }
}

function padded(offset: number): number {
  return (offset + 7) & ~7;
}
