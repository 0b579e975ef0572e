// The reader, fed by hand, with a sink that names a place for long payloads.
import t from 'tap';
import { frameBytes, LONG_PAYLOAD } from '../../../dist/btl/tcp/framing.js';
import { pattern } from '../../support/pattern.js';
import { encode, Feed } from './feed.js';

const LENGTH = 3 * LONG_PAYLOAD + 1;
const PAYLOAD_AT = frameBytes(LENGTH) - LENGTH;
const stream = () => encode([LENGTH, 5]);
const equal = (a, b) => Buffer.compare(a, b) === 0;

function placing() {
  const place = { bytes: new Uint8Array(LENGTH + 2), offset: 1, length: LENGTH };
  const feed = new Feed(() => feed.place);
  feed.place = place;
  return { feed, buffer: place.bytes };
}

t.test('a long payload goes to its place, and little of it through the reader', async (t) => {
  const { feed, buffer } = placing();
  feed.push(stream());
  t.equal(feed.sources[0], buffer);
  t.ok(equal(buffer, Uint8Array.of(0, ...pattern(LENGTH, 0), 0)));
  t.same(feed.payloads[1], pattern(5, 1));
  t.ok(feed.reader.bytes.length <= 4096);
});

t.test('a damaged header is never asked about, and its frame still reaches the sink', async (t) => {
  for (let byte = 8; byte < 56; byte++) {
    const { feed, buffer } = placing();
    const bytes = stream();
    bytes[byte] ^= 1 << (byte % 8);
    feed.push(bytes);
    t.same([feed.asks, feed.payloads.length, buffer.some(Boolean)], [0, 2, false], `byte ${byte}`);
  }
});

t.test('a damaged payload is handed over as it came, for the checksum to find', async (t) => {
  const { feed, buffer } = placing();
  const bytes = stream();
  bytes[PAYLOAD_AT + 70_000] ^= 1;
  feed.push(bytes);
  t.equal(feed.sources[0], buffer);
  t.ok(equal(feed.payloads[0], bytes.subarray(PAYLOAD_AT, PAYLOAD_AT + LENGTH)));
});

t.test('once a place is withdrawn, nothing more is written and the frame is dropped', async (t) => {
  for (const cut of [PAYLOAD_AT, PAYLOAD_AT + 1, 50_000, PAYLOAD_AT + LENGTH - 1]) {
    const { feed, buffer } = placing();
    const bytes = stream();
    feed.push(bytes.subarray(0, cut));
    t.ok(feed.asks > 0);
    feed.place = undefined;
    buffer.fill(9);
    feed.push(bytes.subarray(cut));
    t.ok(buffer.every((byte) => byte === 9));
    t.same(feed.payloads, [pattern(5, 1)]);
  }
});
