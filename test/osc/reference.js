// What updates should do to a window, worked out with plain loops.
import assert from 'node:assert/strict';
import { combine, isBig, opsFor } from '../coll/support/model.js';
import { bytesOf } from '../support/pattern.js';

export { elementOf, TYPES } from '../coll/support/model.js';

const ODD_FLOATS = [0, -0, NaN, Infinity, -Infinity, 1, 2 ** -24, 2 ** -149, 2 ** -1074, 65504, 2 ** 127];

export const updatesFor = (Type) => [...opsFor(Type), 'replace'];

/** Applies `op` to the elements of `part` from `offset`. */
export function update(part, data, offset, op) {
  part.set(op === 'replace' ? data : combine(op, part.subarray(offset, offset + data.length), data), offset);
}

/** Values from the whole range of the type, among zeros and the extremes. */
export function someValues(random, Type, length) {
  const word = () => random.below(2 ** 32);
  const bits = 8 * Type.BYTES_PER_ELEMENT;
  let make = () => random.pick([0, 1, -1, 2 ** (bits - 1), word() % 2 ** bits, word() % 2 ** bits]);
  if (isBig(Type)) make = () => random.pick([0n, -1n, 1n << 63n, BigInt(word()) * BigInt(word()) + 1n]);
  else if (Type.name.startsWith('Float'))
    make = () => (random.chance(0.2) ? random.pick(ODD_FLOATS) : 200 * random.fraction() - 100);
  // A prime period keeps long arrays quick to make, and still shows a piece in the wrong place.
  const period = Type.from({ length: Math.min(length, 251) }, make);
  const values = new Type(length);
  for (let at = 0; at < length; at += period.length) values.set(period.subarray(0, length - at), at);
  return values;
}

/** Tells 0 from -0, and takes any NaN for any other. */
export function assertElements(actual, expected, label) {
  assert.equal(actual.length, expected.length, `${label}: the length`);
  if (actual.length === 0 || Buffer.compare(bytesOf(actual), bytesOf(expected)) === 0) return;
  const at = actual.findIndex((element, index) => !Object.is(element, expected[index]));
  if (at >= 0)
    assert.fail(`${label}: element ${at} of ${actual.length} is ${actual[at]}, not ${expected[at]}`);
}
