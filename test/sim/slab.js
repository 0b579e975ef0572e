const CHUNK_BYTES = 2 ** 19;
const MOST_KEPT = 64;
const slabs = [];

/** Cuts arrays from large buffers, since a buffer for each would take most of a run's time. */
export class Slab {
  #bytes = new Uint8Array(0);
  #used = 0;
  #kept = [];
  #spare = [];

  constructor({ make = (length) => new Uint8Array(length), alignment = 8 } = {}) {
    Object.assign(this, { make, alignment });
    slabs.push(this);
  }

  /** Call only when no array that any slab has given out is still in use. */
  static recycleAll() {
    for (const slab of slabs) {
      slab.#spare.push(...slab.#kept.splice(0));
      slab.#used = Infinity;
    }
  }

  take(length) {
    if (length > CHUNK_BYTES) return this.make(length);
    if (this.#used + length > this.#bytes.length) {
      this.#bytes = this.#spare.pop() ?? this.make(CHUNK_BYTES);
      this.#used = 0;
      if (this.#kept.length < MOST_KEPT) this.#kept.push(this.#bytes);
    }
    const start = this.#used;
    this.#used += Math.ceil(length / this.alignment) * this.alignment;
    return new Uint8Array(this.#bytes.buffer, start, length);
  }

  copy(bytes, offset, length) {
    const copy = this.take(length);
    if (length > 0) copy.set(bytes.subarray(offset, offset + length));
    return copy;
  }
}

export const scratch = new Slab();
