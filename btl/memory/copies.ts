import { reaches } from '../../lib/base/reaches.js';
import type { Rail, Span, Transfer } from '../btl.js';

class Copy implements Transfer {
  constructor(
    readonly rail: Rail,
    readonly ok: boolean,
    public done: ((ok: boolean) => void) | undefined,
  ) {}

  cancel(): void {
    this.done = undefined;
  }
}

/** Puts and gets that the CPU has finished, whose callbacks wait for the next poll. */
export class FinishedCopies {
  /** A field, since V8 would compile the polling loop again when the array first held an object. */
  waiting: boolean = false;
  private readonly copies: Copy[] = [];

  add(rail: Rail, ok: boolean, done: (ok: boolean) => void): Transfer {
    const copy = new Copy(rail, ok, done);
    this.copies.push(copy);
    this.waiting = true;
    return copy;
  }

  /** Runs the callbacks that wait now, and counts them. Copies that those start wait their turn. */
  report(): number {
    const count = this.copies.length;
    for (let i = 0; i < count; i++) {
      const { done, ok } = this.copies[i];
      this.copies[i].cancel();
      done?.(ok);
    }
    if (this.copies.length > count) this.copies.splice(0, count);
    else while (this.copies.length > 0) this.copies.pop();
    this.waiting = this.copies.length > 0;
    return count;
  }

  cancelAll(rail: Rail): void {
    for (const copy of this.copies) if (copy.rail === rail) copy.cancel();
  }
}

/** Whether `length` bytes at `offset` lie within `size`. The offset comes from a peer. */
export function fits(offset: number, length: number, size: number): boolean {
  return Number.isInteger(offset) && offset >= 0 && offset + length <= size;
}

/** False once the span's buffer has been transferred or shrunk. */
export function isIntact(span: Span): boolean {
  return reaches(span.bytes, span.offset + span.length);
}
