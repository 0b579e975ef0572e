import t from 'tap';
import { ELEMENT_TYPES } from '../../dist/lib/coll/element.js';
import { native } from '../../dist/lib/coll/ops/native.js';
import { namedReduction } from '../../dist/lib/coll/ops/reduction.js';
import { convertorOf } from '../../dist/lib/data/convertor.js';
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
      const reduction = namedReduction(caller, ELEMENT_TYPES.get(Type.name), op);
      const right = [0, 1, 15, 16, 17, 1001].every((length) =>
        ['apart', 'left', 'right'].every((place) => {
          const arrays = {
            left: operand(Type, length, random),
            right: operand(Type, length, random),
            apart: new Type(length),
          };
          const expected = combine(op, arrays.left, arrays.right);
          expected.forEach((element, index) => Number.isNaN(element) && expected.set(Type.of(NaN), index));
          const slots = [arrays[place], arrays.left, arrays.right].map(convertorOf);
          reduction.combine(slots, ...slots.map(({ length }, slot) => ({ slot, offset: 0, length })));
          return bytesOf(arrays[place]).equals(bytesOf(expected));
        }),
      );
      t.ok(right, op);
    }
  });
}

t.test('the native call refuses an operator that a type lacks', async (t) => {
  t.throws(
    () => native.combine(ELEMENT_TYPES.get('Float64Array').number, 4, 0, 0, 0, 0),
    /no such reduction/,
  );
  t.throws(() => native.combine(0, 99, 0, 0, 0, 0), /no such reduction/);
});
