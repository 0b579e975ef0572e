import type { TypedArray } from '../data/typed-array.js';
import type { ElementType } from './element.js';

const SLOTS = 4;
const MAX_KEPT_BYTES = 2 ** 20;

/** Keeps the last few working arrays, since a solver repeats the same calls and a new array costs page faults. */
export class Scratch {
  private readonly kept: (TypedArray | undefined)[] = new Array(SLOTS).fill(undefined);
  private oldest: number = 0;

  /** Its contents are stale. */
  take(type: ElementType, length: number): TypedArray {
    const { kept } = this;
    for (let slot = 0; slot < SLOTS; slot++) {
      const array = kept[slot];
      if (array !== undefined && array.length === length && array.constructor === type.array) {
        kept[slot] = undefined;
        return array;
      }
    }
    return new type.array(length);
  }

  give(array: TypedArray): void {
    if (array.byteLength > MAX_KEPT_BYTES) return;
    const { kept } = this;
    let slot = 0;
    while (slot < SLOTS && kept[slot] !== undefined) slot++;
    kept[slot < SLOTS ? slot : (this.oldest = (this.oldest + 1) % SLOTS)] = array;
  }
}
