import { closeSync, ftruncateSync, openSync, readdirSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { decodeHello, encodeHello, HELLO_BYTES, segmentBytes } from '../../../dist/btl/sm/hello.js';
import { native } from '../../../dist/btl/sm/native.js';
import { sockets } from '../../../dist/lib/base/sockets.js';
import { openPair, openRank, SECRET } from './harness.js';

const HELLO = { from: 0, fromIncarnation: 0, to: 1, toIncarnation: 0, ringBytes: 8192, maxPayload: 2048 };
const FIRST_LAP = 0x35000000;
const BATCH = FIRST_LAP | 0x800000;

const descriptors = () => readdirSync('/proc/self/fd').length;

function connect(t, rank) {
  const fd = sockets.connectUnix(rank.btl.address.name);
  t.teardown(() => sockets.close(fd));
  return fd;
}

function isDropped(fd) {
  return sockets.write(fd, new Uint8Array(1), 0, 1) < 0;
}

/** Hands over a ring by hand, and returns its words. */
function offer(fd, rank, changes = {}, memory = native.createSegment(segmentBytes(HELLO))) {
  const hello = encodeHello({ ...HELLO, ...changes }, SECRET, rank.btl.address.name);
  native.offer(fd, hello, 0, hello.length, memory);
  const segment = native.mapSegment(memory, segmentBytes(HELLO));
  closeSync(memory);
  return typeof segment === 'number' ? undefined : new Int32Array(segment);
}

t.test('strangers have no effect, and few are kept', async (t) => {
  const [a, b, cards] = openPair(t);
  const talkers = ['GET / HTTP/1.1\r\n\r\n', 'x'.repeat(HELLO_BYTES), 'x'.repeat(5000)].map((text) => {
    const fd = connect(t, b);
    sockets.write(fd, Buffer.from(text), 0, text.length);
    return fd;
  });
  const silent = Array.from({ length: 200 }, () => connect(t, b));
  t.ok(openRank(t, 0, [...cards], { secret: Buffer.alloc(32, 8) }).send(1, 666), "another job's rank");
  a.send(1, 1);
  t.same(b.drain(), [1]);
  t.ok(talkers.every(isDropped));
  t.ok(silent.slice(0, 160).every(isDropped));
  t.same([b.events, b.warnings], [[], []]);
});

t.test('a writer waits out a full queue at the listener', async (t) => {
  const [a, b] = openPair(t);
  for (let fd; (fd = sockets.connectUnix(b.btl.address.name)) >= 0;) sockets.close(fd);
  t.notOk(a.send(1, 1));
  a.progress();
  b.progress();
  a.until(() => a.events.length > 0);
  t.same(a.events, ['ready']);
  t.ok(a.send(1, 2));
  t.same(b.drain(), [2]);
});

t.test('a hello may come after its connection was accepted', async (t) => {
  const [, b] = openPair(t);
  const fd = connect(t, b);
  b.progress();
  offer(fd, b).set([FIRST_LAP, 5]);
  t.same(b.drain(), [5]);
});

t.test('a signed hello is dropped if its ranks or its memory are wrong', async (t) => {
  const [, b] = openPair(t);
  const file = openSync(`${t.testdir()}/unsealed`, 'w+');
  ftruncateSync(file, segmentBytes(HELLO));
  const wrong = [
    { to: 2 },
    { toIncarnation: 1 },
    { from: 1 },
    { from: 4 },
    { ringBytes: 16384 },
    { ringBytes: 8000 },
    { maxPayload: 4096 },
  ];
  for (const [changes, memory] of [...wrong.map((changes) => [changes]), [{}, file]]) {
    const fd = connect(t, b);
    offer(fd, b, changes, memory)?.set([FIRST_LAP]);
    t.same([b.drain(), isDropped(fd)], [[], true], JSON.stringify(changes));
  }
});

t.test('any change to a hello voids it', async (t) => {
  const hello = encodeHello(HELLO, SECRET, 'one');
  t.same(decodeHello(hello, SECRET, 'one'), HELLO);
  t.equal(decodeHello(hello, SECRET, 'another'), undefined);
  t.notOk(hello.includes(SECRET));
  const flipped = (bit) => hello.map((byte, i) => (i === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte));
  t.ok([...Array(HELLO_BYTES * 8).keys()].every((bit) => !decodeHello(flipped(bit), SECRET, 'one')));
});

t.test('an impossible length takes the rail down', async (t) => {
  const [, b] = openPair(t);
  const words = offer(connect(t, b), b);
  words.set([FIRST_LAP, 1]);
  words.set([FIRST_LAP | 2049, 2], 16);
  t.same(b.drain(), [1]);
  t.same(b.events, ['down: the ring from rank 0 is damaged']);
  t.notOk(b.send(0, 0));
  t.ok(b.btl.arm());
});

t.test('so does a batch that is too long, or that a frame runs out of', async (t) => {
  const [, b] = openPair(t);
  for (const record of [[BATCH | 200], [BATCH], [BATCH | 2, 8 << 11], [BATCH | 2, 0x7ff]]) {
    offer(connect(t, b), b).set(record);
    t.same([b.drain(), b.events.splice(0).length], [[], 1]);
    b.btl.forget(0);
  }
});

t.test('a ring of rubbish never yields a frame outside it', async (t) => {
  const [, b] = openPair(t);
  const marker = fc
    .tuple(fc.constantFrom(FIRST_LAP, 0x4a000000), fc.nat(2100))
    .map(([lap, length]) => lap | length);
  const word = fc.oneof(
    { arbitrary: marker, weight: 9 },
    fc.nat(120).map((length) => BATCH | length),
    fc.nat(99_999),
    fc.integer(),
  );
  let frames = 0;
  for (const rubbish of fc.sample(fc.array(word, { minLength: 1 }), { seed: 2, numRuns: 100 })) {
    const words = offer(connect(t, b), b);
    words.forEach((_, i) => (words[i] = rubbish[i % rubbish.length]));
    b.progress();
    frames += b.frames.length;
    if (b.frames.splice(0).some(({ payload }) => payload.length > HELLO.maxPayload)) t.fail('too long');
    b.btl.forget(0);
  }
  t.ok(frames > 100 && b.events.length > 0);
});

t.test("a restarted peer's ring waits for its card, and an old one is not used", async (t) => {
  const [old, b, cards] = openPair(t);
  const first = b.rail(0);
  const restarted = openRank(t, 0, [...cards], { incarnation: 1 });
  restarted.send(1, 2);
  t.same(b.drain(), []);
  cards[0] = restarted.card;
  b.btl.forget(0);
  old.send(1, 1);
  t.same(b.drain(), [2]);
  t.not(b.rail(0), first);
  b.send(0, 3);
  t.same([restarted.drain(), old.drain(), b.events], [[3], [], []]);
});

t.test('descriptors are taken on first use, and all are given back', async (t) => {
  const before = descriptors();
  const [a, b] = openPair(t);
  const idle = descriptors();
  a.rail(1);
  t.equal(descriptors(), idle);
  a.send(1, 0);
  b.send(0, 0);
  [a, b].forEach((rank) => rank.progress());
  t.equal(descriptors(), idle + 4);
  [a, b].forEach((rank) => rank.btl.close());
  t.equal(descriptors(), before + 2, 'the pollers remain');
});
