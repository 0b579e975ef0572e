import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { checkOf, frameBytes, LONGEST_PAYLOAD, PING } from '../../../dist/btl/tcp/framing.js';
import { pattern } from '../../support/pattern.js';
import { encode, Feed } from './feed.js';

/** Every other frame has a place. */
function decode(stream, cuts) {
  const places = [];
  const feed = new Feed((id, length) =>
    id % 2 === 0 ? (places[id] ??= { bytes: new Uint8Array(length), offset: 0, length }) : undefined,
  );
  for (let at = 0, turn = 0; at < stream.length; turn++) {
    feed.push(stream.subarray(at, (at += cuts[turn] ?? 50_000)));
    if (turn % 3 === 0) feed.reader.shrink();
  }
  return { payloads: feed.payloads, ending: feed.reader.ending };
}

const size = fc.oneof(fc.nat(60), fc.nat(70_000), fc.integer({ min: 32_700, max: 32_780 }));
const cuts = fc.array(
  size.map((bytes) => bytes + 1),
  { maxLength: 40 },
);
const check = (t, property) => t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 200 }));

t.test('frames survive any cutting of the stream', async (t) => {
  const property = fc.property(fc.array(fc.oneof(size, fc.constant(PING))), cuts, (sizes, cuts) => {
    const payloads = sizes.flatMap((size, id) => (size === PING ? [] : [pattern(size, id)]));
    assert.deepEqual(decode(encode(sizes), cuts), { payloads, ending: undefined });
  });
  check(t, property);
});

t.test('damage to any byte of a prefix ends the stream there', async (t) => {
  const mask = fc.integer({ min: 1, max: 255 });
  const property = fc.property(size, size, fc.nat(7), mask, cuts, (first, second, byte, mask, cuts) => {
    const stream = encode([first, second, 0]);
    stream[frameBytes(first) + byte] ^= mask;
    assert.deepEqual(decode(stream, cuts), { payloads: [pattern(first, 0)], ending: 'damaged' });
  });
  check(t, property);
});

t.test('a length out of range is refused though its check is right', async (t) => {
  for (const length of [LONGEST_PAYLOAD + 1, 2 ** 31 - 1, -3, -(2 ** 31)]) {
    t.equal(decode(new Uint8Array(Int32Array.of(length, checkOf(length)).buffer), []).ending, 'damaged');
  }
});

t.test('noise yields no frame', async (t) => {
  const property = fc.property(fc.uint8Array({ minLength: 8, maxLength: 300 }), cuts, (noise, cuts) => {
    assert.deepEqual(decode(noise, cuts), { payloads: [], ending: 'damaged' });
  });
  check(t, property);
});
