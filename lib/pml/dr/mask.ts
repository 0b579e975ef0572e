/** One bit for each fragment of a vfrag. */
export class Mask {
  low: number = 0;
  high: number = 0;
  count: number = 0;

  has(index: number): boolean {
    return hasBit(this.low, this.high, index);
  }

  /** The bit must be clear. */
  set(index: number): void {
    if (index < 32) this.low |= 1 << index;
    else this.high |= 1 << (index - 32);
    this.count++;
  }
}

export function hasBit(low: number, high: number, index: number): boolean {
  return ((index < 32 ? low >>> index : high >>> (index - 32)) & 1) === 1;
}
