import { checksumOfRange } from '../../data/checksum.js';
import type { Convertor } from '../../data/convertor.js';
import type { PmlOptions } from '../core.js';
import { Limit } from '../wire.js';

/** Compares a message that is read by gets with its sender's checksum. It sums each piece while the next is on the wire. */
export class ReadCheck {
  /** The sender's, once it has come. */
  expected: number | undefined = undefined;
  private sum: number = 0;
  private summedBytes: number = 0;

  get passes(): boolean {
    return this.sum === this.expected;
  }

  /** All before `end` has landed. */
  advance(data: Convertor, end: number, options: PmlOptions): void {
    if (end <= this.summedBytes) return;
    this.sum = checksumOfRange(data, this.summedBytes, end - this.summedBytes, options, this.sum) | 0;
    this.summedBytes = end;
  }
}

/** The checks of one peer's messages, by their numbers on the wire. A checksum may come before its RTS, or after its FIN. */
export class ReadChecks {
  private readonly checks: Map<number, ReadCheck> = new Map();

  get size(): number {
    return this.checks.size;
  }

  of(id: number): ReadCheck {
    let check = this.checks.get(id);
    if (check === undefined) this.checks.set(id, (check = new ReadCheck()));
    return check;
  }

  /** @param nextId Of the next envelope in order. */
  expect(id: number, checksum: number, nextId: number): void {
    const ahead = (id - nextId) | 0;
    if (this.checks.has(id) || (ahead >= 0 && ahead <= Limit.VfragWindow)) this.of(id).expected = checksum;
  }

  end(id: number): void {
    if (this.checks.size > 0) this.checks.delete(id);
  }
}
