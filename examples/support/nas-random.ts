const MULTIPLIER = 5 ** 13;
const HALF = 2 ** 23;
const MODULUS = 2 ** 46;

/** a * b mod 2^46, in halves so that every product is exact in a double. */
function multiply(a: number, b: number): number {
  const aHigh = Math.floor(a / HALF);
  const bHigh = Math.floor(b / HALF);
  const aLow = a - aHigh * HALF;
  const bLow = b - bHigh * HALF;
  const cross = aHigh * bLow + aLow * bHigh;
  const product = (cross - Math.floor(cross / HALF) * HALF) * HALF + aLow * bLow;
  return product - Math.floor(product / MODULUS) * MODULUS;
}

/** The linear congruential generator that the NAS Parallel Benchmarks specify. */
export class NasRandom {
  constructor(private state: number) {}

  /** Between 0 and 1. */
  next(): number {
    this.state = multiply(this.state, MULTIPLIER);
    return this.state / MODULUS;
  }

  /** Passes over `count` numbers in logarithmic time. */
  skip(count: number): void {
    for (let power = MULTIPLIER; count > 0; count = Math.floor(count / 2), power = multiply(power, power)) {
      if (count % 2 === 1) this.state = multiply(this.state, power);
    }
  }
}
