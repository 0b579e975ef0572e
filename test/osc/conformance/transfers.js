// Cases about put and get: sizes, types, memory and shape.
import assert from 'node:assert/strict';
import { alloc, NO_RANK, strided } from 'hawser';
import { bytesOf, checkPattern, fillPattern, pattern } from '../../support/pattern.js';
import { MEMORIES, range } from '../../support/sections.js';
import { assertElements, TYPES } from '../reference.js';
import { assertGuarded, GUARD } from './checks.js';
import { cutsFor, sectionOf } from './cuts.js';

const MARGIN = 64;
let transfers = 0;

/** Puts a pattern from `data` at `offset`, and gets it back to `into`. Nothing either side of it may change. */
async function roundTrip(ring, window, { data, into, offset, step = 1 }) {
  const { target, origin } = ring.peers(step);
  const base = ++transfers * ring.size;
  const label = `${data.byteLength} bytes at ${offset} of rank ${target}`;
  const start = offset * window.local.BYTES_PER_ELEMENT;
  const end = start + data.byteLength;
  const part = bytesOf(window.local).fill(GUARD, 0, end + MARGIN);
  const reuse = () => {
    checkPattern(data, base + ring.rank, `the source of ${label}`);
    bytesOf(data).fill(0);
  };
  await ring.epoch(
    window,
    target,
    () => window.put(fillPattern(data, base + ring.rank), target, offset),
    reuse,
  );
  checkPattern(part.subarray(start, end), base + origin, `a put of ${label}`);
  assertGuarded(part.subarray(0, start), label);
  assertGuarded(part.subarray(end, end + MARGIN), label);
  const check = () => checkPattern(into, base + ring.rank, `a get of ${label}`);
  await ring.epoch(window, target, () => window.get(into, target, offset), check);
}

/** Makes one epoch of puts and one of gets. Each pair is a source and where its bytes come back to. */
async function roundTrips(ring, window, pairs, step) {
  const { target } = ring.peers(step);
  const base = (transfers += pairs.length) * ring.size;
  const each = (access) => {
    let offset = 0;
    for (const [index, [data, into]] of pairs.entries()) {
      access(data, into, offset, base + index);
      offset += data.byteLength / window.local.BYTES_PER_ELEMENT;
    }
  };
  const width = window.local.BYTES_PER_ELEMENT;
  await ring.epoch(window, target, () =>
    each((data, _, at, id) => window.put(fillPattern(data, id), target, at)),
  );
  each((data, _, at, id) => checkPattern(window.local.subarray(at, at + data.byteLength / width), id));
  const check = () => each((_, into, at, id) => checkPattern(into, id, `${into.constructor.name} at ${at}`));
  await ring.epoch(window, target, () => each((_, into, at) => window.get(into, target, at)), check);
}

