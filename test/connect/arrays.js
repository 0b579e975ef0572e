export function numbers(length, seed = 0) {
  return new Int32Array(length).map((_, index) => Math.imul(index + seed, 0x9e3779b1));
}

export function same(a, b) {
  return Buffer.from(a.buffer, a.byteOffset, a.byteLength).equals(
    Buffer.from(b.buffer, b.byteOffset, b.byteLength),
  );
}
