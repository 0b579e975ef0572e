/** A set of message numbers, as merged ranges. Numbers mostly come in order, so there are few. */
export class NumberSet {
  /** Rising pairs: a range's first number, then the one after its last. */
  readonly bounds: number[] = [];

  constructor(bounds: ArrayLike<number> = []) {
    this.addAll(bounds);
  }

  has(number: number): boolean {
    return this.boundsUpTo(number) % 2 === 1;
  }

  /** Adds the numbers from `from` up to, but not including, `to`. */
  add(from: number, to: number): void {
    const { bounds } = this;
    if (bounds.length > 0 && bounds[bounds.length - 1] === from) {
      bounds[bounds.length - 1] = to;
      return;
    }
    if (from >= to) return;
    const start = this.boundsUpTo(from - 1);
    const end = this.boundsUpTo(to);
    bounds.splice(start, end - start, ...(start % 2 === 0 ? [from] : []), ...(end % 2 === 0 ? [to] : []));
  }

  addAll(bounds: ArrayLike<number>): void {
    for (let at = 0; at + 1 < bounds.length; at += 2) this.add(bounds[at], bounds[at + 1]);
  }

  /** How many numbers of a range the set holds. */
  countIn(from: number, to: number): number {
    const { bounds } = this;
    let count = 0;
    for (let at = this.boundsUpTo(from) & ~1; at < bounds.length && bounds[at] < to; at += 2) {
      count += Math.min(to, bounds[at + 1]) - Math.max(from, bounds[at]);
    }
    return count;
  }

  private boundsUpTo(number: number): number {
    let low = 0;
    let high = this.bounds.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.bounds[middle] <= number) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
