import type { Timer } from '../base/timers.js';
import { Limit } from '../pml/wire.js';
import type { Surroundings } from './surroundings.js';

/** Long enough for a receiver that is merely behind to make a loan needless. */
const PATIENCE_MS = 50;

/**
 * After a restart, messages reach a peer sooner before their receives than they did, and use up its credit. A send
 * that was eager could then wait for its receive, and a program that ran before could deadlock. So the log lends
 * credit: a send of an eager length that is kept waiting is reported done.
 */
export class Loans<Send extends { readonly length: number }> {
  private readonly waiting: Set<Send> = new Set();
  private lent: number = 0;
  /** What may be lent without a wait. */
  private allowance: number = 0;
  private readonly patience: Timer;

  constructor(
    private readonly around: Pick<Surroundings, 'credit' | 'timers'>,
    private readonly hasCredit: (length: number) => boolean,
    private readonly reportDone: (send: Send) => void,
  ) {
    this.patience = around.timers.create(() => this.lendToAll());
  }

  offer(send: Send): void {
    if (costOf(send) <= this.allowance) {
      this.allowance -= costOf(send);
      return this.lend(send);
    }
    this.waiting.add(send);
    if (!this.patience.pending) this.wait();
  }

  /** Call when the send's message has gone. */
  end(send: Send, wasLent: boolean): void {
    if (wasLent) this.lent -= costOf(send);
    else this.waiting.delete(send);
    if (this.waiting.size === 0) this.patience.stop();
    else if (wasLent) this.wait();
  }

  /** The more is lent, the longer, so that a slow receiver still holds its sender back. */
  private wait(): void {
    this.patience.start(PATIENCE_MS * (1 + this.lent / Math.max(this.around.credit, 1)) ** 2);
  }

  private lendToAll(): void {
    const sends = [...this.waiting];
    if (!sends.every(({ length }) => this.hasCredit(length))) this.allowance = this.around.credit;
    for (const send of sends) if (this.waiting.has(send)) this.lend(send);
  }

  private lend(send: Send): void {
    this.waiting.delete(send);
    this.lent += costOf(send);
    this.reportDone(send);
  }
}

function costOf({ length }: { readonly length: number }): number {
  return length + Limit.EnvelopeCost;
}
