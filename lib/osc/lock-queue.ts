import { dropGuard, takeGuard } from './guard.js';

const enum Word {
  Guard,
  /** One more than the rank whose leaving broke the lock. */
  BrokenBy,
  Count,
  /** Each is twice a rank, plus one if it is exclusive. */
  FirstEntry,
}

export const enum Verdict {
  Granted,
  Queued,
  Broken,
  /** The rank is in the queue already. */
  Repeated,
}

/** A rank that holds or awaits a lock. */
export interface Claimant {
  readonly rank: number;
  readonly exclusive: boolean;
  readonly holds: boolean;
}

const NOBODY: readonly number[] = [];

/**
 * The ranks that hold a part's lock, and then those that await it, in the order in which they asked. It lies beside the
 * part, so any process that maps that can change it. Whoever does must tell the ranks that a change affects.
 */
export class LockQueue {
  constructor(private readonly words: Int32Array) {}

  static wordsFor(ranks: number): number {
    return Word.FirstEntry + ranks;
  }

  /** The rank whose leaving broke the lock, or -1. */
  get brokenBy(): number {
    return this.words[Word.BrokenBy] - 1;
  }

  add(rank: number, exclusive: boolean): Verdict {
    const { words } = this;
    takeGuard(this.words, Word.Guard);
    let verdict = Verdict.Broken;
    if (this.placeOf(rank) >= 0) verdict = Verdict.Repeated;
    else if (words[Word.BrokenBy] === 0) {
      const place = words[Word.Count]++;
      words[Word.FirstEntry + place] = 2 * rank + Number(exclusive);
      verdict = place < this.holders() ? Verdict.Granted : Verdict.Queued;
    }
    dropGuard(this.words, Word.Guard);
    return verdict;
  }

  /** Takes out a holder or a waiter. Gives the ranks that hold the lock as a result. */
  remove(rank: number): readonly number[] {
    const { words } = this;
    takeGuard(this.words, Word.Guard);
    const place = this.placeOf(rank);
    let granted = NOBODY;
    if (place >= 0) {
      const before = this.holders();
      const count = --words[Word.Count];
      for (let at = Word.FirstEntry + place; at < Word.FirstEntry + count; at++) words[at] = words[at + 1];
      granted = this.ranksIn(place < before ? before - 1 : before, this.holders());
    }
    dropGuard(this.words, Word.Guard);
    return granted;
  }

  /** Nobody gets the lock again. Gives the ranks that were waiting. */
  break(culprit: number): readonly number[] {
    const { words } = this;
    takeGuard(this.words, Word.Guard);
    const waiters = this.ranksIn(this.holders(), words[Word.Count]);
    words[Word.BrokenBy] ||= culprit + 1;
    words[Word.Count] = 0;
    dropGuard(this.words, Word.Guard);
    return waiters;
  }

  claimants(): Claimant[] {
    takeGuard(this.words, Word.Guard);
    const holders = this.holders();
    const entries = [...this.words.subarray(Word.FirstEntry, Word.FirstEntry + this.words[Word.Count])];
    dropGuard(this.words, Word.Guard);
    return entries.map((entry, place) => ({
      rank: entry >> 1,
      exclusive: (entry & 1) === 1,
      holds: place < holders,
    }));
  }

  /** The first, if it is exclusive, and otherwise all before the first that is. */
  private holders(): number {
    const { words } = this;
    const count = words[Word.Count];
    let shared = 0;
    while (shared < count && (words[Word.FirstEntry + shared] & 1) === 0) shared++;
    return shared === 0 && count > 0 ? 1 : shared;
  }

  private placeOf(rank: number): number {
    const { words } = this;
    let place = words[Word.Count] - 1;
    while (place >= 0 && words[Word.FirstEntry + place] >> 1 !== rank) place--;
    return place;
  }

  private ranksIn(start: number, end: number): readonly number[] {
    if (start >= end) return NOBODY;
    return Array.from(
      this.words.subarray(Word.FirstEntry + start, Word.FirstEntry + end),
      (entry) => entry >> 1,
    );
  }
}
