// The ways to name part of an array. Programs make one for each call, so each is short where nothing is wrong.
import { inspect } from 'node:util';
import { asSize } from '../base/bytes.js';
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions, unknownOption } from '../base/options.js';
import { grid, type Layout, listLayout } from './layout.js';
import { isTypedArray, type TypedArray } from './typed-array.js';

/** In elements of the array. */
export interface StridedShape {
  /** Where the first block starts. Defaults to 0. */
  offset?: number;
  /** How many blocks there are. */
  blocks: number;
  /** The length of each block. */
  blockLength: number;
  /** From the start of one block to the start of the next. */
  stride: number;
}

/** A box within a row-major array. Each list has a number of elements for each dimension. */
export interface Box {
  /** The dimensions of the whole array. */
  shape: readonly number[];
  /** Where the box starts. */
  start: readonly number[];
  /** The dimensions of the box. */
  size: readonly number[];
}

/** In elements of the array. */
export interface IndexedRuns {
  /** Where each run starts. */
  offsets: ArrayLike<number>;
  /** The length of each run. Defaults to 1 for all. */
  lengths?: ArrayLike<number>;
}

/** Part of an array, sent or received in place. Made by {@link strided}, {@link subarray} and {@link indexed}. */
export class Section {
  /** The bytes in all its runs. */
  readonly byteLength: number;
  // Without a private member, any object with a byteLength would pass for one.
  declare private readonly nominal: never;

  /** @internal */
  constructor(
    /** @internal */
    readonly array: TypedArray,
    /** @internal Undefined for one run, or none. */
    readonly layout: Layout | undefined,
    /** @internal Its lowest element. */
    readonly start: number,
    /** @internal The element after its highest. */
    readonly end: number,
    /** @internal */
    readonly elementBytes: number,
    elements: number,
  ) {
    this.byteLength = asSize(elements * elementBytes);
  }
}

const STRIDED_NAMES = ['offset', 'blocks', 'blockLength', 'stride'];
const BOX_NAMES = ['shape', 'start', 'size'];
const INDEXED_NAMES = ['offsets', 'lengths'];

/** `blocks` runs of `blockLength` elements, `stride` apart, such as a matrix column. */
export function strided(array: TypedArray, shape: StridedShape, options?: NoOptions): Section {
  checkArguments('strided', array, shape, STRIDED_NAMES, options);
  const { offset = 0, blocks, blockLength, stride } = shape;
  if (!isWhole(offset)) refuseNumber('strided', 'offset', offset);
  if (!isWhole(blocks)) refuseNumber('strided', 'blocks', blocks);
  if (!isWhole(blockLength)) refuseNumber('strided', 'blockLength', blockLength);
  if (!isWhole(stride)) refuseNumber('strided', 'stride', stride);
  if (blocks > 1 && stride < blockLength)
    refuse('strided', `stride ${stride} makes blocks of ${blockLength} overlap`);
  const end = blocks === 0 ? offset : offset + (blocks - 1) * stride + blockLength;
  if (end > array.length)
    refuse('strided', `the blocks end at element ${end}, but the array has ${array.length}`);
  if (blocks === 0 || blockLength === 0) return emptySection(array);
  const bytes = array.BYTES_PER_ELEMENT;
  grid.begin(blockLength * bytes);
  grid.repeat(blocks, stride * bytes);
  return new Section(array, grid.finish(), asSize(offset), asSize(end), bytes, blocks * blockLength);
}

/** The box `size` at `start`, of a row-major array whose dimensions are `shape`, such as a halo face. */
export function subarray(array: TypedArray, box: Box, options?: NoOptions): Section {
  checkArguments('subarray', array, box, BOX_NAMES, options);
  const { shape, start, size } = box;
  checkList('subarray', 'shape', shape);
  checkList('subarray', 'start', start);
  checkList('subarray', 'size', size);
  if (shape.length === 0 || start.length !== shape.length || size.length !== shape.length) refuseRanks(box);
  const bytes = array.BYTES_PER_ELEMENT;
  let first = 0;
  let last = 0;
  let elements = 1;
  let stride = 1;
  grid.begin(bytes);
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    const extent = shape[axis];
    const from = start[axis];
    const count = size[axis];
    if (!(isWhole(extent) && isWhole(from) && isWhole(count) && from + count <= extent))
      refuseAxis(box, axis);
    grid.repeat(count, stride * bytes);
    first += from * stride;
    last += (from + count - 1) * stride;
    elements *= count;
    stride *= extent;
  }
  if (!(stride <= array.length))
    refuse('subarray', `shape ${show(shape)} has ${stride} elements, but the array has ${array.length}`);
  if (elements === 0) return emptySection(array);
  return new Section(array, grid.finish(), asSize(first), asSize(last + 1), bytes, elements);
}

