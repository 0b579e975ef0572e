import { show } from '../comm/checks.js';
import type { Convertor } from '../data/convertor.js';
import type { PartOf } from './algorithms/ring.js';
import { type Caller, checkNames, refuseArgument, refuseBuffer } from './arguments.js';
import { sliceOf } from './schedule.js';

/** In elements, one entry a rank. Without `offsets` the parts lie end to end. gather and scatter read it at the root alone. */
export interface Layout {
  /** The length of each rank's part. */
  counts: ArrayLike<number>;
  /** Where each rank's part starts. */
  offsets?: ArrayLike<number>;
}

export const LAYOUT_FIELDS: readonly string[] = ['counts', 'offsets'];

/** A layout as it was when the call was made: each rank's count, and then each rank's offset. */
export type Shape = readonly number[];

/** Reads a layout, and so checks all that does not depend on the array. */
export function shapeOf(caller: Caller, layout: Layout, size: number, shape: number[] = []): number[] {
  const first = shape.length;
  checkNames(caller, layout, LAYOUT_FIELDS);
  readList(caller, 'counts', layout?.counts, size, shape);
  if (layout.offsets !== undefined) readList(caller, 'offsets', layout.offsets, size, shape);
  else for (let rank = 0, total = 0; rank < size; total += shape[first + rank++]) shape.push(total);
  return shape;
}

function readList(
  caller: Caller,
  field: string,
  list: ArrayLike<number> | undefined,
  size: number,
  into: number[],
): void {
  if (list?.length !== size)
    refuseArgument(
      caller,
      `a layout's ${field} must have an entry for each of ${size} ranks, not ${show(list)}`,
    );
  for (let rank = 0; rank < size; rank++) {
    const entry = list[rank];
    if (!(Number.isSafeInteger(entry) && entry >= 0))
      refuseArgument(caller, `${field}[${rank}] must be a whole number, not ${show(entry)}`);
    into.push(entry);
  }
}

/** A buffer cut into one part for each rank. */
export interface Partition {
  /** In elements. */
  readonly counts: readonly number[];
  readonly partOf: PartOf;
}

/** Checks a shape against the buffer that it describes: `data`, which is read, or `into`, which is written. */
export function partitionOf(
  caller: Caller,
  role: 'data' | 'into',
  slot: number,
  { length, elementBytes }: Convertor,
  size: number,
  shape: Shape | undefined,
): Partition {
  const elements = length / elementBytes;
  if (shape === undefined && elements % size !== 0)
    refuseBuffer(
      caller,
      `the ${elements} elements of ${role} do not divide among ${size} ranks: give a layout`,
    );
  const counts = shape?.slice(0, size) ?? new Array<number>(size).fill(elements / size);
  const offsets = shape?.slice(size) ?? counts.map((count, rank) => rank * count);
  const filled = [...counts.keys()].filter((rank) => counts[rank] > 0);
  filled.sort((a, b) => offsets[a] - offsets[b]);
  filled.forEach((rank, index) => {
    const end = offsets[rank] + counts[rank];
    if (end > elements)
      refuseBuffer(caller, `rank ${rank}'s part ends at element ${end}, but ${role} has ${elements}`);
    const next = filled[index + 1];
    if (role === 'into' && next !== undefined && offsets[next] < end)
      refuseArgument(caller, `the parts of ranks ${rank} and ${next} overlap`);
  });
  const partOf: PartOf = (rank) =>
    sliceOf(slot, counts[rank] * elementBytes, Math.min(offsets[rank], elements) * elementBytes);
  return { counts, partOf };
}
