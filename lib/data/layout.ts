// Where a section's runs lie, in the form that csrc/pack/pack.h describes.

export type Layout = Float64Array;

const enum Word {
  Dimensions,
  Runs,
  RunBytes,
  Overlap,
  Body,
}

const enum Overlap {
  No,
  Yes,
  Unknown,
}

/** Making a Float64Array for C costs more than a short send, and programs use few shapes of grid. */
const GRID_SLOTS = 509;
const grids: (Layout | undefined)[] = new Array(GRID_SLOTS).fill(undefined);
/** Equal runs are copied several times as fast as unequal ones, so merging must save more than that. */
const MERGE_GAIN = 4;

/** Builds the layout of a grid of equal runs, from the innermost dimension out. Undefined stands for one run. */
class GridBuilder {
  // A dimension at least doubles the runs.
  private readonly words: Float64Array = new Float64Array(Word.Body + 2 * 53);
  private end: number = Word.Body;

  begin(runBytes: number): void {
    this.words[Word.Runs] = 1;
    this.words[Word.RunBytes] = runBytes;
    this.end = Word.Body;
  }

  /** Repeats all that there is so far. */
  repeat(count: number, strideBytes: number): void {
    const { words, end } = this;
    if (count === 1) return;
    if (end === Word.Body && strideBytes === words[Word.RunBytes]) {
      words[Word.RunBytes] *= count;
      return;
    }
    words[Word.Runs] *= count;
    if (end > Word.Body && strideBytes === words[end - 2] * words[end - 1]) {
      words[end - 2] *= count;
      return;
    }
    words[end] = count;
    words[end + 1] = strideBytes;
    this.end = end + 2;
  }

  finish(): Layout | undefined {
    const { words, end } = this;
    if (end === Word.Body) return undefined;
    words[Word.Dimensions] = (end - Word.Body) >> 1;
    let hash = 0;
    for (let at = Word.RunBytes; at < end; at++) hash = (Math.imul(hash, 8191) + (words[at] | 0)) | 0;
    const slot = (hash & 0x3fffffff) % GRID_SLOTS;
    const known = grids[slot];
    let same = 0;
    if (known !== undefined) while (same < end && known[same] === words[same]) same++;
    return same === end ? known : (grids[slot] = words.slice(0, end));
  }
}

export const grid: GridBuilder = new GridBuilder();

/**
 * The layout of runs in any order, or undefined if they make one run or none.
 * @param offsets In elements, as are `lengths` and `lowest`, the least offset of a run that is not empty.
 */
export function listLayout(
  offsets: ArrayLike<number>,
  lengths: ArrayLike<number> | undefined,
  lowest: number,
  elementBytes: number,
): Layout | undefined {
  let runs = 0;
  let merged = 0;
  let common = 0;
  let ascending = true;
  for (let index = 0, end = -1; index < offsets.length; index++) {
    const length = lengths === undefined ? 1 : lengths[index];
    if (length === 0) continue;
    common = runs++ === 0 || length === common ? length : 0;
    if (offsets[index] !== end) merged++;
    if (offsets[index] < end) ascending = false;
    end = offsets[index] + length;
  }
  if (merged <= 1) return undefined;
  const merge = common === 0 || merged * MERGE_GAIN <= runs;
  if (merge) runs = merged;
  const layout = new Float64Array(Word.Body + (merge ? 2 * runs + 1 : runs));
  layout[Word.Runs] = runs;
  layout[Word.RunBytes] = merge ? 0 : common * elementBytes;
  layout[Word.Overlap] = ascending ? Overlap.No : Overlap.Unknown;
  for (let index = 0, at = Word.Body, end = -1, packed = 0; index < offsets.length; index++) {
    const length = lengths === undefined ? 1 : lengths[index];
    if (length === 0) continue;
    if (!merge || offsets[index] !== end) layout[at++] = (offsets[index] - lowest) * elementBytes;
    if (merge) layout[at + runs] = packed += length * elementBytes;
    end = offsets[index] + length;
  }
  return layout;
}

export function runsOf(layout: Layout): number {
  return layout[Word.Runs];
}

/** The runs of a layout in the terms that made it, in bytes. */
export type Outline =
  | { runBytes: number; repeats: [count: number, strideBytes: number][] }
  | { places: Float64Array; lengths: Float64Array };

export function outlineOf(layout: Layout): Outline {
  const [dimensions, runs, runBytes] = [layout[Word.Dimensions], runsOf(layout), layout[Word.RunBytes]];
  const body = layout.subarray(Word.Body);
  if (dimensions > 0)
    return {
      runBytes,
      repeats: Array.from({ length: dimensions }, (_, at) => [body[2 * at], body[2 * at + 1]]),
    };
  const places = body.subarray(0, runs);
  return { places, lengths: places.map((_, run) => runBytes || body[runs + run + 1] - body[runs + run]) };
}

/** Whether any byte is in two runs. */
export function overlapsItself(layout: Layout): boolean {
  if (layout[Word.Overlap] === Overlap.Unknown)
    layout[Word.Overlap] = listOverlaps(layout) ? Overlap.Yes : Overlap.No;
  return layout[Word.Overlap] === Overlap.Yes;
}

// Runs are apart just when, with starts and ends each sorted, every end comes no later than the next start.
function listOverlaps(layout: Layout): boolean {
  const runs = layout[Word.Runs];
  const size = layout[Word.RunBytes];
  const places = layout.subarray(Word.Body, Word.Body + runs);
  const packed = layout.subarray(Word.Body + runs);
  const starts = places.toSorted();
  const ends =
    size > 0
      ? starts.map((start) => start + size)
      : places.map((start, run) => start + packed[run + 1] - packed[run]).sort();
  return starts.some((start, run) => run > 0 && start < ends[run - 1]);
}

/** False only if a layout shares no byte with itself moved by `shift` bytes, as opposite faces of a box do not. */
export function mayMeetShifted(layout: Layout, shift: number): boolean {
  const dimensions = layout[Word.Dimensions];
  return dimensions === 0 || gridMeets(layout, dimensions - 1, Math.abs(shift));
}

// What lies within a dimension is no wider than its stride, so only the two nearest repeats can meet.
function gridMeets(layout: Layout, dimension: number, shift: number): boolean {
  if (dimension < 0) return shift < layout[Word.RunBytes];
  const count = layout[Word.Body + 2 * dimension];
  const stride = layout[Word.Body + 2 * dimension + 1];
  const steps = Math.floor(shift / stride);
  const rest = shift - steps * stride;
  return (
    (steps < count && gridMeets(layout, dimension - 1, rest)) ||
    (steps + 1 < count && gridMeets(layout, dimension - 1, stride - rest))
  );
}
