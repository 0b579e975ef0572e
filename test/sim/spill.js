import assert from 'node:assert/strict';

/** A spill file in memory. */
export class MemorySpill {
  blocks = new Map();

  write(offset, bytes) {
    this.blocks.set(offset, bytes.slice());
  }

  read(offset, into) {
    assert(this.blocks.has(offset), 'a block was read that was never spilled');
    into.set(this.blocks.get(offset));
  }
}
