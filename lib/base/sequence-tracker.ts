/** A set of sequence numbers that fills from the bottom, kept as merged intervals. */
export class SequenceTracker {
  /** The intervals above `next`, in order and apart, as start, end, start, end... Each excludes its end. */
  readonly runs: number[] = [];

  /** @param next The lowest number not in the set. */
  constructor(public next: number) {}

  has(number: number): boolean {
    return number < this.next || this.edgesUpTo(number) % 2 === 1;
  }

  /** False if it was there already. */
  add(number: number): boolean {
    const { runs } = this;
    if (number === this.next) {
      this.next++;
      if (runs.length > 0 && runs[0] === this.next) this.next = runs.splice(0, 2)[1];
      return true;
    }
    if (this.has(number)) return false;
    const at = this.edgesUpTo(number);
    const joinsBelow = at > 0 && runs[at - 1] === number;
    const joinsAbove = at < runs.length && runs[at] === number + 1;
    if (joinsBelow && joinsAbove) runs.splice(at - 1, 2);
    else if (joinsBelow) runs[at - 1]++;
    else if (joinsAbove) runs[at]--;
    else runs.splice(at, 0, number, number + 1);
    return true;
  }

  /** The lowest number from `number` on that is not in the set. */
  missingFrom(number: number): number {
    if (number <= this.next) return this.next;
    const at = this.edgesUpTo(number);
    return at % 2 === 1 ? this.runs[at] : number;
  }

  private edgesUpTo(number: number): number {
    let low = 0;
    for (let high = this.runs.length; low < high;) {
      const middle = (low + high) >> 1;
      if (this.runs[middle] <= number) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
