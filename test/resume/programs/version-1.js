// Saves the state of fixtures/version-1, which has every kind of item, or checks it if it was resumed.
// Users have generations like this one, so neither the fixture nor `stateOf` may ever change.
import assert from 'node:assert/strict';
import { alloc, checkpointJob, HawserError, indexed, init, restore, strided, subarray } from 'hawser';

class Body {
  mass = 2.5;
}

const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const withStack = (error) => Object.assign(error, { stack: `stack of ${error.message}` });

function stateOf(rank) {
  const field = Float64Array.from(range(24, (at) => rank + at / 4));
  const sparse = new ArrayBuffer(1000);
  const resizable = new ArrayBuffer(4, { maxByteLength: 16 });
  const ring = { name: 'ring' };
  ring.next = ring;
  const views = [
    Int8Array,
    Uint8Array,
    Uint8ClampedArray,
    Int16Array,
    Uint16Array,
    Int32Array,
    Uint32Array,
    Float32Array,
  ];
  return {
    rank,
    primitives: [undefined, null, false, true, 0, 191, 192, -1, 2 ** 31, -0, NaN, 0.1, -(2n ** 70n), 2n],
    texts: ['', 'café', '热', '\ud800', 'long '.repeat(40)],
    numbers: [
      [1, -2, 300],
      [0.5, 1],
    ],
    shapes: range(3, (id) => ({ id, at: [id, 'x'] })),
    dictionary: Object.fromEntries(range(65, (key) => [`k${key}`, key])),
    holes: Object.assign(new Array(5), { 1: 'one', named: true }),
    deep: range(40, (level) => level).reduce((inner, level) => [{ inner }, new Map([[level, 'x']])], 'core'),
    ring,
    builtIn: [
      new Map([[ring, 1]]),
      new Set(['a', 2]),
      new Date(1e12),
      /a+/giu,
      Object(1),
      Object('b'),
      Object(3n),
    ],
    errors: [
      ...[Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].map(
        (Kind) => new Kind('bad'),
      ),
      new Error('outer', { cause: 'inner' }),
      new AggregateError([1], 'many'),
      new HawserError('HAWSER_TIMEOUT', 'late'),
    ].map(withStack),
    traits: [new Body(), Object.freeze({ fixed: 1 }), Object.assign(Object.create(null), { bare: 1 })],
    views: [...views.map((View) => View.of(1, 2, 100)), BigInt64Array.of(-1n), BigUint64Array.of(1n)],
    bytes: [Buffer.alloc(3, 'abc'), new DataView(Uint8Array.of(1, 2).buffer), Uint8Array.of(3, 4).buffer],
    field,
    row: field.subarray(6, 12),
    islands: [new Uint8Array(sparse, 10, 2).fill(1), new Uint8Array(sparse, 900, 3).fill(2)],
    tracking: new Uint8Array(resizable).fill(5),
    shared: new Int32Array(new SharedArrayBuffer(8)).fill(6),
    allocated: alloc(Int32Array, 2).fill(7),
    sections: [
      strided(field, { offset: 1, blocks: 4, blockLength: 2, stride: 6 }),
      subarray(field, { shape: [2, 3, 4], start: [0, 1, 1], size: [2, 2, 2] }),
      indexed(field, { offsets: [20, 3], lengths: [1, 4] }),
    ],
  };
}

const world = await init();
const expected = stateOf(world.rank);
const state = await restore({ classes: [Body] });
if (state === undefined) await checkpointJob(expected);
else {
  assert.deepEqual(state, expected);
  assert.deepEqual(
    state.errors.map(({ stack }) => stack),
    expected.errors.map(({ stack }) => stack),
  );
  assert.equal([...state.builtIn[0].keys()][0], state.ring.next);
  assert.ok(Object.isFrozen(state.traits[1]));
  assert.ok(state.shared.buffer instanceof SharedArrayBuffer);
  assert.equal(state.islands[1].byteOffset, 900);
  state.tracking.buffer.resize(16);
  assert.equal(state.tracking.length, 16);
  state.row[1] = -1;
  const column = new Float64Array(8);
  world.sendSync(state.sections[0], world.rank);
  world.recvSync(column, world.rank);
  assert.deepEqual([state.field[7], column[2], column[7]], [-1, -1, world.rank + 5]);
  console.log('as saved');
}
