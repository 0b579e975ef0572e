import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { Handshake } from '../../../dist/btl/net/handshake.js';
import { READABLE, WRITABLE } from '../../../dist/lib/base/poller.js';
import { sockets, WOULD_BLOCK } from '../../../dist/lib/base/sockets.js';
import { SECRET } from '../sm/harness.js';
import { carry, news, openPair, openRank, until } from '../tcp/harness.js';

const GREETING = { service: 0, channel: 0, from: 1, fromIncarnation: 0, to: 0, toIncarnation: 0 };

function knock(rank, bytes = '') {
  const fd = sockets.connectTcp('127.0.0.1', rank.btl.address.port, '', '');
  sockets.waitFor(fd, WRITABLE, -1);
  if (bytes.length > 0) sockets.write(fd, Buffer.from(bytes), 0, bytes.length);
  return fd;
}

/** Waits for the listener to hang up, and counts the bytes that it sent first. */
function bytesBeforeHangUp(rank, fd) {
  let total = 0;
  until([rank], () => {
    const count = sockets.read(fd, new Uint8Array(256), 0, 256);
    total += Math.max(count, 0);
    return count <= 0 && count !== WOULD_BLOCK;
  });
  sockets.close(fd);
  return total;
}

function assertUnharmed(t, a, b) {
  t.ok(carry(b, a, 0, 1) && carry(a, b, 1, 2));
  t.same([a.frames, news(a), news(b), a.warnings], [[], [], [], []]);
}

t.test('a scan, an HTTP request and noise are dropped unanswered', async (t) => {
  const [a, b] = openPair(t);
  sockets.close(knock(a));
  t.equal(bytesBeforeHangUp(a, knock(a, 'GET / HTTP/1.1\r\n\r\n')), 0);
  const property = fc.property(
    fc.uint8Array({ minLength: 76, maxLength: 200 }),
    fc.boolean(),
    (noise, magic) => {
      if (magic) noise.set(Buffer.from('HWS1'));
      return bytesBeforeHangUp(a, knock(a, noise)) === 0;
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
  assertUnharmed(t, a, b);
});

t.test('silent connections hold few descriptors, and not for long', async (t) => {
  const [a, b] = openPair(t);
  const before = readdirSync('/proc/self/fd').length;
  const silent = Array.from({ length: 400 }, (_, index) => {
    if (index % 50 === 0) a.progress();
    return knock(a);
  });
  a.progress();
  t.ok(readdirSync('/proc/self/fd').length - before - silent.length <= 128);
  assertUnharmed(t, a, b);
  a.skip(5000);
  t.same(new Set(silent.map((fd) => bytesBeforeHangUp(a, fd))), new Set([0]));
});

t.test("another job's rank gets nowhere, and is told so", async (t) => {
  const [a, b, cards] = openPair(t);
  carry(b, a, 0, 0);
  const stranger = openRank(t, 1, [cards[0]], { secret: Buffer.alloc(32, 8) });
  until([stranger, a], () => !stranger.send(0, 9) && news(stranger).length > 0);
  t.match(news(stranger)[0], /not this rank/);
  assertUnharmed(t, a, b);
});

t.test('a signed greeting is dropped unless it names this rank and a link of it', async (t) => {
  const [a, b] = openPair(t);
  for (const wrong of [
    { to: 2 },
    { toIncarnation: 1 },
    { from: 0 },
    { from: 4 },
    { service: 1 },
    { service: 9 },
    { channel: 1 },
  ]) {
    const fd = knock(a);
    new Handshake(fd, SECRET).sendGreeting({ ...GREETING, ...wrong });
    t.equal(bytesBeforeHangUp(a, fd), 0, JSON.stringify(wrong));
  }
  assertUnharmed(t, a, b);
});

t.test('a recording of a handshake holds no secret, and cannot be played again', async (t) => {
  const [a, b, cards] = openPair(t);
  const tap = sockets.listenTcp('127.0.0.1', 0);
  const viaTap = { ...cards[0], addresses: { tcp: { ...a.btl.address, port: sockets.localPort(tap) } } };
  const recorded = openRank(t, 1, [viaTap]);
  recorded.send(0, 0);
  sockets.waitFor(tap, READABLE, -1);
  const ends = [sockets.accept(tap), knock(a)];
  const tapes = [[], []];
  until([recorded, a], () => {
    for (const [side, fd] of ends.entries()) {
      const bytes = Buffer.alloc(256);
      const count = Math.max(0, sockets.read(fd, bytes, 0, 256));
      sockets.write(ends[1 - side], bytes, 0, count);
      tapes[side].push(...bytes.subarray(0, count));
    }
    return recorded.events.includes('ready');
  });
  t.notOk(Buffer.from(tapes.flat()).includes(SECRET.subarray(0, 8)));

  a.btl.forget(1);
  carry(b, a, 0, 0);
  t.ok(bytesBeforeHangUp(a, knock(a, tapes[0])) < tapes[1].length, 'it gets a challenge and no verdict');
  assertUnharmed(t, a, b);
});

t.test('a job on one host listens on loopback alone', async (t) => {
  const [a] = openPair(t);
  const port = a.btl.address.port.toString(16).toUpperCase().padStart(4, '0');
  t.match(readFileSync('/proc/self/net/tcp', 'utf8'), `0100007F:${port} 00000000:0000 0A`);
  t.same(a.btl.address.at, []);
});

t.test('a port range with no free port is an error that names it', async (t) => {
  const { port } = openRank(t, 0, []).btl.address;
  t.throws(() => openRank(t, 1, [], { env: { HAWSER_PORT_RANGE: `${port}-${port}` } }), {
    code: 'HAWSER_INVALID_SETTING',
    message: new RegExp(`--port-range ${port}-${port} \\(EADDRINUSE`),
  });
});
