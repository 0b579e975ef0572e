import t from 'tap';
import { elementTypeOf } from '../../dist/lib/coll/element.js';
import { native } from '../../dist/lib/coll/ops/native.js';
import { reductionFor } from '../../dist/lib/coll/ops/reduction.js';
import { bytesOf, combine, opsFor, randomOf, TYPES } from './support/model.js';

const caller = { name: 'test', stack: { rank: 0 } };
const SPECIAL_FLOATS = [0, -0, NaN, Infinity, -Infinity, 1, -1];

/** Random bits, so that integers overflow and NaNs have payloads. */
function operand(Type, length, random) {
  const array = new Type(length + 1).subarray(1);
  bytesOf(array).forEach((_, index, bytes) => (bytes[index] = [0, 255, random(256)][Math.min(random(6), 2)]));
  if (Type.name.startsWith('Float')) {
    for (let index = 0; index < length; index += 2)
      array[index] = SPECIAL_FLOATS[random(SPECIAL_FLOATS.length)];
  }
  return array;
}

for (const Type of TYPES) {
  t.test(`built-in reductions on ${Type.name} have JavaScript's arithmetic, and one NaN`, async (t) => {
    const random = randomOf(12345);
    for (const op of opsFor(Type)) {
      const reduction = reductionFor(caller, elementTypeOf(caller, 'data', new Type(1)), op);
      const right = [0, 1, 15, 16, 17, 1001].every((length) =>
        ['apart', 'left', 'right'].every((place) => {
          const arrays = {
            left: operand(Type, length, random),
            right: operand(Type, length, random),
            apart: new Type(length),
          };
          const expected = combine(op, arrays.left, arrays.right);
          expected.forEach((element, index) => Number.isNaN(element) && expected.set(Type.of(NaN), index));
          reduction.combine(arrays[place], arrays.left, arrays.right);
          return bytesOf(arrays[place]).equals(bytesOf(expected));
        }),
      );
      t.ok(right, op);
    }
  });
}

t.test('the native call refuses arrays that do not agree', async (t) => {
  const [two, three] = [new Int32Array(2), new Int32Array(3)];
  t.notOk(native.combine(0, three, three, two));
  t.notOk(native.combine(0, two, two, new Int8Array(2)));
  t.notOk(native.combine(99, two, two, two));
  t.throws(() => native.combine(0, two, two, [1, 2]), /typed array/);
});
