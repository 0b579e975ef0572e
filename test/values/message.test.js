import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { decode, encode } from '../../dist/lib/values/codec.js';
import { fromMessage, toMessage } from '../../dist/lib/values/message.js';
import { MAX_PARTS } from '../../dist/lib/data/convertor.js';
import { elementOf, TYPES } from '../coll/support/model.js';

function carried(value) {
  const { parts: arrays } = toMessage(encode(value));
  assert.ok(arrays.length <= MAX_PARTS);
  return decode(fromMessage(arrays.map((bytes) => new Uint8Array(bytes))));
}

t.test('any value arrives as structuredClone would give it', async (t) => {
  const values = fc.anything({
    withBigInt: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    withSparseArray: true,
  });
  const property = fc.property(values, (value) => assert.deepEqual(carried(value), structuredClone(value)));
  t.doesNotThrow(() => fc.assert(property, { seed: 3, numRuns: 300, examples: [[-0], [NaN], [undefined]] }));
});

for (const length of [0, 3, 20_000]) {
  t.test(`views of ${length} elements keep their class, and each owns its buffer`, async (t) => {
    const views = TYPES.map((Type) =>
      new Type(length + 2).map((_, index) => elementOf(Type, index)).subarray(1, -1),
    );
    views.push(Buffer.alloc(length, 'ab'), new DataView(new Uint8Array(length + 1).fill(9).buffer, 1));
    views.push(new Int32Array(new SharedArrayBuffer(4 * length)).fill(7));
    const copies = carried(views);
    t.doesNotThrow(() => assert.deepEqual(copies, views));
    t.ok(copies.every((view) => view.byteOffset === 0 && view.buffer.byteLength === view.byteLength));
    t.equal(new Set(copies.map((view) => view.buffer)).size, views.length);
  });
}

t.test('a large array is sent from where it lies, and arrives where it was received', async (t) => {
  const field = new Float64Array(10_000);
  const [head, bytes] = encode({ deep: new Map([['field', field]]) });
  t.equal(bytes.buffer, field.buffer);
  t.ok(head.length < 100);
  const received = new Uint8Array(bytes);
  t.equal(decode([head, received]).deep.get('field').buffer, received.buffer);
});

t.test('shared references, cycles and ArrayBuffers survive', async (t) => {
  const [short, long, raw] = [new Int16Array(2), new Int16Array(9_000), Uint8Array.of(1, 2).buffer];
  const value = { short: [short, short], long: [long, long], raw: [raw, raw], after: Uint8Array.of(5) };
  value.self = value;
  const copy = carried(value);
  t.doesNotThrow(() => assert.deepEqual(copy, value));
  for (const name of ['short', 'long', 'raw']) t.equal(copy[name][0], copy[name][1]);
  t.equal(copy.self, copy);
});

t.test('more large arrays than a message has parts are packed, but not the longest', async (t) => {
  for (const count of [MAX_PARTS - 2, MAX_PARTS - 1, 600]) {
    const arrays = Array.from({ length: count }, (_, index) => new Uint16Array(5_000 + index).fill(index));
    const copies = carried(arrays);
    t.doesNotThrow(() => assert.deepEqual(copies, arrays));
    t.ok(copies.every((array) => array.buffer.byteLength === array.byteLength));
    t.ok(toMessage(encode(arrays)).parts.some((part) => part.buffer === arrays.at(-1).buffer));
  }
});

t.test('what cannot be serialised is named', async (t) => {
  const { port1 } = new MessageChannel();
  t.throws(() => encode({ f() {} }), { code: 'HAWSER_INVALID_ARGUMENT', message: /f\(\) \{\}/ });
  t.throws(() => encode(port1), { code: 'HAWSER_INVALID_ARGUMENT' });
  port1.close();
});

t.test('a table may not name the same bytes again and again', async (t) => {
  const parts = Array.from({ length: MAX_PARTS }, () => new Uint8Array(0));
  parts[0] = new Uint8Array(
    Float64Array.of(
      ...Array(5)
        .fill([MAX_PARTS - 1, 0, 1000])
        .flat(),
    ).buffer,
  );
  parts[MAX_PARTS - 1] = new Uint8Array(1000);
  t.throws(() => fromMessage(parts), { code: 'HAWSER_TYPE_MISMATCH' });
});
