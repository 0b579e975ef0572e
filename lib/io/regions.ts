// Boxes within a row-major array of bytes. The last dimension is an element's bytes, which nothing here divides.
import { grid, type Layout } from '../data/layout.js';

export interface Region {
  readonly start: readonly number[];
  readonly size: readonly number[];
}

export function regionOf(shape: readonly number[]): Region {
  return { start: shape.map(() => 0), size: shape };
}

export function productOf(numbers: readonly number[]): number {
  return numbers.includes(0) ? 0 : numbers.reduce((product, number) => product * number, 1);
}

export function volumeOf({ size }: Region): number {
  return productOf(size);
}

/** Undefined if they share nothing. */
export function intersect(a: Region, b: Region): Region | undefined {
  const [start, size]: number[][] = [[], []];
  for (let axis = 0; axis < a.start.length; axis++) {
    start[axis] = Math.max(a.start[axis], b.start[axis]);
    size[axis] = Math.min(a.start[axis] + a.size[axis], b.start[axis] + b.size[axis]) - start[axis];
    if (size[axis] <= 0) return undefined;
  }
  return { start, size };
}

/** The least that holds both. */
export function enclose(a: Region, b: Region): Region {
  const start = a.start.map((from, axis) => Math.min(from, b.start[axis]));
  const endOf = (region: Region, axis: number): number => region.start[axis] + region.size[axis];
  return { start, size: start.map((from, axis) => Math.max(endOf(a, axis), endOf(b, axis)) - from) };
}

export function stridesOf({ size }: Region): number[] {
  const strides = size.map(() => 1);
  for (let axis = size.length - 1; axis > 0; axis--) strides[axis - 1] = strides[axis] * size[axis];
  return strides;
}

/** Where `part` starts, among the bytes of `whole`. */
export function offsetOf(part: Region, whole: Region): number {
  return part.start.reduce((offset, from, axis) => offset * whole.size[axis] + from - whole.start[axis], 0);
}

/** The length of each unbroken run that `part` has in `whole`. */
export function runBytesOf(part: Region, whole: Region): number {
  const partial = part.size.findLastIndex((count, axis) => count < whole.size[axis]);
  return productOf(part.size.slice(Math.max(partial, 0)));
}

/** The runs of `part`, which is not empty, from its `offsetOf`. Undefined for one. */
export function layoutOf(part: Region, whole: Region): Layout | undefined {
  const strides = stridesOf(whole);
  grid.begin(1);
  for (let axis = strides.length - 1; axis >= 0; axis--) grid.repeat(part.size[axis], strides[axis]);
  return grid.finish();
}

/** Takes in the gaps between runs, while they are shorter than `gapBytes`. */
export function bridge(part: Region, whole: Region, gapBytes: number): Region {
  const strides = stridesOf(whole);
  const [start, size] = [[...part.start], [...part.size]];
  for (let axis = size.length - 1; axis > 0; axis--) {
    const gap = (whole.size[axis] - size[axis]) * strides[axis];
    if (gap >= gapBytes || productOf(part.size.slice(0, axis)) === 1) break;
    [start[axis], size[axis]] = [whole.start[axis], whole.size[axis]];
  }
  return { start, size };
}

/** Cuts a region that is not empty into tiles of bounded size, numbered in row-major order. */
export class Tiling {
  readonly count: number;
  /** Of the largest tile. */
  readonly tileBytes: number;
  private readonly tileSize: number[];
  private readonly counts: number[];

  /** @param depth How many elements a tile should span in the outer dimensions. At 1, each is one run of the region. */
  constructor(
    private readonly region: Region,
    mostBytes: number,
    depth: number,
  ) {
    const { size } = region;
    const tile = size.map((extent) => {
      const count = Math.min(extent, depth);
      depth = Math.ceil(depth / count);
      return count;
    });
    for (let axis = size.length - 1; axis >= 0; axis--)
      tile[axis] = Math.min(size[axis], Math.floor(mostBytes / productOf(tile.with(axis, 1))));
    this.tileSize = tile;
    this.tileBytes = productOf(tile);
    this.counts = size.map((extent, axis) => Math.ceil(extent / tile[axis]));
    this.count = productOf(this.counts);
  }

  tile(index: number): Region {
    const { region, tileSize, counts } = this;
    const [start, size] = [[...region.start], [...tileSize]];
    for (let axis = counts.length - 1; axis >= 0; axis--) {
      const skipped = (index % counts[axis]) * tileSize[axis];
      index = Math.floor(index / counts[axis]);
      start[axis] += skipped;
      size[axis] = Math.min(tileSize[axis], region.size[axis] - skipped);
    }
    return { start, size };
  }
}
