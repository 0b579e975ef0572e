import type { Cause } from '../notes.js';

/** By then nothing can still be on its way for the oldest. */
const REMEMBERED = 2 ** 16;

/** The calls that are known to have failed, here or on another rank. */
export class Failures {
  private readonly causes: Map<string, Cause> = new Map();

  constructor(private readonly remembered: number = REMEMBERED) {}

  causeOf(context: number, tag: number): Cause | undefined {
    return this.causes.size === 0 ? undefined : this.causes.get(`${context}:${tag}`);
  }

  /** False if it was known already. */
  add(context: number, tag: number, cause: Cause): boolean {
    if (this.causeOf(context, tag) !== undefined) return false;
    if (this.causes.size === this.remembered) this.causes.delete(this.causes.keys().next().value!);
    this.causes.set(`${context}:${tag}`, cause);
    return true;
  }
}
