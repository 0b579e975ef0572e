import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { Commit, sendFrame } from '../../support/frames.js';
import { openPair, openRank, pattern } from './harness.js';

const SMALL_RING = { env: { HAWSER_SM_RING_SIZE: '8K', HAWSER_SM_MAX_SEND_SIZE: '2K' } };

function fill(rank, peer) {
  let count = 0;
  while (rank.send(peer, count, pattern(100))) count++;
  return count;
}

t.test('only ranks on this host with sm are in reach', async (t) => {
  const [a, , cards] = openPair(t);
  openRank(t, 2, cards, { hostId: 'elsewhere' });
  cards[3] = { ...cards[1], addresses: {} };
  t.same(
    [0, 1, 2, 3].map((peer) => a.btl.railsTo(peer).length),
    [0, 1, 0, 0],
  );
  t.equal(a.rail(1), a.rail(1));
});

t.test('frames of any length arrive whole and in order, lap after lap', async (t) => {
  const [a, b] = openPair(t, SMALL_RING);
  const source = pattern(4096);
  const length = fc.oneof(fc.nat(130), fc.nat(2048), fc.constant(2048));
  const frames = fc.sample(fc.tuple(length, fc.nat(9), fc.boolean(), fc.nat(20)), { seed: 1, numRuns: 5000 });
  const sent = frames.map(([length, offset, more, pause], id) => {
    const header = new Int32Array(HEADER_WORDS).map((_, i) => Math.floor(id / (i + 1)) * i - 5);
    while (!sendFrame(a.rail(1), header, source, offset, length, more ? Commit.Soon : Commit.Now))
      b.progress();
    if (pause === 0) b.progress();
    return { peer: 0, header, payload: source.slice(offset, offset + length) };
  });
  b.progress();
  t.ok(isDeepStrictEqual(b.frames, sent));
});

t.test('old payload bytes never pass for a frame', async (t) => {
  const [a, b] = openPair(t, SMALL_RING);
  const ids = [];
  for (let id = 0; id < 2000; id++) {
    const markers = new Int32Array(id % 5 === 0 ? 200 : 0).fill(id % 3 ? 0x35000000 : 0x4a000000);
    a.send(1, id, new Uint8Array(markers.buffer));
    ids.push(...b.drain());
  }
  t.ok(isDeepStrictEqual(ids, [...Array(2000).keys()]));
});

t.test('the first frame of a burst wakes its reader, with no flush', async (t) => {
  const [a, b] = openPair(t);
  a.send(1, 1);
  b.drain();
  t.ok(b.btl.arm());
  a.send(1, 2, undefined, true);
  t.equal(b.poller.wait(0), 1);
  a.send(1, 3, undefined, true);
  t.same(b.drain(), [2, 3]);
});

t.test('a sink that says so leaves the next frame for the next poll', async (t) => {
  const ids = [];
  const [a, b] = openPair(t, { sinkOf: () => ({ receive: (rail, words, at) => ids.push(words[at]) !== 2 }) });
  for (const id of [1, 2, 3, 4]) a.send(1, id);
  while (ids.length === 0) b.poller.wait(0) || b.btl.poll();
  t.same(ids, [1, 2]);
  t.notOk(b.btl.arm());
  b.btl.poll();
  t.same(ids, [1, 2, 3, 4]);
});

t.test('only a sleeping reader is signalled, and only once', async (t) => {
  const [a, b] = openPair(t);
  t.ok(b.btl.arm());
  a.send(1, 1);
  t.ok(b.poller.wait(0), 'the first frame wakes it through the listener');
  b.drain();
  a.send(1, 2);
  t.equal(b.poller.wait(0), 0);
  t.notOk(b.btl.arm(), 'it may not sleep on a waiting frame');
  b.drain();
  t.ok(b.btl.arm());
  a.send(1, 3);
  t.equal(b.poller.wait(0), 1);
  a.send(1, 4);
  t.equal(b.poller.wait(0), 0);
  b.drain();
  b.btl.arm();
  b.btl.disarm();
  a.send(1, 5);
  t.equal(b.poller.wait(0), 0);
});

t.test('a writer sleeps on a full ring until there is room', async (t) => {
  const [a, b] = openPair(t, SMALL_RING);
  const count = fill(a, 1);
  a.progress();
  t.same(a.events, []);
  t.ok(a.btl.arm());
  t.equal(b.drain().length, count);
  t.equal(a.poller.wait(0), 1);
  t.notOk(a.btl.arm());
  a.progress();
  t.same(a.events, ['ready']);
  t.ok(a.send(1, 0, pattern(2048)));
});

t.test('one poll takes a bounded number of frames', async (t) => {
  const [a, b] = openPair(t);
  const count = fill(a, 1);
  b.poller.wait(0);
  t.ok(b.btl.poll() < count);
  t.equal(b.drain().length, count);
});

t.test('ranks may differ in their settings', async (t) => {
  const cards = [];
  const [a, b] = [openRank(t, 0, cards), openRank(t, 1, cards, SMALL_RING)];
  const payload = pattern(a.rail(1).record.maxSendSize);
  a.send(1, 1, payload);
  b.progress();
  t.ok(isDeepStrictEqual(b.frames[0].payload, payload));
});
