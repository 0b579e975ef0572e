/** So few ranges may always wait to be merged. */
const UNMERGED_BOUNDS = 64;

/** A set of message numbers, as ranges. Those added out of order are merged in bulk, so that any order is cheap. */
export class NumberSet {
  private ranges: number[] = [];
  /** How long `ranges` was when it went out of order, or 0 while it is in order. */
  private ordered: number = 0;

  constructor(bounds: ArrayLike<number> = []) {
    this.addAll(bounds);
  }

  /** Rising pairs: a range's first number, then the one after its last. */
  get bounds(): number[] {
    if (this.ordered > 0) this.merge();
    return this.ranges;
  }

  has(number: number): boolean {
    return this.boundsUpTo(number) % 2 === 1;
  }

  /** Adds the numbers from `from` up to, but not including, `to`. */
  add(from: number, to: number): void {
    const { ranges } = this;
    const { length } = ranges;
    if (length > 0 && ranges[length - 1] === from) {
      ranges[length - 1] = to;
      return;
    }
    if (from >= to) return;
    if (this.ordered === 0 && length > 0 && from < ranges[length - 1]) this.ordered = length;
    ranges.push(from, to);
    if (this.ordered > 0 && length > 2 * this.ordered + UNMERGED_BOUNDS) this.merge();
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

  /** A union does not depend on which start goes with which end, so each are sorted alone. */
  private merge(): void {
    const { ranges } = this;
    const [starts, ends] = [0, 1].map((side) =>
      new Float64Array(ranges.length / 2).map((_, index) => ranges[2 * index + side]).sort(),
    );
    this.ranges = [starts[0]];
    for (let index = 1; index < starts.length; index++)
      if (starts[index] > ends[index - 1]) this.ranges.push(ends[index - 1], starts[index]);
    this.ranges.push(ends[ends.length - 1]);
    this.ordered = 0;
  }

  private boundsUpTo(number: number): number {
    const { bounds } = this;
    let low = 0;
    let high = bounds.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (bounds[middle] <= number) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
