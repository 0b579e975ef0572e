// Calls whose two buffers are cut at random from one piece of memory. Each must act as if it read before it wrote.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { strided } from 'hawser';
import { fillPattern } from '../../support/pattern.js';
import { play } from './scene.js';

const TYPES = [Uint8Array, Int16Array, Float32Array, Float64Array, BigInt64Array];
const WORD = 8;

/** Each gives two handles on the same bytes. */
const MEMORIES = {
  plain: (bytes) => Array(2).fill(new ArrayBuffer(bytes)),
  resizable: (bytes) => Array(2).fill(new ArrayBuffer(bytes, { maxByteLength: bytes })),
  shared: (bytes) => Array(2).fill(new SharedArrayBuffer(bytes)),
  cloned: (bytes, original = new SharedArrayBuffer(bytes)) => [original, structuredClone(original)],
};

/** Data of at least `words` words, and where each of those lies in the buffer. */
function cut(buffer, { kind, Type, start, gap }, words) {
  const each = WORD / Type.BYTES_PER_ELEMENT;
  const run = (word) => start + word;
  if (kind === 'buffer') return { data: buffer, placeOf: (word) => word };
  if (kind === 'DataView') return { data: new DataView(buffer, WORD * start, WORD * words), placeOf: run };
  if (kind === 'array') return { data: new Type(buffer, WORD * start, each * words), placeOf: run };
  const shape = {
    offset: each * (start - (start >> 1)),
    blocks: words,
    blockLength: each,
    stride: each * (1 + gap),
  };
  return {
    data: strided(new Type(buffer, WORD * (start >> 1)), shape),
    placeOf: (word) => start + word * (1 + gap),
  };
}

const memory = fc.constantFrom(...Object.keys(MEMORIES));
const form = fc.constantFrom('', 'Sync');
const words = fc.constantFrom(1, 5, 600, 12_000, 70_000);
const section = fc.record({
  kind: fc.constantFrom('buffer', 'DataView', 'array', 'strided'),
  Type: fc.constantFrom(...TYPES),
  start: fc.nat(6),
  gap: fc.nat(2),
});

/** The calls with two arrays, and the lengths of those in parts. */
const collectives = (size) => ({
  allreduce: [1, 1, 'sum'],
  reduce: [1, 1, 'sum', 1],
  scan: [1, 1, 'sum'],
  exscan: [1, 1, 'sum'],
  allreduceLoc: [1, 1, 'max'],
  reduceScatter: [size, 1, 'sum'],
  gather: [1, size, 1],
  scatter: [size, 1, 1],
  allgather: [1, size],
  alltoall: [size, size],
});

const assertSame = (a, b) =>
  assert.ok(Buffer.from(a).equals(Buffer.from(b)), 'the memory is not as it should be');

await play({
  async sendrecv(comm) {
    const [next, previous] = [1, comm.size - 1].map((step) => (comm.rank + step) % comm.size);
    const pairs = new Set();
    const property = fc.asyncProperty(
      memory,
      form,
      words,
      section,
      section,
      async (memory, form, words, from, to) => {
        // A bare buffer is the whole memory, so it can be sent only into another.
        const bytes = WORD * (3 * words + 8);
        if (from.kind === 'buffer' && to.kind !== 'buffer') to = { ...to, start: 0, gap: 0 };
        if (from.kind === 'buffer') words = bytes / WORD;
        const [first, second] = MEMORIES[memory](bytes);
        const [source, target] = [cut(first, from, words), cut(second, to, words)];
        const [theirs, expected] = [previous, comm.rank].map((rank) =>
          fillPattern(new BigInt64Array(bytes / WORD), rank),
        );
        for (let word = 0; word < words; word++)
          expected[target.placeOf(word)] = theirs[source.placeOf(word)];
        fillPattern(first, comm.rank);
        await comm[`sendrecv${form}`](source.data, next, target.data, previous);
        assertSame(first, expected.buffer);
        pairs.add(`${from.kind} ${to.kind}`);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300, endOnFailure: true });
    return pairs.size;
  },

  async collectives(comm) {
    const calls = collectives(comm.size);
    const made = new Set();
    const starts = fc.array(fc.tuple(fc.nat(2), fc.nat(3)), { minLength: 2, maxLength: 2 });
    const call = fc.constantFrom(...Object.keys(calls));
    const property = fc.asyncProperty(
      memory,
      form,
      words,
      call,
      starts,
      async (memory, form, part, call, starts) => {
        const [dataParts, intoParts, ...rest] = calls[call];
        const buffers = MEMORIES[memory](4 * ((comm.size + 2) * part + 3));
        fillPattern(buffers[0], comm.rank);
        const [data, into] = [dataParts, intoParts].map(
          (parts, side) =>
            new Int32Array(buffers[side], 4 * (starts[side][0] * part + starts[side][1]), parts * part),
        );
        const expected = new Int32Array(new Int32Array(buffers[0]));
        const apart = expected.subarray(into.byteOffset / 4, into.byteOffset / 4 + into.length);
        const more = (locations) => (call === 'allreduceLoc' ? [...rest, locations] : rest);
        const wanted = await comm[call](new Int32Array(data), apart, ...more(new Int32Array(into)));
        assert.deepEqual(await comm[call + form](data, into, ...more(into)), wanted);
        assertSame(buffers[0], expected.buffer);
        made.add(call);
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 300, endOnFailure: true });
    return made.size;
  },
});
