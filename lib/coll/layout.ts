import type { TypedArray } from '../data/typed-array.js';
import { show } from '../comm/checks.js';
import { type Caller, checkNames, refuseArgument, refuseBuffer } from './arguments.js';

/** In elements, one entry a rank. Without `offsets` the parts lie end to end. gather and scatter read it at the root alone. */
export interface Layout {
  /** The length of each rank's part. */
  counts: ArrayLike<number>;
  /** Where each rank's part starts. */
  offsets?: ArrayLike<number>;
}

export const LAYOUT_FIELDS: readonly string[] = ['counts', 'offsets'];

/** An array cut into one part for each rank. */
export class Partition {
  constructor(
    readonly whole: TypedArray,
    readonly counts: readonly number[],
    readonly offsets: readonly number[],
  ) {}

  part(rank: number): TypedArray {
    return this.whole.subarray(this.offsets[rank], this.offsets[rank] + this.counts[rank]);
  }

  /** The same cut of another array. */
  over(whole: TypedArray): Partition {
    return new Partition(whole, this.counts, this.offsets);
  }
}

/** Where each part starts if they lie end to end, and last where they end. */
export function runningTotals(counts: readonly number[]): number[] {
  const totals = [0];
  for (const count of counts) totals.push(totals[totals.length - 1] + count);
  return totals;
}

/** Parts that differ in length by one at most. */
export function nearlyEqualParts(whole: TypedArray, size: number): Partition {
  const counts = new Array<number>(size).fill(Math.floor(whole.length / size));
  for (let rank = 0; rank < whole.length % size; rank++) counts[rank]++;
  return new Partition(whole, counts, runningTotals(counts));
}

/** Checks a layout against the array that it describes: `data`, which is read, or `into`, which is written. */
export function partitionOf(
  caller: Caller,
  role: 'data' | 'into',
  whole: TypedArray,
  size: number,
  layout: Layout | undefined,
): Partition {
  if (layout === undefined) {
    if (whole.length % size === 0) return nearlyEqualParts(whole, size);
    refuseBuffer(
      caller,
      `the ${whole.length} elements of ${role} do not divide among ${size} ranks: give a layout`,
    );
  }
  checkNames(caller, layout, LAYOUT_FIELDS);
  const counts = entries(caller, 'counts', layout?.counts, size);
  const offsets =
    layout.offsets === undefined ? runningTotals(counts) : entries(caller, 'offsets', layout.offsets, size);
  const filled = [...counts.keys()].filter((rank) => counts[rank] > 0);
  filled.sort((a, b) => offsets[a] - offsets[b]);
  filled.forEach((rank, index) => {
    const end = offsets[rank] + counts[rank];
    if (end > whole.length) {
      refuseBuffer(caller, `rank ${rank}'s part ends at element ${end}, but ${role} has ${whole.length}`);
    }
    const next = filled[index + 1];
    if (role === 'into' && next !== undefined && offsets[next] < end) {
      refuseArgument(caller, `the parts of ranks ${rank} and ${next} overlap`);
    }
  });
  return new Partition(whole, counts, offsets);
}

function entries(caller: Caller, field: string, list: ArrayLike<number> | undefined, size: number): number[] {
  if (list?.length !== size) {
    refuseArgument(
      caller,
      `a layout's ${field} must have an entry for each of ${size} ranks, not ${show(list)}`,
    );
  }
  return Array.from(list, (entry, rank) =>
    Number.isSafeInteger(entry) && entry >= 0
      ? entry
      : refuseArgument(caller, `${field}[${rank}] must be a whole number, not ${show(entry)}`),
  );
}
