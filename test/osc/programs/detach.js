// Scenes in which a program gives away or shrinks memory that a window is using.
import assert from 'node:assert/strict';
import { strided } from 'hawser';
import { outcomeOf, play } from '../../api/programs/scene.js';
import { checkPattern, fillPattern, pattern } from '../../support/pattern.js';
import { spinUntil, stall } from './spin.js';

const MARGIN = 4096;
const LENGTHS = [8, 4000, 100_000, 1_200_000];

const transfer = ({ buffer }) => new Uint8Array(structuredClone(buffer, { transfer: [buffer] }));

/** Each makes an array, and takes its memory away. What it gives is the memory's next use. */
const LOSSES = {
  transfer: [(length) => new Uint8Array(length), transfer],
  shrink: [
    (length) => new Uint8Array(new ArrayBuffer(length, { maxByteLength: length }), 0, length),
    ({ buffer }) => (buffer.resize(0), new Uint8Array(0)),
  ],
};

const SHAPES = {
  array: (array) => array,
  section: (array) => strided(array, { blocks: array.length / 4, blockLength: 2, stride: 4 }),
};

function* variants() {
  for (const access of ['put', 'get', 'accumulate'])
    for (const loss of Object.keys(LOSSES))
      for (const shape of Object.keys(SHAPES))
        for (const length of LENGTHS) yield { access, loss, shape, length };
}

function bytesIn(array, shape) {
  if (shape === 'array') return array.slice();
  return new Uint8Array(array.length / 2).map((_, at) => array[2 * at - (at % 2)]);
}

/** @param wakeTarget Until it is called, the target answers nothing. */
async function lose(window, { access, loss, shape, length }, wakeTarget) {
  const [make, take] = LOSSES[loss];
  const array = fillPattern(make(length), 2);
  const sent = bytesIn(array, shape);
  window[access](SHAPES[shape](array), 1, MARGIN, ...(access === 'accumulate' ? ['replace'] : []));
  const successor = take(array);
  wakeTarget();
  const outcome = await outcomeOf(() => window.flush(1));
  successor.fill(0);
  globalThis.gc();

  const part = new Uint8Array(sent.length + 2 * MARGIN);
  window.get(part, 1);
  await window.flush(1);
  assert.ok(
    Buffer.alloc(successor.length).equals(successor),
    'memory was written after its access had ended',
  );
  const expected = pattern(part.length, 1);
  // The range of an access that has failed is unspecified.
  if (access !== 'get') expected.set(outcome === 'ok' ? sent : part.subarray(MARGIN, -MARGIN), MARGIN);
  assert.ok(Buffer.compare(part, expected) === 0, 'the part holds wrong bytes');
  window.put(pattern(part.length, 1), 1);
  await window.flush(1);
  return outcome;
}

await play({
  async accesses(comm) {
    const window = await comm.window(Uint8Array, LENGTHS.at(-1) + 2 * MARGIN);
    fillPattern(window.local, 1);
    await window.fence();
    const asleep = (await comm.window(Int32Array, 1)).shared(1);
    const outcomes = [];
    for (const variant of variants()) {
      await comm.barrier();
      if (comm.rank === 1) Atomics.store(asleep, 0, 1);
      spinUntil(() => (stall(0.2), Atomics.load(asleep, 0) === 1 - comm.rank));
      if (comm.rank === 1) continue;
      try {
        outcomes.push({
          ...variant,
          outcome: await lose(window, variant, () => Atomics.store(asleep, 0, 0)),
        });
      } catch (cause) {
        throw new Error(JSON.stringify(variant), { cause });
      }
    }
    await window.free();
    return outcomes;
  },

  async parts(comm) {
    const other = 1 - comm.rank;
    const window = await comm.window(Uint8Array, 100_000);
    for (const array of [window.local, window.shared(other)]) {
      await outcomeOf(() => transfer(array));
      await outcomeOf(() => array.buffer.transfer?.());
    }
    globalThis.gc();
    await window.fence();
    window.put(pattern(100_000, comm.rank), other);
    await window.fence();
    const into = new Uint8Array(100_000);
    window.get(into, other);
    await window.free();
    checkPattern(into, comm.rank);
    return 'intact';
  },
});
