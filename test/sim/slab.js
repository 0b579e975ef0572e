/** Cuts arrays from large buffers, since a buffer for each would take most of a run's time. */
export class Slab {
  #bytes = new Uint8Array(0);
  #used = 0;

  constructor({ make = (length) => new Uint8Array(length), alignment = 8 } = {}) {
    Object.assign(this, { make, alignment });
  }

  take(length) {
    if (this.#used + length >= this.#bytes.length) {
      this.#bytes = this.make(Math.max(2 ** 18, length + 1));
      this.#used = 0;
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
