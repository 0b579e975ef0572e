import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { addressOf } from '../../dist/lib/base/alloc.js';
import { crc32c } from '../../dist/lib/base/crc.js';
import { checksumOfRange } from '../../dist/lib/data/checksum.js';
import { convertorOf, copyBetween, snapshot } from '../../dist/lib/data/convertor.js';
import { ConvertorCache } from '../../dist/lib/data/convertor-cache.js';
import { overlap } from '../../dist/lib/data/overlap.js';
import * as sections from '../../dist/lib/data/section.js';
import {
  afterCopy,
  ARRAY_TYPES,
  arrayFor,
  boxCut,
  bytePlaces,
  cuts,
  stridedCut,
  writableCuts,
} from '../support/sections.js';

const { indexed, strided, subarray } = sections;
const types = fc.constantFrom(...ARRAY_TYPES);
const memories = fc.constantFrom('plain', 'resizable', 'shared');
const sectionOf = ({ call, argument }, array) => sections[call](array, argument);
const check = (t, numRuns, ...property) =>
  t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 7, numRuns }));

function place(cut, Type, memory, filled) {
  const array = arrayFor(cut, Type, memory, filled);
  return { array, section: sectionOf(cut, array), places: bytePlaces(cut, array) };
}

function someRange(length, [a, b]) {
  const offset = a % (length + 1);
  return [offset, b % (length - offset + 1)];
}
const picks = fc.noBias(fc.tuple(fc.nat(), fc.nat()));

t.test('any range of any slice of any section packs its own bytes, and says where they lie', async (t) => {
  const cache = new ConvertorCache();
  check(t, 1500, cuts, types, memories, picks, picks, (cut, Type, memory, outer, inner) => {
    const { array, section, places } = place(cut, Type, memory, true);
    const bytes = new Uint8Array(array.buffer);
    assert.equal(section.byteLength, places.length);
    for (const whole of [convertorOf(section), cache.of(section), cache.of(section)]) {
      assert.equal(whole.typeName, Type.name);
      assert.equal(whole.writable, new Set(cut.places).size === cut.places.length);
      assert.equal(
        whole.layoutAddress() === 0,
        places.every((at, index) => at === places[0] + index),
      );
      const lowest = places.reduce((least, at) => Math.min(least, at), Infinity);
      assert.equal(whole.address(), places.length && addressOf(bytes, lowest, 1));

      const [skipped, kept] = someRange(places.length, outer);
      const [offset, length] = someRange(kept, inner);
      const slice = whole.slice(skipped, kept);
      const wanted = places.subarray(skipped + offset, skipped + offset + length);
      const packed = new Uint8Array(length + 2);
      slice.pack(offset, packed, 1, length);
      assert.deepEqual([...packed], [0, ...wanted.map((at) => bytes[at]), 0]);
      if (length === 0) continue;
      const run = slice.spanAt(offset, length);
      const start = run.bytes.byteOffset + run.offset;
      assert.deepEqual([start, start + run.length - 1], [wanted[0], wanted[run.length - 1]]);
    }
  });
});

t.test('a copy between any two sections writes its range and nothing else', async (t) => {
  const long = (gap) => fc.constant(stridedCut({ offset: 1, blocks: 7000, blockLength: 3, gap }));
  const ends = fc.oneof({ weight: 50, arbitrary: fc.tuple(cuts, writableCuts) }, fc.tuple(long(1), long(2)));
  check(t, 1000, ends, types, types, picks, picks, ([fromCut, toCut], From, To, a, b) => {
    const from = place(fromCut, From, 'plain', true);
    const to = place(toCut, To, 'plain', false);
    const [fromOffset, most] = someRange(from.places.length, a);
    const [toOffset, room] = someRange(to.places.length, b);
    const length = Math.min(most, room);
    copyBetween(
      convertorOf(from.section),
      fromOffset,
      convertorOf(to.section).slice(toOffset, room),
      0,
      length,
    );
    const taken = from.places.subarray(fromOffset, fromOffset + length);
    assert.deepEqual(
      new Uint8Array(to.array.buffer),
      afterCopy(from.array, taken, to.array, to.places.subarray(toOffset)),
    );
  });
});

t.test('two boxes of one size overlap only if they share a cell', async (t) => {
  const axis = fc.tuple(fc.nat(3), fc.nat(3), fc.integer({ min: 1, max: 3 }));
  check(t, 500, fc.array(axis, { minLength: 1, maxLength: 3 }), (axes) => {
    const [a, b] = [0, 1].map((side) => boxCut(axes.map((each) => [each[side], each[2], 3 - each[side]])));
    const array = new Int16Array(a.elements);
    assert.equal(
      overlap(convertorOf(sectionOf(a, array)), convertorOf(sectionOf(b, array))),
      a.places.some((at) => b.places.includes(at)),
    );
  });
});

