import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { alloc, isAllocated } from '../../dist/lib/base/alloc.js';
import { HawserError } from '../../dist/lib/base/errors.js';
import { indexed, strided, subarray } from '../../dist/lib/data/section.js';
import { decodeState, encodeState } from '../../dist/lib/values/state-list.js';
import { Classes } from '../../dist/lib/values/traits.js';
import { assertSameGraph, chain, Point, values } from './graphs.js';

const stored = (arrays) => arrays.map((bytes) => new Uint8Array(bytes));

function restored(state, listed = [], warn = assert.fail) {
  const classes = new Classes(listed);
  return decodeState(stored(encodeState(state, { classes, warn })), classes);
}

t.test('any graph comes back as it was', async (t) => {
  const property = fc.property(values, (value) => assertSameGraph(restored(value, [Point]), value));
  t.doesNotThrow(() => fc.assert(property, { seed: 13, numRuns: 200, examples: [[chain(10_000)]] }));
});

for (const bytes of [64, 65_536]) {
  const buffers = {
    plain: new ArrayBuffer(bytes),
    shared: new SharedArrayBuffer(bytes),
    allocated: alloc(Uint8Array, bytes).buffer,
    WebAssembly: new WebAssembly.Memory({ initial: 1 }).buffer,
  };
  for (const [name, buffer] of Object.entries(buffers)) {
    t.test(`views of ${bytes} bytes of ${name} memory overlap as they did`, async (t) => {
      const all = new Uint8Array(buffer, 0, bytes).fill(3);
      const views = [
        new Float64Array(buffer, 8, 2),
        new DataView(buffer, 9, 3),
        Buffer.from(buffer, 5, 20),
        all,
      ];
      for (const state of [views, [...views, buffer], views.slice(0, 2)]) {
        const copy = restored(state);
        t.doesNotThrow(() => assert.deepEqual(copy, state));
        t.equal(new Set(copy.map((part) => part.buffer ?? part)).size, 1);
        t.same(
          copy.map((part) => part.byteOffset),
          state.map((part) => part.byteOffset),
        );
        const [{ buffer: back }] = copy;
        t.same(
          [back.constructor.name, back.byteLength, isAllocated(back)],
          [buffer.constructor.name, buffer.byteLength, name === 'allocated'],
        );
      }
    });
  }
}

t.test('bytes that no view covers are not saved', async (t) => {
  const pool = Buffer.from('mine, a secret, mine too');
  const state = [pool.subarray(0, 4), pool.subarray(16), new Float64Array(1e6).subarray(10, 12)];
  const saved = Buffer.concat(encodeState(state));
  t.notOk(saved.includes('secret'));
  t.ok(saved.length < 200);
  t.same(restored(state), state);
});

t.test('a large array is saved from where it lies, once, and restored where it was read', async (t) => {
  const grid = new Float64Array(40_000);
  const arrays = encodeState({ grid, top: grid.subarray(0, 20_000), bottom: grid.subarray(20_000) });
  t.equal(arrays.length, 3);
  t.ok(arrays[2].buffer === grid.buffer);
  const read = stored(arrays);
  t.ok(decodeState(read).bottom.buffer === read[2].buffer);
});

t.test('a view of a resizable buffer follows its length only if it did', async (t) => {
  for (const Type of [ArrayBuffer, SharedArrayBuffer]) {
    const buffer = new Type(16, { maxByteLength: 64 });
    const copy = restored([new Int32Array(buffer, 4), new Int32Array(buffer, 4, 3), new DataView(buffer)]);
    copy[0].buffer[Type === ArrayBuffer ? 'resize' : 'grow'](64);
    t.same(
      copy.map(({ byteLength }) => byteLength),
      [60, 12, 64],
    );
  }
});

t.test('errors, frozen objects and hidden or added properties come back', async (t) => {
  const pattern = /a/g;
  pattern.test('banana');
  const state = {
    errors: [new HawserError('HAWSER_TIMEOUT', 'late'), new AggregateError([new URIError('one')], 'all')],
    renamed: Object.assign(new TypeError('odd'), { name: 'Odd', code: 7 }),
    frozen: Object.freeze([Object.freeze({ a: 1 }), Object.seal({ b: 2 })]),
    hidden: Object.defineProperty({}, 'id', { value: [5] }),
    added: [new Map(), new Float32Array(2), new Float32Array(100)].map((part) =>
      Object.assign(part, { unit: 'm' }),
    ),
    pattern,
  };
  const copy = restored(state);
  t.doesNotThrow(() => assertSameGraph(copy, state));
  t.same([Object.isFrozen(copy.frozen[0]), Object.isFrozen(copy.frozen[1])], [true, false]);
});

t.test('a section keeps its array, and names the same elements', async (t) => {
  const grid = new Float32Array(new ArrayBuffer(512), 32, 120);
  const sections = [
    strided(grid, { offset: 2, blocks: 3, blockLength: 2, stride: 7 }),
    strided(grid, { offset: 5, blocks: 1, blockLength: 9, stride: 9 }),
    strided(grid, { blocks: 0, blockLength: 1, stride: 1 }),
    subarray(grid, { shape: [4, 5, 6], start: [1, 2, 3], size: [2, 3, 2] }),
    indexed(grid, { offsets: [40, 7, 90] }),
    indexed(grid, { offsets: [40, 7, 10, 41], lengths: [5, 3, 1, 2] }),
  ];
  const [copies, again, array] = restored([sections, sections[3], grid]);
  t.strictSame(copies, sections);
  t.ok(again === copies[3] && copies.every((copy) => copy.array === array));
  structuredClone(grid.buffer, { transfer: [grid.buffer] });
  t.throws(() => restored(sections), /state\[0\] is a section of a transferred buffer/);
});

t.test('named classes come back, and what cannot is told', async (t) => {
  class Tally extends Map {}
  class Vault {
    #coins = 0;
    count = () => this.#coins;
  }
  t.type(restored([new Tally([[1, 2]])], [Tally])[0], Tally);
  t.throws(() => new Classes([class Safe extends Vault {}]), /Safe has #private members/);
  t.throws(() => new Classes([Tally, class Tally {}]), /two of the classes are named 'Tally'/);
  t.throws(() => decodeState(encodeState(new Tally(), { classes: new Classes([Tally]) })), /holds a Tally/);
  for (const [part, loss] of [
    [new Point(), /^state\.part is a Point, .*classes: \[Point\]/],
    [
      {
        get x() {
          return 1;
        },
      },
      /^state\.part has a getter/,
    ],
    [{ [Symbol('s')]: 1 }, /^state\.part has the key Symbol\(s\)/],
    [Object.assign(new Error('x'), { retry() {}, cache: new WeakMap() }), /retry is the function/],
  ]) {
    const losses = [];
    const { first, again } = restored(
      { part, ...((list) => ({ first: list, again: list }))([]) },
      [],
      (text) => losses.push(text),
    );
    t.match(losses, [loss]);
    t.equal(first, again);
  }
  t.throws(() => encodeState({ lazy: new Proxy({}, {}) }), /state\.lazy is a Proxy/);
});
