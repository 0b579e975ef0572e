const SLAB_BYTES = 2 ** 16;
/** A longer array gets memory that is not kept. */
export const MAX_REUSED_BYTES = 2 ** 20;
/** V8 keeps an array this short in its own heap, where it is cheap. */
const HEAP_BYTES = 64;

/** Short-lived arrays that share their memory. New ArrayBuffers cost more than short messages, and bring on full collections. */
export class Slab {
  private memory: ArrayBufferLike = new ArrayBuffer(0);
  private left: number = 0;
  private last: Uint8Array | undefined = undefined;

  take(length: number): Uint8Array {
    if (length <= HEAP_BYTES) return new Uint8Array(length);
    if (length > MAX_REUSED_BYTES) return unfilled(length);
    if (length > this.left) this.memory = unfilled((this.left = length + SLAB_BYTES)).buffer;
    return (this.last = new Uint8Array(this.memory, (this.left -= length), length));
  }

  /** Says that nothing uses an array any more. Its memory is reused if it is the last one taken. */
  giveBack(bytes: Uint8Array): void {
    if (bytes !== this.last) return;
    this.left += bytes.length;
    this.last = undefined;
  }
}

/** Not zeroed: the caller fills it before anything reads it. */
export function unfilled(length: number): Uint8Array {
  return new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
}