/** Runs of `lengths` elements at `offsets`, in the order given. Both lists are copied. To receive, runs must not overlap. */
export function indexed(array: TypedArray, runs: IndexedRuns, options?: NoOptions): Section {
  checkArguments('indexed', array, runs, INDEXED_NAMES, options);
  checkList('indexed', 'offsets', runs.offsets);
  const offsets = wholeNumbers('offsets', runs.offsets);
  let lengths: Float64Array | undefined;
  if (runs.lengths !== undefined) {
    checkList('indexed', 'lengths', runs.lengths);
    lengths = wholeNumbers('lengths', runs.lengths);
    if (lengths.length !== offsets.length)
      refuse('indexed', `there are ${offsets.length} offsets, but ${lengths.length} lengths`);
  }
  const { length: room, BYTES_PER_ELEMENT: bytes } = array;
  let lowest = room;
  let highest = 0;
  let elements = 0;
  for (let run = 0; run < offsets.length; run++) {
    const length = lengths === undefined ? 1 : lengths[run];
    const end = offsets[run] + length;
    if (end > room) refuse('indexed', `run ${run} ends at element ${end}, but the array has ${room}`);
    if (length === 0) continue;
    lowest = Math.min(lowest, offsets[run]);
    highest = Math.max(highest, end);
    elements += length;
  }
  if (elements === 0) return emptySection(array);
  if (!isWhole(elements * bytes)) refuse('indexed', 'the runs add up to 2^53 bytes or more');
  const layout = listLayout(offsets, lengths, lowest, bytes);
  return new Section(array, layout, asSize(lowest), asSize(highest), bytes, elements);
}

function emptySection(array: TypedArray): Section {
  return new Section(array, undefined, 0, 0, array.BYTES_PER_ELEMENT, 0);
}

/** C trusts a layout, so each number is read once: another thread may be writing to the list. */
function wholeNumbers(name: string, list: ArrayLike<number>): Float64Array {
  const copy = new Float64Array(list.length);
  for (let index = 0; index < copy.length; index++) {
    const value = list[index];
    if (!isWhole(value)) refuseNumber('indexed', `${name}[${index}]`, value);
    copy[index] = value;
  }
  return copy;
}

function isWhole(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}

function checkArguments(
  call: string,
  array: unknown,
  shape: object,
  names: string[],
  options: unknown,
): void {
  if (options !== undefined) checkNoOptions(call, options);
  if (!isTypedArray(array)) refuse(call, `expected a typed array, not ${show(array)}`);
  if (typeof shape !== 'object' || shape === null)
    refuse(call, `expected { ${names.join(', ')} }, not ${show(shape)}`);
  const unknown = unknownOption(shape, names);
  if (unknown !== undefined) throw new HawserError('HAWSER_INVALID_ARGUMENT', `${call}: ${unknown}`);
}

function checkList(call: string, name: string, list: ArrayLike<number>): void {
  if (typeof list !== 'object' || list === null || !isWhole(list.length))
    refuse(call, `${name} must be an array of whole numbers, not ${show(list)}`);
}

function refuseRanks({ shape, start, size }: Box): never {
  const counts = `${shape.length}, ${start.length} and ${size.length}`;
  refuse('subarray', `shape, start and size need a number for each dimension, but have ${counts}`);
}

function refuseAxis(box: Box, axis: number): never {
  for (const name of BOX_NAMES as (keyof Box)[])
    if (!isWhole(box[name][axis])) refuseNumber('subarray', `${name}[${axis}]`, box[name][axis]);
  const end = box.start[axis] + box.size[axis];
  refuse('subarray', `the box ends at ${end} in dimension ${axis}, but shape[${axis}] is ${box.shape[axis]}`);
}

function refuseNumber(call: string, name: string, value: unknown): never {
  refuse(call, `${name} must be a whole number, not ${show(value)}`);
}

function refuse(call: string, problem: string): never {
  throw new HawserError('HAWSER_INVALID_BUFFER', `${call}: ${problem}`);
}

function show(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 8, breakLength: Infinity });
}
