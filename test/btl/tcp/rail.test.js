import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { NO_BYTES } from '../../../dist/lib/base/bytes.js';
import { sockets } from '../../../dist/lib/base/sockets.js';
import { Commit, sendFrame } from '../../support/frames.js';
import { checkPattern, pattern } from '../../support/pattern.js';
import { carry, news, openPair, openRank, until } from './harness.js';

const HOUR_MS = 3_600_000;
const descriptors = () => readdirSync('/proc/self/fd').length;
const ids = (rank) => rank.frames.map((frame) => frame.header[0]);

t.test('connects on first use, and carries frames of every size', async (t) => {
  const [a, b] = openPair(t);
  const before = descriptors();
  t.equal(a.rail(1).device, 'lo');
  t.equal(descriptors(), before);
  t.equal(a.send(1, 0), false);
  until([a, b], () => a.events.includes('ready'));
  for (const size of [
    0,
    1,
    2,
    3,
    48,
    49,
    2047,
    8191,
    8192,
    8195,
    16_384,
    65_537,
    a.rail(1).record.maxSendSize,
    5,
  ]) {
    const frame = carry(a, b, 1, size, pattern(size + 1, size).subarray(1));
    t.same(Buffer.compare(frame.payload, pattern(size + 1, size).subarray(1)), 0, `${size} bytes`);
    t.ok(frame.header.every((word) => word === size));
  }
  t.same([news(a), news(b)], [[], []]);
});

t.test('a burst shares a system call and one offer to the flusher', async (t) => {
  const [a, b] = openPair(t);
  // Grows the buffer, which would otherwise interrupt an offer.
  carry(a, b, 1, 0, pattern(4000, 0));
  const { offer } = a.rail(1).connection.writer;
  // A flusher that never comes, so that the counts do not depend on time.
  const offers = t.capture(offer, 'make', (bytes) => Boolean((offer.bytes = bytes)));
  t.capture(offer, 'reclaim', () => (offer.bytes = NO_BYTES).length);
  const writes = t.capture(sockets, 'write', sockets.write);
  const burst = (count) => {
    for (let id = 0; id < count; id++) a.send(1, id, pattern(8, id), true);
    const early = writes().length;
    a.rail(1).flush();
    until([b], () => b.frames.length === count);
    b.frames.length = 0;
    return { early, late: writes().length, offers: offers().length };
  };
  t.same(burst(1), { early: 1, late: 0, offers: 0 }, 'a lone frame leaves at once');
  t.same(burst(50), { early: 1, late: 1, offers: 1 });
  t.same(burst(50), { early: 0, late: 1, offers: 1 });
  burst(1);
  t.same(burst(1), { early: 1, late: 0, offers: 0 });
});

t.test('committed frames leave with no further call, also those that the kernel refused', async (t) => {
  const [a, b] = openPair(t);
  carry(a, b, 1, 0);
  for (const sizes of [[8], [100_001, 7, 5000]]) {
    const sizeOf = (id) => sizes[id % sizes.length];
    let sent = 0;
    while (sent < 1000 && a.send(1, sent, pattern(sizeOf(sent), sent), true)) sent++;
    t.equal(a.rail(1).connection.writer.blocked, sizes.length > 1);
    until([b], () => b.frames.length === sent);
    t.ok(
      b.frames.splice(0).every(({ payload }, id) => Buffer.compare(payload, pattern(sizeOf(id), id)) === 0),
    );
  }
});

t.test('a full rail refuses, is no failure for an hour, and loses nothing', async (t) => {
  const [a, b] = openPair(t);
  carry(a, b, 1, 0);
  const sizeOf = (id) => [100_001, 7, 5000][id % 3];
  let sent = 0;
  while (a.send(1, sent, pattern(sizeOf(sent), sent), sent % 2 === 0)) sent++;
  a.rail(1).flush();
  a.events.length = 0;
  a.skip(HOUR_MS);
  a.progress();
  until([a, b], () => b.frames.length === sent && a.events.length > 0);
  t.doesNotThrow(() => b.frames.forEach(({ payload }, id) => checkPattern(payload, id)));
  t.same(
    b.frames.map(({ payload }) => payload.length),
    ids(b).map(sizeOf),
  );
  t.same(a.events, ['ready']);
});

t.test('lent payloads arrive whole, and a full rail keeps at most one', async (t) => {
  const [a, b] = openPair(t);
  carry(a, b, 1, 0);
  const header = new Int32Array(HEADER_WORDS);
  const { writer } = a.rail(1).connection;
  const lent = [];
  const lend = (id) =>
    sendFrame(a.rail(1), header, (lent[id] = pattern(400_001, id)), 0, 400_001, Commit.Lent);
  let sent = 0;
  for (let fills = 0; fills < 3; fills++) {
    until([a], () => lend(sent) && ++sent);
    while (lend(sent)) sent++;
    t.ok(writer.end - writer.start < 401_000);
    until([a, b], () => b.frames.length === sent);
  }
  t.ok(b.frames.every(({ payload }, id) => Buffer.compare(payload, lent[id]) === 0));
});

