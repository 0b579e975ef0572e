// Cases about sections of arrays, held to the model in test/support/sections.js.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import * as hawser from 'hawser';
import {
  afterCopy,
  ARRAY_TYPES,
  arrayFor,
  boxCut,
  bytePlaces,
  cuts,
  listCut,
  MEMORIES,
  range,
  stridedCut,
  writableCuts,
} from '../support/sections.js';

const MODES = [undefined, 'synchronous', 'buffered'];
const MEMORY_NAMES = Object.keys(MEMORIES);

async function verify(pair, fromCut, toCut, Type) {
  const id = pair.nextId();
  const [how] = pair.someForms(1);
  const source = arrayFor(fromCut, Type, MEMORY_NAMES[id % 4], true);
  const target = arrayFor(toCut, Type, MEMORY_NAMES[(id >> 2) % 4], false);
  const status = await pair.move(
    hawser[fromCut.call](source, fromCut.argument),
    hawser[toCut.call](target, toCut.argument),
    { ...how, mode: MODES[id % 3] },
  );
  if (!pair.receives) return;
  assert.equal(status.count, fromCut.places.length);
  const expected = afterCopy(source, bytePlaces(fromCut, source), target, bytePlaces(toCut, target));
  assert.ok(
    Buffer.from(expected.buffer).equals(new Uint8Array(target.buffer)),
    `${fromCut.call} to ${toCut.call}`,
  );
}

export const sectionCases = {
  async 'any section into any that holds it'(pair, { small }) {
    const fitting = fc
      .tuple(cuts, writableCuts, fc.constantFrom(...ARRAY_TYPES))
      .filter(([from, to]) => from.places.length <= to.places.length);
    for (const each of fc.sample(fitting, { seed: 3, numRuns: small ? 10 : 100 }))
      await verify(pair, ...each);
  },

  async 'long sections, of short runs and of long'(pair, { long, small }) {
    const run = Math.ceil(long / 8 / 6);
    const shapes = [
      boxCut([
        [1, 6, 0],
        [1, run, 1],
      ]),
      listCut([
        [3 * run + 9, 4 * run - 1],
        [0, 1],
        [2, 2 * run],
      ]),
      stridedCut({ offset: 0, blocks: 1, blockLength: 6 * run, gap: 0 }),
      boxCut([
        [0, 6, 0],
        [1, run, 0],
        [1, 1, 0],
      ]),
      listCut(range(0, 2 * run).map((at) => [4 * (2 * run - at), 3])),
    ].slice(0, small ? 3 : undefined);
    for (const from of shapes) for (const to of shapes) await verify(pair, from, to, Float64Array);
  },

  async 'no call receives into runs that overlap'({ comm, other }) {
    const into = hawser.indexed(new Int32Array(9), { offsets: [4, 0, 2], lengths: [2, 2, 3] });
    const refusal = { code: 'HAWSER_INVALID_BUFFER', message: /into has runs that overlap/ };
    for (const call of ['recv', 'recvSync', 'irecv', 'recvInit'])
      await assert.rejects(async () => comm[call](into, other), refusal, call);
    for (const call of ['sendrecv', 'sendrecvSync'])
      await assert.rejects(async () => comm[call](into, other, into, other), refusal, call);
  },
};
