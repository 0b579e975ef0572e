import { NumberSet } from './number-set.js';

/** How many of a flow's latest stamps are kept. An older difference shows in all of them, since they are chained. */
const MAX_STAMPS = 2 ** 14;

export interface SavedReceiveFlow {
  readonly id: number;
  readonly seen: number;
  readonly lastStamp: number;
  readonly covered: number[];
}

/** The receiving end of a flow. Messages carry no number: they come in order, and the sender announces gaps. */
export class ReceiveFlow {
  /** The number of the next envelope from the sender's present incarnation. */
  next: number = 0;
  /** How many messages any incarnation of this rank is known to have been sent. */
  seen: number = 0;
  /** The messages matched in set-up. Set-up is always replayed, so their sender keeps them for good. */
  takenInSetup: NumberSet = new NumberSet();
  /** Those matched since, or so far if set-up has not ended. */
  taken: NumberSet = new NumberSet();
  /** Those that the last checkpoint has consumed. */
  covered: NumberSet = new NumberSet();

  /** How many this incarnation has admitted or passed over. */
  private arrived: number = 0;
  /** How many covered messages this incarnation has told the sender of. */
  private announced: number = 0;
  private firstStamped: number = 0;
  private stamps: Int32Array = new Int32Array(16);

  constructor(readonly id: number) {}

  /** Whether this incarnation has the message, or has no need of it. */
  has(number: number): boolean {
    return number < this.arrived || (number < this.seen && this.covered.has(number));
  }

  /** Counts the next envelope. False if it once came with another stamp. */
  admit(stamp: number): boolean {
    const number = this.next++;
    if (this.next > this.arrived) this.arrived = this.next;
    const slot = (number - this.firstStamped) & (MAX_STAMPS - 1);
    if (number < this.seen) return number < this.oldestStamped() || this.stamps[slot] === stamp;
    if (slot === this.stamps.length) {
      const longer = new Int32Array(2 * slot);
      longer.set(this.stamps);
      this.stamps = longer;
    }
    this.stamps[slot] = stamp;
    this.seen = this.next;
    return true;
  }

  /** Passes over messages that the sender has freed. False if this rank needs one. */
  skip(count: number): boolean {
    const from = Math.max(this.next, this.arrived);
    this.next += count;
    if (this.next <= from) return true;
    this.arrived = this.next;
    return this.covered.countIn(from, this.next) === this.next - from;
  }

  /** Before this, a message is checked only through the stamps of later ones. */
  oldestStamped(): number {
    return Math.max(this.firstStamped, this.seen - MAX_STAMPS);
  }

  /** Call when a checkpoint is committed. False if the sender has heard all that it covers. */
  cover(): boolean {
    const count = this.taken.countIn(0, Infinity);
    if (count === this.announced) return false;
    this.announced = count;
    this.covered = new NumberSet(this.taken.bounds);
    return true;
  }

  endSetup(): void {
    this.takenInSetup = this.taken;
    this.taken = new NumberSet(this.covered.bounds);
  }

  save(): SavedReceiveFlow {
    const lastStamp = this.stamps[(this.seen - 1 - this.firstStamped) & (MAX_STAMPS - 1)];
    return { id: this.id, seen: this.seen, lastStamp, covered: this.taken.bounds };
  }

  load({ seen, lastStamp, covered }: SavedReceiveFlow): void {
    this.seen = seen;
    this.firstStamped = Math.max(seen - 1, 0);
    this.stamps[0] = lastStamp;
    this.covered = new NumberSet(covered);
  }
}

/** What has come from one peer. */
export class Arrivals {
  readonly flows: Map<number, ReceiveFlow> = new Map();
  private last: ReceiveFlow | undefined = undefined;

  flow(id: number): ReceiveFlow {
    if (this.last?.id === id) return this.last;
    let flow = this.flows.get(id);
    if (flow === undefined) this.flows.set(id, (flow = new ReceiveFlow(id)));
    return (this.last = flow);
  }

  forget(id: number): void {
    this.flows.delete(id);
    this.last = undefined;
  }
}