t.test('ranks that dial at once keep one connection and every frame, in any order of steps', async (t) => {
  const steps = fc.array(fc.nat(1), { minLength: 12, maxLength: 24 });
  const property = fc.property(steps, (order) => {
    const closers = [];
    const ranks = openPair({ teardown: (close) => closers.push(close) }).slice(0, 2);
    const sent = [0, 0];
    const offer = (rank) => ranks[rank].send(1 - rank, sent[rank]) && ++sent[rank];
    for (const rank of order) {
      offer(rank);
      ranks[rank].poller.wait(0);
    }
    until(ranks, () => [offer(0), offer(1)].every(Boolean));
    until(ranks, () => ranks.every((rank, index) => rank.frames.length === sent[1 - index]));
    const fine = ranks.every(
      (rank) => news(rank).length === 0 && ids(rank).every((id, index) => id === index),
    );
    for (const close of closers) close();
    return fine;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 150 }));
});

t.test('either end may compute for an hour at any step of the handshake', async (t) => {
  for (const dialer of [0, 1]) {
    for (let pauseAt = 0; pauseAt < 6; pauseAt++) {
      const ranks = openPair(t).slice(0, 2);
      ranks[dialer].send(1 - dialer, 0);
      for (let step = 0; step < pauseAt; step++) ranks[step % 2].poller.wait(0);
      for (let round = 0; round < 4; round++) {
        for (const rank of ranks) rank.skip(HOUR_MS / 4);
        ranks[1 - (pauseAt % 2)].progress();
      }
      carry(ranks[dialer], ranks[1 - dialer], 1 - dialer, 1);
      t.same(ranks.flatMap(news), [], `rank ${dialer} dials, with a pause at step ${pauseAt}`);
    }
  }
});

t.test('a damaged prefix resets the connection, which mends itself', async (t) => {
  const [a, b] = openPair(t);
  carry(a, b, 1, 0);
  sockets.write(a.rail(1).connection.fd, new Uint8Array(64).fill(1), 0, 64);
  until([a, b], () => a.events.includes('up') && b.events.includes('up'));
  t.match(news(b), [/^down: .*damaged/, 'up']);
  t.match(news(a), [/^down/, 'up']);
  t.same(b.frames, []);
  t.ok(carry(b, a, 0, 1));
});

t.test('a rail that was reset is up again though the peer is too busy to greet', async (t) => {
  const [a, b] = openPair(t);
  carry(a, b, 1, 0);
  sockets.write(b.rail(0).connection.fd, new Uint8Array(8), 0, 8);
  until([a], () => a.skip(50) && a.events.includes('up'));
  t.match(news(a), [/^down/, 'up']);
  t.ok(carry(a, b, 1, 1));
});

t.test('a rail that has been down for an hour is still dialed several times a second', async (t) => {
  const [a, b, cards] = openPair(t);
  carry(a, b, 1, 0);
  b.rail(0).connection.discard();
  b.btl.network.close();
  until([a], () => news(a).length > 0);
  for (let minute = 0; minute < 60; minute++) {
    a.skip(60_000);
    a.progress();
  }
  t.ok(a.rail(1).dialer.timer.deadline - a.timers.now() <= 250);
  const repaired = openRank(t, 1, cards, { env: { HAWSER_PORT_RANGE: String(b.btl.address.port) } });
  t.ok(carry(a, repaired, 1, 1));
  t.equal(news(a).at(-1), 'up');
  b.rail(0).connection = undefined;
});

t.test('a peer that closes is no failure until it is needed again', async (t) => {
  const [a, b] = openPair(t);
  carry(a, b, 1, 0);
  b.send(0, 1);
  b.btl.forget(0);
  b.close();
  b.close = () => {};
  until([a], () => !a.send(1, 2));
  until([a], () => a.rail(1).connection === undefined);
  t.same([ids(a), news(a)], [[1], []]);
  a.send(1, 2);
  a.skip(1000);
  until([a], () => news(a).length > 0);
  t.match(news(a)[0], /cannot connect to 127.0.0.1 port \d+ \(ECONNREFUSED/);
});

t.test('a restarted rank is let in only once its card is known', async (t) => {
  const [a, old, cards] = openPair(t);
  carry(a, old, 1, 0);
  const restarted = openRank(t, 1, [cards[0]], { incarnation: 1 });
  for (let round = 0; round < 20; round++) {
    t.equal(restarted.send(0, 1), false);
    restarted.skip(100);
    restarted.progress();
    a.progress();
  }
  cards[1] = restarted.card;
  a.btl.forget(1);
  t.ok(carry(restarted, a, 0, 2));
  t.same([news(a), news(restarted)], [[], []]);

  until([old, a], () => !old.send(0, 3) && old.skip(100) && news(old).length > 0);
  t.match(news(old)[0], /not this rank/);
  t.same(a.frames, []);
});

t.test('closing gives back every descriptor', async (t) => {
  const [a, b] = openPair(t);
  const before = descriptors();
  carry(a, b, 1, 0);
  for (const id of [1, 2, 3]) a.send(1, id, undefined, true);
  a.btl.forget(1);
  b.btl.forget(0);
  t.equal(descriptors(), before);
});
