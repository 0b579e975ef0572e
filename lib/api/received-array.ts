// Makes a typed array of the memory that a receive allocated for its message.
import { viewOf } from '../comm/array-type.js';
import { throwIfFailed } from '../comm/call-sites.js';
import { NO_RANK, refuse } from '../comm/checks.js';
import type { Member } from '../comm/member.js';
import type { ArrayType, TypedArray } from '../data/typed-array.js';
import { ANY_TAG } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import type { ReceivedArray } from './status.js';

/** @param request Done, or undefined for NO_RANK. */
export function receivedArray<T extends TypedArray>(
  member: Member,
  type: ArrayType<T>,
  request: Request | undefined,
): ReceivedArray<T> {
  if (request === undefined)
    return { array: viewOf(type, new ArrayBuffer(0)), source: NO_RANK, tag: ANY_TAG };
  throwIfFailed(request);
  const { data, peer, tag, length } = request;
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
