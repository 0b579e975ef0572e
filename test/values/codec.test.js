import assert from 'node:assert/strict';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import t from 'tap';
import { decode, decodeCopy, encode, giveBack, Serialised } from '../../dist/lib/values/codec.js';
import { run } from '../support/run.js';
import { assertSameGraph, chain, values } from './graphs.js';

const carried = (value) => decodeCopy(encode(value));
const assertCloned = (value) => assertSameGraph(carried(value), structuredClone(value));
const range = (length, make) => Array.from({ length }, (_, index) => make(index));

t.test('any graph arrives as structuredClone would give it', async (t) => {
  t.doesNotThrow(() => fc.assert(fc.property(values, assertCloned), { seed: 11, numRuns: 400 }));
});

t.test('a copy has the bytes of its original, whatever was written between them', async (t) => {
  const property = fc.property(values, values, (value, other) => {
    const first = encode(value);
    encode(other);
    assert.deepEqual(encode(structuredClone(value)), first);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 12, numRuns: 150 }));
});

t.test('values at the edges of the format', async (t) => {
  const edges = {
    'many shapes': range(2000, (index) => ({ [`key${index % 700}`]: index, shared: 1 })),
    'one shape, many times': range(500, (index) =>
      JSON.parse(`{"__proto__":${index},"a\\"\\u2028":[],"2":0.5}`),
    ),
    'many keys': Object.fromEntries(range(300, (index) => [`key${index}`, index])),
    'a vast sparse array': Object.assign([], { 5: 1, [2 ** 32 - 2]: 2 }),
    'a name for a hole': Object.assign(new Array(2), { 0: 1, name: 2 }),
    'a long array with a name': Object.assign(Array(500).fill(0.5), { unit: ' more items ]' }),
    'a long array with a hole': Object.assign(Array(500).fill(1), { length: 501 }),
    'long text': ['é'.repeat(100_000), `${'x'.repeat(100_000)}\ud800`],
    'another realm': runInNewContext(
      '({ list: [1, {}], map: new Map([[1, new Date(5)]]), e: new TypeError("x") })',
    ),
    'a getter that sends a value': {
      before: [1],
      get inner() {
        return carried({ before: 'x' });
      },
      after: 2,
    },
  };
  for (const [name, value] of Object.entries(edges)) t.doesNotThrow(() => assertCloned(value), name);
  t.match(carried(new ArrayBuffer(3, { maxByteLength: 9 })), { byteLength: 3, maxByteLength: 9 });
});

t.test('a long chain of causes may lead back to its error', async (t) => {
  const first = new Error('first', { cause: 0 });
  first.cause = range(100, String).reduce((cause, message) => new TypeError(message, { cause }), first);
  t.doesNotThrow(() => assertSameGraph(carried(first), first));
});

t.test('a deep value is carried even where the stack is nearly full', async (t) => {
  const value = chain(30_000);
  carried(chain(100));
  let copy;
  const descend = () => {
    let above;
    try {
      above = descend();
    } catch {
      return 0;
    }
    if (above === 1000) copy = carried(value);
    return above + 1;
  };
  descend();
  t.doesNotThrow(() => assertSameGraph(copy, value));
});

t.test('a value nested past the limit is refused where it is written', async (t) => {
  const nested = (levels) =>
    Array(levels)
      .fill()
      .reduce((inner) => ({ inner }), 0);
  const endless = () => ({
    get inner() {
      return endless();
    },
  });
  t.ok(carried(nested(65_536)));
  for (const value of [nested(65_537), endless()])
    t.throws(() => encode(value), { code: 'HAWSER_INVALID_ARGUMENT', message: /more than 65536 levels/ });
});

t.test('a shape that is used often is carried as a rare one is', async (t) => {
  const often = (value) => range(300, () => structuredClone(value));
  const odd = JSON.parse('{"__proto__":[1],"\\"]);//\\u2028\\ud800":{"toString":2},"3":null}');
  const examples = [[odd], [chain(100)]];
  const property = fc.property(values, (value) => {
    for (const copy of often(value)) carried(copy);
    assertCloned(value);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 14, numRuns: 15, examples }));
  const trees = fc.jsonValue({ depthSize: 'large' }).map(often);
  t.doesNotThrow(() => fc.assert(fc.property(trees, assertCloned), { seed: 15, numRuns: 30 }));
});

t.test('values are carried where code may not be made from strings', async (t) => {
  const source = `import { decode, encode } from './dist/lib/values/codec.js';
    console.log(decode(encode(Array.from({ length: 1000 }, (_, id) => ({ id })))).at(-1).id);`;
  const flags = ['--disallow-code-generation-from-strings', '--input-type=module', '-e', source];
  t.match(await run(process.execPath, flags), { stdout: '999\n' });
});