t.test('a checksum is that of the packed bytes, and takes short runs many at a time', async (t) => {
  for (const [blocks, blockLength] of [
    [40_000, 1],
    [3, 40_000],
  ]) {
    const { section } = place(
      stridedCut({ offset: 0, blocks, blockLength, gap: 2 }),
      Uint8Array,
      'plain',
      true,
    );
    const data = convertorOf(section);
    let calls = 0;
    const checksum = (...args) => (calls++, crc32c(...args));
    t.equal(
      checksumOfRange(data, 5, data.length - 9, { checksum }),
      crc32c(0, new Uint8Array(snapshot(data)), 5, data.length - 9),
    );
    t.equal(calls, 3);
  }
});

t.test('dimensions and runs that adjoin are merged', async (t) => {
  const array = new Uint8Array(120);
  const firstRun = (section) => convertorOf(section).spanAt(0, 120).length;
  t.equal(firstRun(subarray(array, { shape: [2, 3, 4, 5], start: [0, 1, 0, 0], size: [2, 2, 4, 5] })), 40);
  t.equal(firstRun(indexed(array, { offsets: [4, 6, 0, 9, 30], lengths: [2, 3, 0, 1, 1] })), 6);
});

t.test('a section keeps the numbers that it was given', async (t) => {
  const array = Uint8Array.of(10, 11, 12, 13);
  const offsets = [3, 0];
  const box = { shape: [2, 2], start: [0, 1], size: [2, 1] };
  const made = [indexed(array, { offsets }), subarray(array, box)];
  offsets[0] = box.start[1] = box.size[0] = 1000;
  t.same(
    made.map((section) => [...new Uint8Array(snapshot(convertorOf(section)))]),
    [
      [13, 10],
      [11, 13],
    ],
  );
});

t.test('a section reaches past 4 GiB', async (t) => {
  const array = new Float64Array(2 ** 29 + 16);
  const far = 2 ** 29 + 8;
  [array[1], array[far + 1]] = [3, 4];
  const cache = new ConvertorCache();
  for (const section of [
    strided(array, { offset: 1, blocks: 2, blockLength: 1, stride: far }),
    indexed(array, { offsets: [1, far + 1] }),
  ]) {
    for (const convertor of [convertorOf(section), cache.of(section), cache.of(section)])
      t.same([...new Float64Array(snapshot(convertor))], [3, 4]);
  }
  const whole = convertorOf(array);
  t.equal(whole.slice(8 * far, 16).address() - whole.address(), 8 * far);
});

t.test('C is never given memory that has gone, or a range outside either end', async (t) => {
  const array = new Int32Array(64);
  const column = convertorOf(strided(array, { blocks: 4, blockLength: 1, stride: 5 }));
  t.throws(() => column.pack(1, new Uint8Array(16), 0, 16), RangeError);
  t.throws(() => column.pack(0, new Uint8Array(16), 1, 16), RangeError);
  structuredClone(array.buffer, { transfer: [array.buffer] });
  t.throws(() => column.unpack(0, new Uint8Array(16), 0, 16), RangeError);
});

t.test('a bad section is refused, with the cause', async (t) => {
  const array = new Float64Array(12);
  const box = (changes) => () => subarray(array, { shape: [3, 4], start: [0, 1], size: [3, 2], ...changes });
  const list = (runs) => () => indexed(array, runs);
  for (const [make, message, code = 'HAWSER_INVALID_BUFFER'] of [
    [() => subarray([1, 2], {}), 'expected a typed array, not [ 1, 2 ]'],
    [() => subarray(array), 'expected { shape, start, size }, not undefined'],
    [box({ start: undefined }), 'start must be an array of whole numbers, not undefined'],
    [box({ size: [3] }), 'but have 2, 2 and 1'],
    [box({ shape: [], start: [], size: [] }), 'but have 0, 0 and 0'],
    [box({ start: [0, 3] }), 'the box ends at 5 in dimension 1, but shape[1] is 4'],
    [box({ start: [-1, 0] }), 'start[0] must be a whole number, not -1'],
    [box({ size: [3, '2'] }), "size[1] must be a whole number, not '2'"],
    [box({ shape: [4, 4] }), 'shape [ 4, 4 ] has 16 elements, but the array has 12'],
    [box({ order: 'F' }), "there is no option 'order'", 'HAWSER_INVALID_ARGUMENT'],
    [list({ offsets: 3 }), 'offsets must be an array of whole numbers, not 3'],
    [list({ offsets: [0, 1.5] }), 'offsets[1] must be a whole number, not 1.5'],
    [list({ offsets: [0, 12] }), 'run 1 ends at element 13, but the array has 12'],
    [list({ offsets: [0, 4], lengths: [1] }), 'there are 2 offsets, but 1 lengths'],
    [list({ offsets: [0], lengths: [NaN] }), 'lengths[0] must be a whole number, not NaN'],
    [list({ offsets: [0], length: [1] }), "there is no option 'length'", 'HAWSER_INVALID_ARGUMENT'],
    [() => strided(array, { blocks: 3, blockLength: 2, stride: 1 }), 'stride 1 makes blocks of 2 overlap'],
    [() => strided(array, { blocks: 4, blockLength: 1, stride: 4 }), 'end at element 13'],
  ])
    t.throws(make, { code, message });
});
