import assert from 'node:assert/strict';
import { assertElements } from '../osc/reference.js';

/** A range of one part, which one task at a time may change, and the model of what it holds. */
export class Zone {
  /** The tasks that hold its part's lock, and whether each shares it. */
  holders = new Map();

  /** @param memory The range itself, which the checks read with no help from any rank. */
  constructor(rank, start, memory) {
    Object.assign(this, { rank, start, memory });
    this.model = new memory.constructor(memory.length);
  }

  /** For a moment at which no access to it is under way. */
  check(moment) {
    assertElements(this.memory, this.model, `from ${this.start} of rank ${this.rank}, ${moment}`);
  }

  excludes(shared) {
    return [...this.holders.values()].some((shares) => !(shares && shared));
  }

  grant(task, shared) {
    assert(!this.excludes(shared), `the lock on rank ${this.rank} was granted twice`);
    this.holders.set(task, shared);
    this.check('when its lock was granted');
  }
}
