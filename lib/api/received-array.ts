// Makes a typed array of the memory that a receive allocated for its message.
import { NO_RANK, refuse, show } from '../comm/checks.js';
import type { Member } from '../comm/member.js';
import type { Stack } from '../comm/stack.js';
import { type ArrayType, isTypedArray, type TypedArray } from '../data/typed-array.js';
import { ANY_TAG } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import type { ReceivedArray } from './status.js';

const checkedTypes: WeakSet<object> = new WeakSet();

function viewOf<T>(type: ArrayType<T>, buffer: ArrayBufferLike): T {
  // Buffer's constructor is deprecated, and prints a warning.
  if ((type as unknown) === Buffer) return Buffer.from(buffer) as T;
  return new (type as unknown as new (buffer: ArrayBufferLike) => T)(buffer);
}

/** Done before the receive is posted, so that a bad type costs no message. */
export function checkArrayType(stack: Stack, type: ArrayType<TypedArray>): void {
  if (checkedTypes.has(type)) return;
  if (typeof type !== 'function' || type.prototype?.BYTES_PER_ELEMENT === undefined) {
    const problem = `type must be a class of typed array, such as Float64Array or Buffer, not ${show(type)}`;
    refuse(stack, 'HAWSER_INVALID_ARGUMENT', problem);
  }
  const buffer = new ArrayBuffer(0);
  const view = viewOf(type, buffer);
  if (!isTypedArray(view) || view.buffer !== buffer)
    refuse(
      stack,
      'HAWSER_INVALID_ARGUMENT',
      `new ${type.name}(buffer) must give a typed array on that buffer`,
    );
  checkedTypes.add(type);
}

/** @param request Done, or undefined for NO_RANK. */
export function receivedArray<T extends TypedArray>(
  member: Member,
  type: ArrayType<T>,
  request: Request | undefined,
): ReceivedArray<T> {
  if (request === undefined)
    return { array: viewOf(type, new ArrayBuffer(0)), source: NO_RANK, tag: ANY_TAG };
  const { error, data, peer, tag, length } = request;
  if (error !== undefined) throw error;
  const elementBytes: number = type.prototype.BYTES_PER_ELEMENT;
  if (length % elementBytes !== 0) {
    refuse(
      member.stack,
      'HAWSER_TYPE_MISMATCH',
      `the message from rank ${peer} with tag ${tag} has ${length} bytes, ` +
        `which is no whole number of ${type.name}'s ${elementBytes}-byte elements`,
    );
  }
  return { array: viewOf(type, data!.buffer ?? data!.bytes.buffer), source: member.localRank(peer), tag };
}
