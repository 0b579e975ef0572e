import type { SpillStore } from './surroundings.js';

export const BLOCK_BYTES = 64 * 1024;

/** A block's memory, seen three ways. */
export class Page {
  readonly bytes: Uint8Array = new Uint8Array(BLOCK_BYTES);
  readonly words: Int32Array = new Int32Array(this.bytes.buffer);
  readonly numbers: Float64Array = new Float64Array(this.bytes.buffer);
}

/** A full block: in memory, or at this offset of the spill file. */
export type Block = Page | number;

/** The blocks of all a rank's payload logs. Freed pages and places on disk are used again, so neither creeps. */
export class Blocks {
  private pagesInUse: number = 0;
  private spillEnd: number = 0;
  private readonly freePages: Page[] = [];
  private readonly freeOffsets: number[] = [];

  constructor(
    private readonly memoryLimit: number,
    private readonly spill: SpillStore,
  ) {}

  get memoryBytes(): number {
    return this.pagesInUse * BLOCK_BYTES;
  }

  get spilledBytes(): number {
    return this.spillEnd - this.freeOffsets.length * BLOCK_BYTES;
  }

  /** A page to fill. */
  take(): Page {
    this.pagesInUse++;
    return this.freePages.pop() ?? new Page();
  }

  /** Keeps a page that has been filled. The newest is the one to spill, as its memory is still in the CPU's cache. */
  keep(page: Page): Block {
    if (this.memoryBytes < this.memoryLimit) return page;
    const offset = this.freeOffsets.pop() ?? (this.spillEnd += BLOCK_BYTES) - BLOCK_BYTES;
    this.spill.write(offset, page.bytes);
    this.free(page);
    return offset;
  }

  /** The block's page, which is `scratch` if it had to be read. */
  open(block: Block, scratch: Page): Page {
    if (typeof block !== 'number') return block;
    this.spill.read(block, scratch.bytes);
    return scratch;
  }

  free(block: Block): void {
    if (typeof block === 'number') {
      this.freeOffsets.push(block);
    } else {
      this.pagesInUse--;
      this.freePages.push(block);
    }
  }
}
