import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { chooseRange } from '../../../dist/lib/pml/rendezvous/choose.js';

const [FRAGMENTS, RDMA, SENDERS_SHARE] = [0, 1, 2];

const anyLimits = fc.record({
  rdmaOffset: fc.constantFrom(0, 0, 500, 4096),
  rdmaAlignment: fc.constantFrom(1, 8, 64, 1024),
  minRdmaSize: fc.constantFrom(1024, 1500, 4096),
  rdmaSize: fc.constantFrom(4096, 10_000, 2 ** 25),
});
const anyMessage = fc.record({
  parts: fc.array(fc.oneof(fc.integer({ min: 1, max: 5000 }), fc.integer({ min: 1, max: 300_000 })), {
    minLength: 1,
    maxLength: 4,
  }),
  skew: fc.nat(2000),
  canGet: fc.boolean(),
  canPut: fc.boolean(),
  rails: fc.integer({ min: 1, max: 4 }),
  bothCopy: fc.boolean(),
});

/** Every range of a message whose memory is unbroken within each of `parts`. */
function rangesOf(limits, { parts, skew = 0, ...situation }) {
  const length = parts.reduce((sum, part) => sum + part);
  const ranges = [];
  let [offset, end, chunks] = [0, 0, 0];
  for (const part of parts) {
    for (end += part; offset < end; offset += ranges.at(-1).length) {
      const place = { offset, runBytes: end - offset, bufferOffset: skew + offset };
      const range = chooseRange(limits, { ...situation, ...place, length, chunks });
      assert(Number.isInteger(range.length) && range.length > 0 && offset + range.length <= length);
      if (range.way !== FRAGMENTS) chunks++;
      ranges.push({ ...range, ...place });
    }
  }
  return ranges;
}

const holds = (t, check) =>
  t.doesNotThrow(() => fc.assert(fc.property(anyLimits, anyMessage, check), { seed: 1, numRuns: 2000 }));

t.test("ranges cover a message, and those for RDMA keep to the rails' limits", async (t) => {
  const ways = new Set();
  holds(t, (limits, message) => {
    for (const { way, length, offset, runBytes, bufferOffset } of rangesOf(limits, message)) {
      ways.add(way);
      if (way === FRAGMENTS) continue;
      assert(message.canGet || message.canPut);
      assert(way === RDMA || message.bothCopy);
      assert(offset >= limits.rdmaOffset && length <= Math.min(runBytes, limits.rdmaSize));
      assert(length > limits.minRdmaSize - limits.rdmaAlignment);
      assert(length % limits.rdmaAlignment === 0 && bufferOffset % limits.rdmaAlignment === 0);
    }
  });
  t.same(ways, new Set([FRAGMENTS, RDMA, SENDERS_SHARE]));
});

t.test('where RDMA is possible, fragments carry only the edges of each run', async (t) => {
  holds(t, (limits, message) => {
    const ranges = rangesOf(limits, { ...message, canGet: true }).filter(({ way }) => way === FRAGMENTS);
    const edges = limits.rdmaOffset + message.parts.length * (limits.minRdmaSize + limits.rdmaAlignment);
    assert(ranges.reduce((sum, { length }) => sum + length, 0) <= edges);
  });
});

const plain = { rdmaOffset: 0, rdmaAlignment: 1, minRdmaSize: 4096, rdmaSize: 2 ** 33 };
const able = { canGet: true, canPut: true, rails: 1, bothCopy: false };

t.test('two CPUs take a half each, and rails a share each, however long the message', async (t) => {
  const chosen = (length, changes) =>
    rangesOf(plain, { ...able, ...changes, parts: [length] }).map(({ way, length }) => [way, length]);
  for (const share of [4096, 2 ** 32]) {
    t.same(chosen(2 * share, { bothCopy: true }), [
      [SENDERS_SHARE, share],
      [RDMA, share],
    ]);
    t.same(chosen(3 * share, { rails: 3 }), Array(3).fill([RDMA, share]));
  }
  t.same(chosen(8191, { bothCopy: true }), [[RDMA, 8191]], 'the receiver copies what is too short to halve');
});

t.test('scattered memory goes as fragments, in one range', async (t) => {
  const situation = { ...able, length: 2 ** 20, offset: 0, runBytes: 0, bufferOffset: 0, chunks: 0 };
  t.same(chooseRange(plain, situation), { way: FRAGMENTS, length: 2 ** 20 });
});

t.test('a middling message whose sender can stream it goes as fragments', async (t) => {
  const limits = { rdmaOffset: 0, rdmaAlignment: 1, minRdmaSize: 1024, rdmaSize: 2 ** 25 };
  const wayOf = (length, couldStream) =>
    rangesOf(limits, { parts: [length], canGet: true, rails: 1, couldStream })[0].way;
  t.same([wayOf(2 ** 18, true), wayOf(2 ** 18 + 1, true), wayOf(2 ** 18, false)], [FRAGMENTS, RDMA, RDMA]);
});
