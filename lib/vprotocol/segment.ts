// A run of logged messages, laid end to end over blocks.
import { type Convertor, Parts } from '../data/convertor.js';
import { type Block, BLOCK_BYTES, type Blocks, Page } from './blocks.js';
import { mix } from './digest.js';
import type { Surroundings } from './surroundings.js';

// An entry starts on a multiple of 8: four 32-bit words (context, tag, signature, stamp), three floats (number,
// length, count of parts), a float for each part's length, and then the bytes.
const HEADER_BYTES = 40;
/** In place of a context: the next entry is in the next block. */
const PADDING = -1;
const NOT_PARTS = -1;
/** A message up to this long lies in one block, and is summed here: a native call would cost more. */
const SHORT_BYTES = 128;
/** Wider than any one view of the bytes needs to be. */
const VIEW_BYTES = 2 ** 30;

export interface Entry {
  readonly context: number;
  readonly tag: number;
  readonly signature: number;
  readonly stamp: number;
  /** Its place in its lane. */
  readonly number: number;
  readonly length: number;
  /** A copy, which outlives the log's. */
  readonly data: ArrayBuffer | Parts;
}

/** The numbers of one lane that a segment spans. Those that it lacks are covered. */
export interface LaneRange {
  readonly lane: number;
  readonly from: number;
  readonly to: number;
}

export class Segment {
  readonly blocks: Block[] = [];
  entries: number = 0;
  /** Bytes of the last block. */
  used: number = BLOCK_BYTES;
  /** Set when it is sealed. */
  ranges: readonly LaneRange[] = [];
  // Where the entry being written starts. That page stays in memory until it has its stamp.
  private headerBlock: number = -1;
  private headerAt: number = 0;

  constructor(
    readonly store: Blocks,
    private readonly checksum: Surroundings['checksum'],
  ) {}

  /** Copies a message in, and gives the digest of its bytes. `stamp` must follow. */
  write(
    source: Convertor,
    parts: Parts | undefined,
    context: number,
    tag: number,
    signature: number,
    number: number,
  ): number {
    const { length } = source;
    const headerBytes = parts === undefined ? HEADER_BYTES : HEADER_BYTES + 8 * parts.arrays.length;
    if (this.used + headerBytes + (length <= SHORT_BYTES ? length : 0) > BLOCK_BYTES) {
      if (this.used < BLOCK_BYTES) this.lastPage().words[this.used >> 2] = PADDING;
      this.addBlock();
    }
    const page = this.lastPage();
    const { words, numbers } = page;
    const at = this.used;
    this.headerBlock = this.blocks.length - 1;
    this.headerAt = at;
    words[at >> 2] = context;
    words[(at >> 2) + 1] = tag;
    words[(at >> 2) + 2] = signature;
    numbers[(at >> 3) + 2] = number;
    numbers[(at >> 3) + 3] = length;
    numbers[(at >> 3) + 4] = parts === undefined ? NOT_PARTS : parts.arrays.length;
    if (parts !== undefined) {
      for (let i = 0; i < parts.arrays.length; i++) numbers[(at >> 3) + 5 + i] = parts.arrays[i].length;
    }
    this.used += headerBytes;
    this.entries++;
    return length <= SHORT_BYTES ? this.copyShort(source, page) : this.copyLong(source);
  }

  stamp(stamp: number): void {
    const page = this.blocks[this.headerBlock] as Page;
    page.words[(this.headerAt >> 2) + 3] = stamp;
    if (this.headerBlock < this.blocks.length - 1) this.blocks[this.headerBlock] = this.store.keep(page);
    this.headerBlock = -1;
  }

  seal(ranges: readonly LaneRange[]): void {
    this.ranges = ranges;
    this.keepLast();
  }

  free(): void {
    for (const block of this.blocks) this.store.free(block);
  }

  private copyShort(source: Convertor, page: Page): number {
    const start = this.used;
    const end = padded(start + source.length);
    if (end === start) return 0;
    page.numbers[(end >> 3) - 1] = 0;
    source.pack(0, page.bytes, start, source.length);
    let sum = 0;
    for (let word = start >> 2; word < end >> 2; word++) sum = mix(sum, page.words[word]);
    this.used = end;
    return sum;
  }

  private copyLong(source: Convertor): number {
    let sum = 0;
    for (let done = 0; done < source.length;) {
      if (this.used === BLOCK_BYTES) this.addBlock();
      const { bytes } = this.lastPage();
      const count = Math.min(source.length - done, BLOCK_BYTES - this.used);
      source.pack(done, bytes, this.used, count);
      sum = this.checksum(sum, bytes, this.used, count);
      this.used += count;
      done += count;
    }
    this.used = padded(this.used);
    return sum;
  }

  private lastPage(): Page {
    return this.blocks[this.blocks.length - 1] as Page;
  }

  private keepLast(): void {
    const last = this.blocks.length - 1;
    if (last >= 0 && last !== this.headerBlock) this.blocks[last] = this.store.keep(this.lastPage());
  }

  private addBlock(): void {
    this.keepLast();
    this.blocks.push(this.store.take());
    this.used = 0;
  }
}

/** Reads a segment's entries in order. The segment may grow meanwhile. */
export class SegmentReader {
  private entry: number = 0;
  private block: number = 0;
  private at: number = 0;
  private scratch: Page | undefined = undefined;
  private blockInScratch: number = -1;

  constructor(private readonly segment: Segment) {}

  /** Passes over everything written so far. */
  toEnd(): void {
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
    const length = numbers[float + 3];
    const partCount = numbers[float + 4];
    const data =
      partCount === NOT_PARTS
        ? new ArrayBuffer(length)
        : new Parts(Array.from({ length: partCount }, (_, i) => new Uint8Array(numbers[float + 5 + i])));
    const entry: Entry = {
      context: words[word],
      tag: words[word + 1],
      signature: words[word + 2],
      stamp: words[word + 3],
      number: numbers[float + 2],
      length,
      data,
    };
    this.at += HEADER_BYTES + 8 * Math.max(partCount, 0);
    if (data instanceof Parts) {
      for (const array of data.arrays) this.fill(array);
    } else {
      for (let at = 0; at < length; at += VIEW_BYTES) {
        this.fill(new Uint8Array(data, at, Math.min(VIEW_BYTES, length - at)));
      }
    }
    this.at = padded(this.at);
    return entry;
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
