import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { IdTable } from '../../dist/lib/base/id-table.js';

const item = (id) => ({ id, nextInBucket: undefined });

t.test('it holds what a Map would', async (t) => {
  const first = fc.constantFrom(0, -(2 ** 31), 2 ** 31 - 20, 2 ** 32 - 20);
  const stride = fc.constantFrom(1, 1024, 2 ** 32);
  const toggles = fc.array(fc.nat(60), { maxLength: 300, size: 'max' });
  const property = fc.property(first, stride, toggles, (first, stride, toggles) => {
    const [table, model] = [new IdTable(), new Map()];
    for (const id of toggles.map((step) => first + step * stride)) {
      assert.equal(table.get(id), model.get(id));
      table.remove(item(id));
      if (model.has(id)) table.remove(model.get(id));
      if (!model.delete(id)) table.add(model.set(id, item(id)).get(id));
      assert.equal(table.size, model.size);
    }
    assert.deepEqual(
      table.toArray().map(({ id }) => id),
      [...model.keys()].sort((a, b) => a - b),
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});

t.test('it works on after a great many have come and gone', async (t) => {
  const table = new IdTable();
  const items = Array.from({ length: 5000 }, (_, id) => item(id));
  for (let round = 0; round < 2; round++) {
    for (const each of items) table.add(each);
    t.ok(items.every((each) => table.get(each.id) === each));
    for (const each of items) table.remove(each);
    t.same([table.size, table.toArray(), table.get(7)], [0, [], undefined]);
  }
});
