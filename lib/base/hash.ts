/** One step of a 32-bit hash. For a given word it is a bijection, so a difference between two sums never fades. */
export function mix(sum: number, word: number): number {
  const product = Math.imul(sum ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/** As `mix`, for a whole number of up to 53 bits. Zeros count too. */
export function mixSize(sum: number, size: number): number {
  return mix(mix(sum, size), size > 0xffffffff ? size / 2 ** 32 + 1 : 1);
}
