import assert from 'node:assert/strict';
import { scratch } from './slab.js';

/** What a read of freed memory finds. */
const FREED = 0xfe;

/** Memory as an adapter or another process sees it: by address, whatever the program does to its buffers. */
export class Memory {
  #pins = new WeakMap();
  #successors = new WeakMap();

  /** Wraps a PML's `pin`, to learn what it holds in place. */
  watch(pin) {
    const count = (buffer, change) => this.#pins.set(buffer, (this.#pins.get(buffer) ?? 0) + change);
    return (buffer) => {
      let unpin = pin(buffer);
      if (unpin === undefined) return undefined;
      count(buffer, 1);
      return () => {
        if (unpin !== undefined) count(buffer, -1);
        unpin?.();
        unpin = undefined;
      };
    };
  }

  isPinned(buffer) {
    return this.#pins.get(buffer) > 0;
  }

  /** Transfers a buffer, as a program may. Its bytes stay where they were only while it is pinned. */
  transfer(buffer) {
    this.#successors.set(buffer, structuredClone(buffer, { transfer: [buffer] }));
  }

  addressOf({ bytes, offset, length }) {
    assert(offset >= 0 && offset + length <= bytes.length, 'a span runs past its array');
    return { buffer: bytes.buffer, start: bytes.byteOffset + offset, length };
  }

  read(address) {
    const view = this.#view(address);
    return view ? scratch.copy(view, 0, view.length) : new Uint8Array(address.length).fill(FREED);
  }

  write(address, bytes) {
    const view = this.#view(address);
    assert(view, 'RDMA wrote to freed memory');
    view.set(bytes);
  }

  #view({ buffer, start, length }) {
    const home = (this.isPinned(buffer) && this.#successors.get(buffer)) || buffer;
    return start + length <= home.byteLength ? new Uint8Array(home, start, length) : undefined;
  }
}