export const transferCases = {
  async 'sizes either side of every threshold'(ring, { thresholds, small }) {
    const window = await ring.window(Uint8Array, thresholds.at(-1) + 4096 + MARGIN);
    for (const [index, threshold] of thresholds.entries()) {
      const sizes =
        small && threshold > 2 ** 16 ? [threshold + 1] : [threshold - 1, threshold, threshold + 1];
      for (const size of sizes) {
        const offset = [0, 1, 61, 4095][(index + size) % 4];
        for (const step of small ? [1] : ring.steps) {
          const whole = new Uint8Array(3 + size + MARGIN).fill(GUARD);
          const into = whole.subarray(3, 3 + size);
          await roundTrip(ring, window, { data: new Uint8Array(size), into, offset, step });
          assertGuarded(whole.subarray(0, 3), `a get of ${size} bytes`);
          assertGuarded(whole.subarray(3 + size), `a get of ${size} bytes`);
        }
      }
    }
  },

  async 'offsets count elements, in a window of every type'(ring, { small, long }) {
    for (const Type of small ? [Int16Array, Float64Array] : TYPES) {
      const width = Type.BYTES_PER_ELEMENT;
      const window = await ring.window(Type, 5 + long / width);
      for (const length of [1, 9, long / width]) {
        // The longest ends at the end of the part.
        await roundTrip(ring, window, { data: new Type(length), into: new Type(length), offset: 5 });
      }
    }
  },

  async 'any data is taken as bytes'(ring, { small, long }) {
    const makers = [
      ...TYPES.map((Type) => (bytes) => new Type(bytes / Type.BYTES_PER_ELEMENT)),
      ...Object.values(MEMORIES).map((make) => (bytes) => new Float64Array(make(bytes + 8), 8, bytes / 8)),
      (bytes) => Buffer.alloc(bytes + 1).subarray(1),
      (bytes) => new DataView(new ArrayBuffer(bytes + 3), 3),
      (bytes) => new ArrayBuffer(bytes),
      (bytes) => new SharedArrayBuffer(bytes),
      (bytes) => new Float64Array(MEMORIES.resizable(bytes)),
      (bytes) => alloc(Float64Array, bytes / 8),
    ];
    const window = await ring.window(Float64Array, (makers.length * long) / 8);
    for (const bytes of small ? [24, long] : [0, 8, 24, 4096, long]) {
      for (const step of small ? [1] : ring.steps) {
        const pairs = makers.map((make, index) => [make(bytes), makers[(index + 5) % makers.length](bytes)]);
        await roundTrips(ring, window, pairs, step);
      }
    }
  },

  async 'long accesses to and from memory of every kind'(ring, { small, longer }) {
    const window = await ring.window(Uint8Array, longer + 1);
    for (const make of small ? [MEMORIES.resizable] : Object.values(MEMORIES)) {
      const [data, into] = [0, 1].map((skew) => new Uint8Array(make(longer + 1), skew, longer));
      await roundTrip(ring, window, { data, into, offset: 1 });
    }
  },

  async 'sections as data and as into'(ring, { small, long, longer }) {
    const cuts = small ? cutsFor(long) : [...cutsFor(long), ...cutsFor(longer).slice(3, 5)];
    const places = cuts.reduce((sum, cut) => sum + cut.places.length, 0);
    const window = await ring.window(Float64Array, places);
    const offsets = cuts.map((_, index) =>
      cuts.slice(0, index).reduce((sum, cut) => sum + cut.places.length, 0),
    );
    for (const step of small ? [1] : ring.steps) {
      const { target, origin } = ring.peers(step);
      const valueOf = (rank, place) => 1e6 * (rank + 1) + place + step / 2;
      await ring.epoch(window, target, () => {
        for (const [index, cut] of cuts.entries()) {
          const array = new Float64Array(cut.elements).map((_, place) => valueOf(ring.rank, place));
          window.put(sectionOf(array, cut), target, offsets[index]);
        }
      });
      const packed = cuts.flatMap((cut) => cut.places.map((place) => valueOf(origin, place)));
      assertElements(window.local, Float64Array.from(packed), 'puts of sections');
      const arrays = cuts.map((cut) => new Float64Array(cut.elements).fill(-1));
      await ring.epoch(window, target, () => {
        for (const [index, cut] of cuts.entries())
          window.get(sectionOf(arrays[index], cut), target, offsets[index]);
      });
      for (const [index, cut] of cuts.entries()) {
        const expected = new Float64Array(cut.elements).fill(-1);
        for (const place of cut.places) expected[place] = valueOf(ring.rank, place);
        assertElements(arrays[index], expected, `a get into section ${index}`);
      }
    }
  },

  async 'thousands of short accesses in one epoch'(ring, { small }) {
    const lengths = range(0, small ? 1500 : 12_000).map(
      (index) => 1 + (index % 23) + (index % 499 ? 0 : 9000),
    );
    const total = lengths.reduce((sum, length) => sum + length);
    const window = await ring.window(Uint8Array, total);
    const inPieces = (access, whole) => {
      let offset = 0;
      for (const length of lengths)
        window[access](whole.subarray(offset, offset + length), ring.next, (offset += length) - length);
    };
    await ring.epoch(window, ring.next, () => inPieces('put', pattern(total, ring.rank)));
    checkPattern(window.local, ring.previous);
    const into = new Uint8Array(total);
    await ring.epoch(window, ring.next, () => inPieces('get', into));
    checkPattern(into, ring.rank);
  },

  async 'a put after a flush wins, and a get after it sees it'(ring, { rounds, long }) {
    const window = await ring.window(Uint8Array, long);
    for (let round = 1; round <= rounds; round++) {
      const into = new Uint8Array([long, 8, 3000][round % 3]);
      window.put(pattern(into.length, round), ring.next);
      await ring.call(window, 'flush', ring.next);
      window.get(into, ring.next);
      await ring.call(window, 'flush', ring.next);
      checkPattern(into, round, `round ${round}`);
    }
  },

  async 'flushes that overlap each cover what came before them'(ring, { long }) {
    const window = await ring.window(Uint8Array, long);
    fillPattern(window.local, ring.rank);
    await ring.meet();
    const gets = [long, 8, 0, long, 3000].map(async (length, index) => {
      const into = new Uint8Array(length);
      window.get(into, ring.next);
      void window.flush(ring.next);
      await window.flush(index % 2 ? ring.next : undefined);
      checkPattern(into, ring.next);
    });
    await Promise.all(gets);
  },

  async 'a part may be the data or the into of an access'(ring, { long }) {
    const window = await ring.window(Uint8Array, 3 * long);
    const [first, second, third] = [0, 1, 2].map((at) => window.local.subarray(at * long, (at + 1) * long));
    fillPattern(first, ring.rank);
    await ring.epoch(window, ring.next, () => {
      window.put(first, ring.next, long);
      window.get(third, ring.next);
    });
    checkPattern(second, ring.previous);
    checkPattern(third, ring.next);
  },

  async 'every rank writes to and reads from every other'(ring, { long }) {
    const window = await ring.window(Uint8Array, ring.size * long);
    const slot = (array, rank) => array.subarray(rank * long, (rank + 1) * long);
    const id = (origin, target) => origin * ring.size + target;
    for (const target of ring.ranks)
      window.put(pattern(long, id(ring.rank, target)), target, ring.rank * long);
    await ring.call(window, 'fence');
    for (const origin of ring.ranks) checkPattern(slot(window.local, origin), id(origin, ring.rank));
    const into = new Uint8Array(ring.size * long);
    for (const target of ring.ranks) window.get(slot(into, target), target, ring.next * long);
    await ring.call(window, 'flush');
    for (const target of ring.ranks) checkPattern(slot(into, target), id(ring.next, target));
  },

  async 'data of up to 64 bytes is copied during the call'(ring) {
    const window = await ring.window(Int32Array, 64);
    const [own, other] = [new Int32Array(16), new Uint8Array(64)];
    const column = strided(own, { blocks: 8, blockLength: 1, stride: 2 });
    await ring.epoch(window, ring.next, () => {
      window.put(own.fill(1), ring.next, 0);
      window.accumulate(own.fill(2), ring.next, 16, 'sum');
      window.put(other.fill(3), ring.next, 32);
      own.fill(4);
      window.put(column, ring.next, 48);
      for (const array of [own, other]) array.fill(9);
    });
    const expected = new Int32Array(64).fill(1, 0).fill(2, 16).fill(0x03030303, 32).fill(4, 48).fill(0, 56);
    assertElements(window.local, expected, 'the part');
  },

  async 'NO_RANK does nothing'(ring) {
    const window = await ring.window(Int32Array, 1);
    const cell = Int32Array.of(7);
    await ring.call(window, 'lock', NO_RANK);
    window.put(cell, NO_RANK);
    window.accumulate(cell, NO_RANK, 0, 'sum');
    window.get(cell, NO_RANK, 5);
    await ring.call(window, 'flush', NO_RANK);
    await ring.call(window, 'unlock', NO_RANK);
    await ring.call(window, 'fence');
    assert.deepEqual([cell[0], window.local[0]], [7, 0]);
  },
};
