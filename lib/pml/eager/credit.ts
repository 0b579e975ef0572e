import { Limit } from '../wire.js';

/** Bounds the eager bytes that wait unmatched, each way between this rank and a peer. The counts wrap, as on the wire. */
export class Credit {
  /** All that this rank has given back. */
  private given: number = 0;
  private reported: number = 0;
  private spent: number = 0;
  private regained: number = 0;

  constructor(private readonly limit: number) {}

  allows(length: number): boolean {
    return ((this.spent - this.regained) | 0) + length + Limit.EnvelopeCost <= this.limit;
  }

  spend(length: number): void {
    this.spent = (this.spent + length + Limit.EnvelopeCost) | 0;
  }

  /** @param word The peer's report, from a frame that may be late. */
  regain(word: number): void {
    if (((word - this.regained) | 0) > 0) this.regained = word;
  }

  /** True if so much is now unreported that the peer should get a frame for it. */
  giveBack(length: number): boolean {
    const given = (this.given = (this.given + length + Limit.EnvelopeCost) | 0);
    if (((given - this.reported) | 0) <= this.limit >> 2) return false;
    this.reported = given;
    return true;
  }

  /** The word for a frame that is leaving. */
  report(): number {
    return (this.reported = this.given);
  }
}
