/**
 * Whether an array still has its first `end` bytes, and so has not been transferred or shrunk. Its `length` cannot tell:
 * on Node 20 and 22, optimized code that has met a resizable buffer gives a transferred array's old length.
 */
export function reaches(bytes: Uint8Array, end: number): boolean {
  return end === 0 || bytes[end - 1] !== undefined;
}
