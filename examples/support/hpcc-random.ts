// RandomAccess's stream. A number's bits are a polynomial over GF(2), and the nth is x^n modulo x^64 + x^2 + x + 1.

/** Multiplies by x. */
export function next(random: bigint): bigint {
  return BigInt.asUintN(64, (random << 1n) ^ ((random >> 63n) * 7n));
}

function multiply(a: bigint, b: bigint): bigint {
  let product = 0n;
  for (let bit = 63n; bit >= 0n; bit--) product = next(product) ^ (((b >> bit) & 1n) * a);
  return product;
}

/** The number that follows `steps` calls of `next`, from 1. */
function randomAt(steps: number): bigint {
  if (steps === 0) return 1n;
  const root = randomAt(Math.floor(steps / 2));
  const square = multiply(root, root);
  return steps % 2 === 0 ? square : next(square);
}

/** The same stream in halves of 32 bits, since a step in bigints costs more than an update does. */
export class HpccRandom {
  low: number;
  high: number;

  constructor(steps: number) {
    const random = randomAt(steps);
    this.low = Number(BigInt.asIntN(32, random));
    this.high = Number(BigInt.asIntN(32, random >> 32n));
  }

  advance(): void {
    const { low, high } = this;
    this.high = (high << 1) | (low >>> 31);
    this.low = (low << 1) ^ ((high >> 31) & 7);
  }
}
