import { show } from '../comm/checks.js';
import { type Caller, refuseArgument } from '../coll/arguments.js';

/** For {@link Communicator.cartesian}. */
export interface GridOptions {
  /** Whether the grid wraps round: for all dimensions, or for each. By default none does. */
  periodic?: boolean | readonly boolean[];
}

/** The geometry of ranks in row-major order. */
export class Grid {
  constructor(
    readonly dims: readonly number[],
    readonly periodic: readonly boolean[],
  ) {
    Object.freeze(dims);
    Object.freeze(periodic);
  }

  coordsOf(rank: number): number[] {
    let stride = product(this.dims);
    return this.dims.map((extent) => Math.floor(rank / (stride /= extent)) % extent);
  }

  /** Undefined past an edge. */
  rankOf(coords: readonly number[]): number | undefined {
    let rank = 0;
    for (const [dimension, extent] of this.dims.entries()) {
      const wrapped = ((coords[dimension] % extent) + extent) % extent;
      if (wrapped !== coords[dimension] && !this.periodic[dimension]) return undefined;
      rank = rank * extent + wrapped;
    }
    return rank;
  }

  keeping(caller: Caller, keep: readonly boolean[]): Grid {
    checkList(caller, 'keep', keep, this.dims.length, 'booleans', isBoolean);
    const kept = (_: unknown, dimension: number): boolean => keep[dimension];
    return new Grid(this.dims.filter(kept), this.periodic.filter(kept));
  }

  checkCoords(caller: Caller, coords: readonly number[]): void {
    checkList(caller, 'coords', coords, this.dims.length, 'integers', Number.isSafeInteger);
  }

  checkShift(caller: Caller, dimension: number, steps: number): void {
    if (!Number.isInteger(dimension) || this.dims[dimension] === undefined) {
      refuseArgument(caller, `dimension must be from 0 to ${this.dims.length - 1}, not ${show(dimension)}`);
    }
    if (!Number.isSafeInteger(steps)) refuseArgument(caller, `steps must be an integer, not ${show(steps)}`);
  }

  toString(): string {
    return this.dims
      .map((extent, dimension) => `${extent}${this.periodic[dimension] ? ' periodic' : ''}`)
      .join(' x ');
  }
}

export function gridFor(
  caller: Caller,
  size: number,
  dims: readonly number[],
  options: GridOptions = {},
): Grid {
  if (!Array.isArray(dims) || !Array.from(dims).every((extent) => Number.isInteger(extent) && extent >= 0)) {
    refuseArgument(caller, `dims must be an array of whole numbers, such as [0, 0], not ${show(dims)}`);
  }
  if (Object(options) !== options || Object.keys(options).some((name) => name !== 'periodic')) {
    refuseArgument(caller, `options must be { periodic }, not ${show(options)}`);
  }
  const { periodic = false } = options;
  const wraps = isBoolean(periodic) ? dims.map(() => periodic) : periodic;
  checkList(caller, 'periodic', wraps, dims.length, 'booleans', isBoolean);

  const left = size / product(dims.filter((extent) => extent > 0));
  const chosen =
    Number.isInteger(left) && evenFactors(left, dims.filter((extent) => extent === 0).length, left);
  if (!chosen) refuseArgument(caller, `dims ${show(dims)} do not make a grid of ${size} ranks`);
  return new Grid(
    dims.map((extent) => extent || chosen.shift()!),
    [...wraps],
  );
}

/** `count` factors of `value` in falling order, none above `limit`, with the largest as small as it can be. */
function evenFactors(value: number, count: number, limit: number): number[] | undefined {
  if (count === 0) return value === 1 ? [] : undefined;
  for (let factor = 1; factor <= Math.min(value, limit); factor++) {
    const rest = value % factor === 0 && evenFactors(value / factor, count - 1, factor);
    if (rest) return [factor, ...rest];
  }
  return undefined;
}

function product(values: readonly number[]): number {
  return values.reduce((a, b) => a * b, 1);
}

function isBoolean(value: unknown): value is boolean {
  return typeof value === 'boolean';
}

function checkList(
  caller: Caller,
  name: string,
  list: readonly unknown[],
  length: number,
  kind: string,
  valid: (entry: unknown) => boolean,
): void {
  if (Array.isArray(list) && list.length === length && Array.from(list).every(valid)) return;
  refuseArgument(caller, `${name} must be an array of ${length} ${kind}, not ${show(list)}`);
}
