import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { checkOf, frameBytes, LONGEST_PAYLOAD, PING } from '../../../dist/btl/tcp/framing.js';
import { FrameReader } from '../../../dist/btl/tcp/reader.js';
import { FrameWriter } from '../../../dist/btl/tcp/writer.js';
import { sockets } from '../../../dist/lib/base/sockets.js';
import { pattern } from '../../support/pattern.js';

const name = randomUUID();
const listener = sockets.listenUnix(name);
const [near, far] = [sockets.connectUnix(name), sockets.accept(listener)];

function encode(sizes) {
  const writer = new FrameWriter(near);
  const stream = new Uint8Array(2 ** 20);
  let end = 0;
  for (const [id, size] of sizes.entries()) {
    if (size === PING) writer.signal(PING);
    else writer.add(new Int32Array(HEADER_WORDS).fill(id), pattern(size, id), 0, size, false);
    end += sockets.read(far, stream, end, stream.length - end);
  }
  return stream.slice(0, end);
}

function decode(stream, cuts) {
  const reader = new FrameReader();
  const payloads = [];
  const sink = {
    receive: (_rail, _words, _at, bytes, offset, length) =>
      payloads.push(bytes.slice(offset, offset + length)),
  };
  for (let at = 0, turn = 0; at < stream.length; turn++) {
    at += sockets.write(near, stream, at, Math.min(cuts[turn] ?? 50_000, stream.length - at));
    while (reader.ending === undefined && reader.fill(far) > 0) reader.deliver(undefined, sink);
    if (turn % 3 === 0) reader.shrink();
    while (sockets.read(far, new Uint8Array(65_536), 0, 65_536) > 0);
  }
  return { payloads, ending: reader.ending };
}

const size = fc.oneof(fc.nat(60), fc.nat(40_000));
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
