// What each rank passes to writeArray or readArray, and whether the ranks agree.
import { isAbsolute, resolve } from 'node:path';
import { HawserError } from '../base/errors.js';
import {
  bindData,
  type Caller,
  checkNames,
  refuseArgument,
  refuseBuffer,
  writable,
} from '../coll/arguments.js';
import type { Procedure } from '../coll/runner.js';
import { checkInJob, show } from '../comm/checks.js';
import { type Convertor, NO_DATA } from '../data/convertor.js';
import type { Box } from '../data/section.js';
import { problemOf } from './errors.js';
import { Ended, type FileCall, type Verdict } from './file-call.js';
import { isPath } from './info.js';
import { bytesOf, MAX_DIMENSIONS } from './npy.js';
import { productOf, type Region, regionOf } from './regions.js';

export interface Claim extends Box {
  /** Absolute. */
  readonly path: string;
  readonly type: string;
}

/** What the ranks have agreed on. Each region has a last dimension for an element's bytes. */
export interface Survey extends Pick<Claim, 'path' | 'type' | 'shape'> {
  readonly whole: Region;
  /** By rank. */
  readonly boxes: readonly Region[];
  /** For each mark, whether all ranks gave the same. */
  readonly alike: readonly boolean[];
}

const BOX_NAMES = ['shape', 'start', 'size'] as const;

export function showList(numbers: readonly number[]): string {
  return `[${numbers.join(', ')}]`;
}

/** A mistake is not thrown, since the other ranks must hear of it. */
export function claimOf(
  caller: Caller,
  role: 'data' | 'into',
  path: unknown,
  array: unknown,
  given: unknown,
): { claim: Verdict<Claim>; data: Convertor } {
  checkInJob(caller.stack, caller.name, 'file');
  try {
    if (!isPath(path)) refuseArgument(caller, `path must name a file, not ${show(path)}`);
    const data = bindData(caller.stack, role, array);
    if (role === 'into') writable(caller.stack, role, data);
    const box = checkBox(caller, given, data.elementBytes);
    const [held, needed] = [data.length / data.elementBytes, productOf(box.size)];
    if (held !== needed)
      refuseBuffer(
        caller,
        `${role} has ${held} elements, but a box of size ${showList(box.size)} has ${needed}`,
      );
    const type = data.typeName?.replace('Clamped', '') ?? 'Uint8Array';
    // Left as it is, since ".." after a symbolic link does not undo it.
    const absolute = isAbsolute(path) ? path : `${process.cwd()}/${path}`;
    return { claim: { value: { path: absolute, type, ...box } }, data };
  } catch (thrown) {
    return { claim: { problem: problemOf(thrown) }, data: NO_DATA };
  }
}

function checkBox(caller: Caller, box: unknown, elementBytes: number): Box {
  if (typeof box !== 'object' || box === null || Symbol.iterator in box)
    refuseArgument(caller, `box must be { shape, start, size }, not ${show(box)}`);
  checkNames(caller, box, BOX_NAMES);
  const [shape, start, size] = BOX_NAMES.map((name) => {
    const list = (box as Box)[name];
    const numbers = Array.isArray(list) || ArrayBuffer.isView(list) ? Array.from<number>(list) : [NaN];
    if (numbers.every((number) => Number.isSafeInteger(number) && number >= 0)) return numbers;
    return refuseArgument(caller, `box.${name} must be an array of whole numbers, not ${show(list)}`);
  });
  const text = (): string => `shape ${showList(shape)}, start ${showList(start)} and size ${showList(size)}`;
  if (start.length !== shape.length || size.length !== shape.length)
    refuseArgument(caller, `${text()} must each have a number for each dimension`);
  if (shape.length > MAX_DIMENSIONS)
    refuseArgument(caller, `the shape has ${shape.length} dimensions, and NumPy takes ${MAX_DIMENSIONS}`);
  if (!Number.isSafeInteger(2 * productOf(shape) * elementBytes))
    refuseArgument(caller, `an array of shape ${showList(shape)} has 2^52 bytes or more`);
  const outside = shape.findIndex((extent, axis) => start[axis] + size[axis] > extent);
  if (outside >= 0)
    refuseArgument(caller, `the box of ${text()} reaches outside the array in dimension ${outside}`);
  return { shape, start, size };
}

/** Ends the call on every rank if one's arguments are wrong, or they name different arrays. */
export function* survey(
  call: FileCall,
  { problem, value: claim }: Verdict<Claim>,
  ownMarks: readonly string[] = [],
): Procedure<Survey> {
  const own = claim && { ...claim, path: resolve(claim.path), marks: ownMarks };
  const claims = yield* call.share({ problem, value: own });
  const subjects = claims.map(({ path, type, shape }) => `${path}, a ${type} of shape ${showList(shape)}`);
  const other = subjects.findIndex((subject) => subject !== subjects[0]);
  if (other >= 0)
    throw mismatch(call, `rank 0 names ${subjects[0]}, but rank ${other} names ${subjects[other]}`);
  const { path, type, shape } = claim!;
  const bytes = bytesOf(type);
  const boxes = claims.map(({ start, size }) => ({ start: [...start, 0], size: [...size, bytes] }));
  const alike = ownMarks.map((mark, index) => claims.every(({ marks }) => marks[index] === mark));
  return { path, type, shape, whole: regionOf([...shape, bytes]), boxes, alike };
}

/** For what every rank finds alike. */
export function mismatch({ name, group }: FileCall, problem: string): Ended {
  return new Ended(new HawserError('HAWSER_COLLECTIVE_MISMATCH', `${name} on ${group.label}: ${problem}`));
}
