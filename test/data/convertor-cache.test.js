import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import t from 'tap';
import { convertorOf } from '../../dist/lib/data/convertor.js';
import { ConvertorCache } from '../../dist/lib/data/convertor-cache.js';
import { strided } from '../../dist/lib/data/section.js';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');
const MIB = 2 ** 20;

const LAYOUTS = [
  (buffer) => buffer,
  (buffer) => new Uint8Array(buffer),
  (buffer) => new Float64Array(buffer, 8, 2),
  (buffer) => new Int16Array(buffer, 8, 8),
  (buffer) => new DataView(buffer, 3, 9),
  (buffer) => new Uint8Array(buffer, 5, 0),
  (buffer) => strided(new Int32Array(buffer), { blocks: 2, blockLength: 1, stride: 3 }),
  (buffer) => strided(new Int32Array(buffer), { offset: 2, blocks: 1, blockLength: 4, stride: 4 }),
];

function assertDescribes(convertor, data) {
  const fresh = convertorOf(data);
  for (const field of ['buffer', 'start', 'end', 'length', 'elementBytes'])
    assert.equal(convertor[field], fresh[field]);
}

t.test('any order of arrays gives each its own convertor, through evictions and clearing', async (t) => {
  const arrays = Array.from({ length: 60 }, () => new ArrayBuffer(32)).flatMap((buffer) =>
    LAYOUTS.map((layout) => layout(buffer)),
  );
  const loop = fc.record({
    first: fc.nat(arrays.length),
    count: fc.constantFrom(1, 2, 3, 50, 159, 160, 161, 400),
    step: fc.constantFrom(1, 1, 11),
    laps: fc.integer({ min: 1, max: 3 }),
    clear: fc.constantFrom(false, false, false, true),
  });
  const seen = { hits: 0, misses: 0 };
  const property = fc.property(fc.array(loop), (loops) => {
    const cache = new ConvertorCache();
    for (const { first, count, step, laps, clear } of loops) {
      for (let turn = 0; turn < laps * count; turn++) {
        const data = arrays[(first + (turn % count) * step) % arrays.length];
        const found = cache.find(data);
        seen[found ? 'hits' : 'misses']++;
        assertDescribes(found ?? cache.add(data), data);
      }
      if (clear) cache.clear();
      for (const other of [undefined, null, 0, new Uint8Array(32)])
        assert.equal(cache.find(other), undefined);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
  t.ok(seen.hits > 10_000 && seen.misses > 10_000, JSON.stringify(seen));
});

t.test('equal sections share a convertor, and no others do', async (t) => {
  const cache = new ConvertorCache();
  const arrays = [new Int32Array(9), new Int32Array(9)];
  const corners = { blocks: 2, blockLength: 1, stride: 8 };
  const shapes = [
    corners,
    { blocks: 3, blockLength: 1, stride: 4 },
    { blocks: 1, blockLength: 9, stride: 9 },
  ];
  for (let lap = 0; lap < 3; lap++) {
    for (const section of arrays.flatMap((array) => shapes.map((shape) => strided(array, shape))))
      assertDescribes(cache.of(section), section);
  }
  t.equal(cache.of(strided(arrays[0], corners)), cache.of(strided(arrays[0], corners)));
});

t.test('memory that can change its length is measured anew', async (t) => {
  for (const [Memory, change] of [
    [ArrayBuffer, 'resize'],
    [SharedArrayBuffer, 'grow'],
  ]) {
    const cache = new ConvertorCache();
    const array = new Int32Array(new Memory(8, { maxByteLength: 16 }));
    t.equal(cache.of(array).length, 8);
    array.buffer[change](16);
    t.equal(cache.of(array).length, 16, change);
  }
});

t.test('what is found for a transferred array never passes for intact', async (t) => {
  for (const layout of LAYOUTS) {
    const [cache, buffer] = [new ConvertorCache(), new ArrayBuffer(32)];
    const data = layout(buffer);
    cache.of(data);
    structuredClone(buffer, { transfer: [buffer] });
    t.notOk(cache.find(data)?.intact());
  }
});

t.test('it keeps few buffers and few bytes alive, and none once cleared', async (t) => {
  const cache = new ConvertorCache();
  const use = (length) => new WeakRef(cache.of(new Uint8Array(length)).buffer);
  const alive = async (references) => {
    await nextTurn();
    collect();
    return references.filter((reference) => reference.deref()).length;
  };
  const short = await alive(Array.from({ length: 2000 }, () => use(100)));
  t.ok(short > 0 && short <= 400, `${short} short buffers`);
  const references = Array.from({ length: 70 }, () => use(8 * MIB));
  const long = await alive(references);
  t.ok(long > 0 && long * 8 <= 80, `${long} buffers of 8 MiB`);
  cache.clear();
  t.equal(await alive(references), 0);
});

t.test('an array in constant use does not keep a chain of others alive', async (t) => {
  const cache = new ConvertorCache();
  const constant = new Uint8Array(8);
  const references = Array.from({ length: 2000 }, () => {
    cache.of(constant);
    return new WeakRef(cache.of(new Uint8Array(100)).buffer);
  });
  await nextTurn();
  collect();
  t.ok(references.filter((reference) => reference.deref()).length <= 400);
  t.ok(cache.of(constant).intact());
});
