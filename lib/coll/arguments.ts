import { unknownOption } from '../base/options.js';
import { checkData, checkWritable, refuse, show } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import { type Convertor, type Data, isData } from '../data/convertor.js';
import { isTypedArray } from '../data/typed-array.js';

/** The call whose arguments are being checked. */
export interface Caller {
  readonly name: string;
  readonly stack: Stack;
}

export function refuseArgument({ name, stack }: Caller, problem: string): never {
  return refuse(stack, 'HAWSER_INVALID_ARGUMENT', `${name}: ${problem}`);
}

/** Refuses an object that names anything but `known`. The caller refuses what is no object at all. */
export function checkNames(caller: Caller, options: unknown, known: readonly string[]): void {
  const named = typeof options === 'object' && options !== null && !(Symbol.iterator in options);
  const problem = named && unknownOption(options, known);
  if (problem) refuseArgument(caller, problem);
}

export function refuseBuffer({ name, stack }: Caller, problem: string): never {
  return refuse(stack, 'HAWSER_INVALID_BUFFER', `${name}: ${problem}`);
}

/** Any kind of Data. */
export function bindData(stack: Stack, role: string, data: unknown): Convertor {
  const known = stack.convertors.find(data);
  if (known !== undefined && known.intact()) return known;
  checkData(stack, data as Data, role);
  return stack.convertors.add(data as Data);
}

/** A typed array, or a section of one. */
export function bindElements(stack: Stack, name: string, role: string, data: unknown): Convertor {
  const known = stack.convertors.find(data);
  if (known !== undefined && known.typeName !== undefined && known.intact()) return known;
  const convertor = isData(data) ? bindData(stack, role, data) : undefined;
  if (convertor?.typeName !== undefined) return convertor;
  return refuseBuffer({ name, stack }, `${role} must be a typed array, not ${show(data)}`);
}

/** A typed array, as a reduction needs. */
export function bindArray(stack: Stack, name: string, role: string, data: unknown): Convertor {
  if (!isTypedArray(data)) refuseBuffer({ name, stack }, `${role} must be a typed array, not ${show(data)}`);
  return bindData(stack, role, data);
}

/** Checks that a buffer has the element type of the call's other one and, if `bytes` is not negative, that length. */
export function checkAlike(
  stack: Stack,
  name: string,
  role: string,
  data: Convertor,
  other: Convertor,
  bytes: number,
): void {
  if (data.typeName !== other.typeName || (bytes >= 0 && data.length !== bytes))
    refuseUnlike({ name, stack }, role, data, other, bytes);
}

function refuseUnlike(caller: Caller, role: string, data: Convertor, other: Convertor, bytes: number): never {
  const { typeName, length, elementBytes } = data;
  if (typeName !== other.typeName)
    refuseBuffer(caller, `${role} must be a ${other.typeName}, not a ${typeName}`);
  refuseBuffer(caller, `${role} must have ${bytes / elementBytes} elements, not ${length / elementBytes}`);
}

/** Gives `target`, unless it is a section whose runs overlap. */
export function writable(stack: Stack, role: string, target: Convertor): Convertor {
  if (target.scatter !== undefined) checkWritable(stack, target, role);
  return target;
}