t.test('arrays of numbers keep their unboxed form, at both ends', async (t) => {
  const source = `import { decode, encode } from './dist/lib/values/codec.js';
    const make = () => [[1, 2], [0.5, 2], [1, 'a'], new Array(2).fill(0.5)];
    for (let round = 0; round < 20000; round++) decode(encode(make()));
    const sent = make();
    for (const [whole, real] of [decode(encode(sent)), sent]) console.log(%HasSmiElements(whole), %HasDoubleElements(real));`;
  const { stdout } = await run(process.execPath, [
    '--allow-natives-syntax',
    '--input-type=module',
    '-e',
    source,
  ]);
  t.equal(stdout, 'true true\n'.repeat(2));
});

t.test('what structuredClone refuses is refused, with its place', async (t) => {
  const gone = new Float64Array(4);
  structuredClone(gone.buffer, { transfer: [gone.buffer] });
  const refused = [Symbol('s'), Object(Symbol()), () => {}, new WeakMap(), new WeakRef(t), Promise.resolve()];
  refused.push(new Map().keys(), (function* () {})(), new Intl.Collator(), gone, gone.buffer);
  refused.push(
    new WebAssembly.Memory({ initial: 1 }),
    new WebAssembly.Module(Buffer.from('\0asm\x01\0\0\0')),
  );
  refused.push(new SharedArrayBuffer(1));
  for (const part of refused) {
    t.throws(() => encode({ list: [0, part] }), {
      code: 'HAWSER_INVALID_ARGUMENT',
      message: /value\.list\[1\] is /,
    });
  }
  t.same(carried({ list: [0, 1] }), { list: [0, 1] });
});

t.test(
  'a head gets no memory that its bytes do not account for, and reads nothing outside itself',
  async (t) => {
    const [[, ARRAY], [, SPARSE]] = [encode([{}])[0].slice(), encode(new Array(1))[0].slice()];
    const nested = Uint8Array.from([
      0,
      ...range(30_000, () => [ARRAY, 128, 128, 4]).flat(),
      ...range(2 ** 16, () => 1),
    ]);
    t.throws(() => decode([nested]), /cut short/);

    const before = process.memoryUsage().heapUsed;
    const sparse = decode([
      Uint8Array.from([0, ARRAY, 3, ...range(3, () => [SPARSE, 128, 128, 128, 8, 0]).flat()]),
    ]);
    t.ok(process.memoryUsage().heapUsed - before < 2 ** 24);
    t.same(
      sparse.map(({ length }) => length),
      [2 ** 24, 2 ** 24, 2 ** 24],
    );

    const head = Buffer.from(encode(new Error('x'))[0]);
    head.writeDoubleLE(-8, 1);
    t.throws(() => decode([head]), /stacks lie outside/);
  },
);

t.test('a head that is cut short is an error', async (t) => {
  const [head] = encode({ text: 'abc', list: [1.5, {}], map: new Map([[1n, Int8Array.of(1)]]), last: 0.5 });
  for (let length = 0; length < head.length; length++)
    assert.throws(() => decode([head.slice(0, length)]), { code: 'HAWSER_TYPE_MISMATCH' });
  t.equal(decode([head]).last, 0.5);
});

t.test('short values share a buffer, and keep their bytes', async (t) => {
  const heads = range(5000, (id) => encode({ id, name: 'abc' })[0]);
  t.ok(new Set(heads.map(({ buffer }) => buffer)).size < 10);
  t.ok(heads.every((head, id) => decode([head]).id === id));
});

t.test('a long view of a resizable buffer is read at once', async (t) => {
  const buffer = new ArrayBuffer(2 ** 16, { maxByteLength: 2 ** 16 });
  const encoded = encode(new Uint8Array(buffer).fill(7));
  buffer.resize(0);
  buffer.resize(2 ** 16);
  t.ok(decodeCopy(encoded).every((byte) => byte === 7));
});

t.test('a head is written over only after it has been given back', async (t) => {
  for (const length of [10, 100_000]) {
    const [a, b, c] = [...'abc'].map((letter) => letter.repeat(length));
    const [first, second] = [encode(a), encode(b)];
    giveBack(a, first);
    giveBack(new Serialised(second), second);
    const third = encode(c);
    t.equal(decodeCopy(second), b);
    giveBack(c, third);
    encode(a);
    t.equal(decodeCopy(third), a);
  }
});
