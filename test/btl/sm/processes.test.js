import { createInterface } from 'node:readline';
import t from 'tap';
import { sockets } from '../../../dist/lib/base/sockets.js';
import { start } from '../../support/run.js';
import { forbidder, unshared } from './confine.js';
import { openRank, pattern, span } from './harness.js';

const FEW_DESCRIPTORS = ['sh', '-c', 'ulimit -n 64; exec "$@"', 'sh'];

/** Rank 0 here, and rank 1 in a process that plays a scene of programs/peer.js. */
async function withPeer(t, scene, prefix = []) {
  const cards = [];
  const rank = openRank(t, 0, cards);
  const [command, ...args] = [
    ...prefix,
    process.execPath,
    'test/btl/sm/programs/peer.js',
    scene,
    JSON.stringify(rank.card),
  ];
  const { child, finished } = start(command, args, { input: null });
  t.teardown(() => child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const hear = async () => JSON.parse((await lines.next()).value);
  cards[1] = await hear();
  return { rank, cards, child, finished, hear, cue: () => child.stdin.write('\n') };
}

function offerTarget(rank) {
  const target = new Uint8Array(100);
  const region = rank.rail(1).expose(span(target), 'write');
  rank.send(1, 0, region.key);
  return { target, region };
}

t.test('frames outlive a writer that is killed before its reader accepts', async (t) => {
  const { rank, finished } = await withPeer(t, 'sendAndDie');
  t.equal((await finished).signal, 'SIGKILL');
  t.same(rank.drain(), [1, 2, 3]);
  t.notOk(rank.send(1, 0));
  rank.progress();
  t.same(rank.events, [], 'a death is not a failed rail');
  t.ok(rank.btl.arm());
  t.equal(rank.poller.wait(0), 0, 'nor does it keep the survivor awake');
});

t.test("another process under a dead rank's name is sent nothing", async (t) => {
  const { rank, cards, finished } = await withPeer(t, 'exit');
  await finished;
  const listener = sockets.listenUnix(cards[1].addresses.sm.name);
  t.notOk(rank.send(1, 0));
  const connection = sockets.accept(listener);
  t.equal(sockets.read(connection, new Uint8Array(100), 0, 100), 0);
  [connection, listener].forEach(sockets.close);
});

t.test('a region does not close under a stalled put', async (t) => {
  const { rank, hear, cue } = await withPeer(t, 'stallInPut');
  const { target, region } = offerTarget(rank);
  t.equal(await hear(), 'claimed');
  t.notOk(region.close());
  rank.btl.forget(1);
  t.notOk(region.close(), 'even once its rail has closed');
  cue();
  t.equal(await hear(), true);
  t.ok(region.close());
  t.same(target, pattern(100));
});

t.test('a writer killed inside a put does not hold the region', async (t) => {
  const { rank, hear, child, finished } = await withPeer(t, 'stallInPut');
  const { region } = offerTarget(rank);
  await hear();
  t.notOk(region.close());
  child.kill('SIGKILL');
  await finished;
  t.ok(region.close());
});

t.test('a get from a dead peer fails', async (t) => {
  const { rank, hear, cue, finished } = await withPeer(t, 'expose');
  await hear();
  rank.progress();
  const get = () => rank.copy('get', 1, span(new Uint8Array(100)), rank.frames[0].payload);
  t.equal(get(), true);
  cue();
  await finished;
  t.equal(get(), false);
});

t.test('a put that the system forbids is refused, and leaves the region free', async (t) => {
  const { rank, hear } = await withPeer(t, 'put', forbidder(t)('process_vm_writev'));
  const { target, region } = offerTarget(rank);
  t.equal(await hear(), 'refused');
  t.ok(region.close());
  t.same(target, new Uint8Array(100));
  t.equal(rank.rail(1).expose(span(target), 'write'), undefined);
});

const { prefix, skip } = unshared('--pid', '--fork', '--kill-child');
t.test('a copy crosses pid namespaces only where the peer has a pid', { skip }, async (t) => {
  const inner = await withPeer(t, 'expose', prefix);
  await inner.hear();
  inner.rank.progress();
  const into = new Uint8Array(100);
  t.equal(inner.rank.copy('get', 1, span(into), inner.rank.frames[0].payload), true);
  t.same(into, pattern(100));

  const outward = await withPeer(t, 'putOnCue', prefix);
  // Once the peer has taken the ring, it says that it may not copy, and no key is offered.
  offerTarget(outward.rank);
  outward.cue();
  t.equal(await outward.hear(), 'refused');
});

t.test('a writer with no descriptors left says so, and mends', async (t) => {
  const { rank, hear } = await withPeer(t, 'sendWithNoDescriptors', FEW_DESCRIPTORS);
  t.match(await hear(), { refused: true, events: [/^down: .*EMFILE/, 'up', 'ready'], sent: true });
  t.same(rank.drain(), [2]);
});

t.test('a reader with no descriptors left loses nothing', async (t) => {
  const { rank, hear, cue } = await withPeer(t, 'receiveWithNoDescriptors', FEW_DESCRIPTORS);
  rank.send(1, 7);
  cue();
  const { early, late, warnings } = await hear();
  t.same([early, late, warnings.length], [[], [7], 1]);
  t.match(warnings[0], /EMFILE.*ulimit -n/);
});
