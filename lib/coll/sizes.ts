// Agreements for calls in which no rank knows the length of every part.
import { mixSize } from '../base/hash.js';
import { HawserError } from '../base/errors.js';
import { NO_OP, type Collective, type Rounds } from './collective.js';
import type { Reduction } from './ops/reduction.js';
import { agree, butterflyAllreduce } from './butterfly.js';
import { bytesOf, FLOAT64 } from './element.js';
import { alltoallSlots } from './slots.js';

/** The element counts of the parts for, or from, consecutive ranks. */
export interface Counts {
  readonly first: number;
  readonly counts: readonly number[];
}

const BALANCE = 0;
const LONGEST = 1;

const TALLY: Reduction = {
  type: FLOAT64,
  op: NO_OP,
  combine(out: Float64Array, left: Float64Array, right: Float64Array): void {
    out[BALANCE] = (left[BALANCE] + right[BALANCE]) | 0;
    out[LONGEST] = Math.max(left[LONGEST], right[LONGEST]);
  },
};

function* tally(collective: Collective, balance: number, longest: number): Rounds<number[]> {
  const { scratch } = collective.group.family;
  const totals = scratch.take(FLOAT64, 2) as Float64Array;
  totals[BALANCE] = balance;
  totals[LONGEST] = longest;
  collective.vote();
  yield* butterflyAllreduce(collective, collective.group.byHost, totals, TALLY);
  scratch.give(totals);
  return [totals[BALANCE], totals[LONGEST]];
}

/** Agrees on the call, and gives the greatest `length` of any rank. */
export function* agreeOnLongest(collective: Collective, length: number): Rounds<number> {
  return (yield* tally(collective, 0, length))[LONGEST];
}

/**
 * Agrees on the call and on the length of every part, and gives the longest.
 * A part's sender adds its digest and its receiver takes it away, so the total is 0 if they all concur.
 */
export function* agreeOnCounts(collective: Collective, sent: Counts, expected: Counts): Rounds<number> {
  const { rank } = collective;
  const digest = (source: number, dest: number, count: number): number =>
    mixSize(mixSize(mixSize(0, source), dest), count);
  let balance = 0;
  let longest = 0;
  sent.counts.forEach((count, index) => {
    balance = (balance + digest(rank, sent.first + index, count)) | 0;
    longest = Math.max(longest, count);
  });
  expected.counts.forEach((count, index) => {
    balance = (balance - digest(expected.first + index, rank, count)) | 0;
  });
  const totals = yield* tally(collective, balance, longest);
  if (totals[BALANCE] !== 0) yield* blameCounts(collective, sent, expected);
  return totals[LONGEST];
}

/** Shows each rank what it would be sent, so that the error can name a pair that differs. */
function* blameCounts(collective: Collective, sent: Counts, expected: Counts): Rounds {
  const offer = (dest: number): Uint8Array => bytesOf(Float64Array.of(sent.counts[dest - sent.first] ?? 0));
  const offerFrom = yield* alltoallSlots(collective, offer, FLOAT64.bytes);
  collective.attempt(() =>
    expected.counts.forEach((count, index) => {
      const source = expected.first + index;
      const [offered] = new Float64Array(offerFrom(source).slice().buffer);
      if (offered === count) return;
      const problem = `rank ${source} sends ${offered} elements, but rank ${collective.rank} expects ${count}`;
      throw new HawserError('HAWSER_COLLECTIVE_MISMATCH', `${collective.name}: ${problem}`);
    }),
  );
  yield* agree(collective);
}
