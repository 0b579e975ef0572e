const SLAB_BYTES = 2 ** 16;
/** V8 keeps an array this short in its own heap, where it is cheap. */
const HEAP_BYTES = 64;

/** Short-lived arrays that share their memory, since an ArrayBuffer of its own costs more than a short message. */
export class Slab {
  private memory: ArrayBuffer = new ArrayBuffer(0);
  private left: number = 0;

  take(length: number): Uint8Array {
    if (length <= HEAP_BYTES) return new Uint8Array(length);
    if (length > SLAB_BYTES / 4) return unfilled(length);
    if (length > this.left) this.memory = unfilled((this.left = SLAB_BYTES)).buffer as ArrayBuffer;
    return new Uint8Array(this.memory, (this.left -= length), length);
  }
}

/** Not zeroed: the caller fills it before anything reads it. */
export function unfilled(length: number): Uint8Array {
  return new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
}
