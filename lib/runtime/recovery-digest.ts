// V8 writes equal values in several ways: 1 as an integer or a double, text in one byte or two, an array dense or sparse.
// So the digest that catches a program replaying differently is taken from the value, and not from its bytes.
import { types } from 'node:util';
import { serialize } from 'node:v8';
import { crc32c } from '../base/crc.js';
import { collectiveName } from '../comm/coll/signature.js';
import { decode } from '../comm/values/codec.js';
import { fromMessage } from '../comm/values/message.js';
import type { Parts } from '../data/convertor.js';
import { mix } from '../vprotocol/digest.js';

const V8_HEADER = serialize(null).subarray(0, 2);
const float = new Float64Array(1);
const floatWords = new Int32Array(float.buffer);

export function valueDigest(parts: Parts, signature: number): number {
  // A broadcast lists the lengths of its arrays first.
  const [head, ...large] = fromMessage(parts.arrays).slice(
    collectiveName(signature) === 'bcastValue' ? 1 : 0,
  );
  if (head === undefined) return 0;
  // The large arrays are summed where they lie, and the value is read with empty ones in their place.
  const sum = large.reduce((sum, bytes) => mix(sum, bytesDigest(bytes)), 0);
  return digestOf(decode([head, ...large.map(() => new Uint8Array(0))]), sum);
}

function bytesDigest(bytes: Uint8Array): number {
  // Bytes that are themselves a serialised value, as the task pool's are, can vary in the same ways.
  if (bytes[0] === V8_HEADER[0] && bytes[1] === V8_HEADER[1]) return 0;
  return mix(crc32c(0, bytes, 0, bytes.length), bytes.length);
}

function digestOf(value: unknown, seed: number): number {
  let sum = seed;
  const seen = new Set<object>();
  for (const stack = [value]; stack.length > 0;) {
    const next = stack.pop();
    if (typeof next === 'number') {
      float[0] = next;
      sum = Number.isNaN(next) ? mix(sum, 1) : mix(mix(sum + 2, floatWords[0]), floatWords[1]);
    } else if (typeof next !== 'object' || next === null) {
      const text = String(next);
      sum = mix(sum + (typeof next === 'string' ? 3 : 4), text.length);
      for (let at = 0; at < text.length; at++) sum = mix(sum, text.charCodeAt(at));
    } else if (!seen.has(next)) {
      seen.add(next);
      const start = stack.length;
      for (const member of membersOf(next)) stack.push(member);
      sum = mix(sum + 5, stack.length - start);
    }
  }
  return sum;
}

function membersOf(object: object): Iterable<unknown> {
  if (Array.isArray(object)) return Object.values(object);
  if (Object.getPrototypeOf(object) === Object.prototype)
    return [Object.keys(object).join(), ...Object.values(object)];
  if (ArrayBuffer.isView(object)) return [bytesDigest(new Uint8Array(object.buffer))];
  if (types.isAnyArrayBuffer(object)) return [bytesDigest(new Uint8Array(object))];
  if (types.isMap(object) || types.isSet(object)) return object;
  if (types.isDate(object)) return [object.getTime()];
  // An error's stack is left out, since a replay reaches the same line by another road.
  return [String(object)];
}
