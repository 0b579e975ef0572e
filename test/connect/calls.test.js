// A connection as a communicator, with both its ends in this process.
import { setTimeout as sleep } from 'node:timers/promises';
import { ANY_SOURCE, connect, listen, progress, stats, waitAll, waitAny, waitAnySync } from 'hawser';
import t from 'tap';
import { accept, call, host, numbers, open, pair, same, secret, withSettings } from './support.js';

const used = (comm) =>
  stats(comm)
    .rails.filter(({ bytesSent }) => bytesSent > 0)
    .map(({ btl }) => btl);
const both = (ends, action) => Promise.all(ends.map(action));

async function exchange(t, ends) {
  for (const length of [0, 1, 5000, 200_000, 3_000_000]) {
    const got = await both(ends, async (end) => {
      const into = new Int32Array(length);
      await end.sendrecv(numbers(length, end.rank), 1 - end.rank, into, 1 - end.rank);
      return same(into, numbers(length, 1 - end.rank));
    });
    t.same(got, [true, true], `${length} elements`);
  }
}

for (const [btl, env] of [
  ['sm', {}],
  ['tcp', { HAWSER_BTL: 'tcp' }],
]) {
  t.test(`messages, values and collectives on ${btl}`, async (t) => {
    const ends = await pair(t, env);
    const [served, caller] = ends;
    t.match(ends, [
      { rank: 0, size: 2 },
      { rank: 1, size: 2 },
    ]);
    served.sendValueSync('the listener speaks first', 1, 4);
    t.same(caller.recvValueSync(), { value: 'the listener speaks first', source: 0, tag: 4 });
    await exchange(t, ends);
    const value = { map: new Map([[1, 2n]]), array: numbers(300_000) };
    const [, { value: got }] = await Promise.all([caller.sendValue(value, 0), served.recvValue()]);
    t.ok(got.map.get(1) === 2n && same(got.array, value.array));
    t.same(await both(ends, (end) => end.allreduceValue(end.rank + 1, 'sum')), [3, 3]);
    const flipped = await both(await both(ends, (end) => end.dup()), (end) => end.split(0, -end.rank));
    t.same(await both(flipped, (end) => end.bcastValue(end === flipped[0] ? 'listener' : 'caller')), [
      'caller',
      'caller',
    ]);
    t.same(await both(ends, (end) => end.stopRequested()), [false, false]);
    t.same(ends.map(used), [[btl], [btl]]);
    t.match(stats(served), { puts: 0, gets: 0, sharedSteps: 0, malformed: 0 });
    const mismatched = await Promise.allSettled([served.bcastValue(1, 1), caller.barrier()]);
    t.match(mismatched, Array(2).fill({ reason: { code: 'HAWSER_COLLECTIVE_MISMATCH' } }));
  });

  t.test(`after a rest on ${btl}, a message wakes its receiver, and a full rail its sender`, async (t) => {
    const ends = await pair(t, env);
    const [served, caller] = ends;
    await exchange(t, ends);
    for (let round = 0; round < 3; round++) {
      await sleep(30);
      const data = numbers(10_000, round);
      const sends = Array.from({ length: 30 }, () => caller.isend(data, 0));
      for (let count = 0; count < 30; count++) t.ok(same(served.recvArraySync(Int32Array).array, data));
      await waitAll(sends);
      const own = served.isend(numbers(round * 50_000), 0);
      await sleep(30);
      t.equal(served.recvArraySync(Int32Array, 0).array.length, round * 50_000);
      await own;
    }
  });

  t.test(`free on ${btl} delivers what was sent, and then the peer's calls fail`, async (t) => {
    const [served, caller] = await pair(t, env);
    const waiting = t.rejects(caller.recvValue(), { code: 'HAWSER_FINALIZED', message: /was freed/ });
    const long = caller.isend(numbers(1_000_000), 0, 1);
    for (let count = 0; count < 100; count++) caller.sendValue(count, 0, 2);
    caller.free();
    caller.free();
    t.throws(() => caller.sendValueSync(0, 0), { code: 'HAWSER_INVALID_STATE', message: /freed/ });
    await waiting;
    await sleep(20);
    t.ok(same((await served.recvArray(Int32Array, 1, 1)).array, numbers(1_000_000)));
    await long;
    await t.rejects(served.recvValue(ANY_SOURCE, 3), { code: 'HAWSER_PEER_LEFT', message: /closed/ });
    for (let count = 0; count < 100; count++) t.equal(served.recvValueSync().value, count);
    for (const next of [
      () => served.recvValueSync(),
      () => served.sendValueSync(0, 1),
      () => served.barrierSync(),
    ])
      t.throws(next, { code: 'HAWSER_PEER_LEFT' });
  });
}

t.test('one wait covers several connections, and a blocked thread moves them all', async (t) => {
  const pairs = [await pair(t), await pair(t, { HAWSER_BTL: 'tcp' }), await pair(t)];
  const receives = pairs.map(([served]) => served.irecv(new Int32Array(500_000)));
  pairs[1][1].isend(numbers(500_000), 0);
  t.equal(waitAnySync(receives).index, 1);
  pairs[2][1].isend(numbers(500_000), 0);
  t.equal((await waitAny(receives)).index, 2);
  const into = new Int32Array(1);
  pairs[1][0].irecv(into);
  pairs[1][1].isend(Int32Array.of(7), 0);
  while (into[0] === 0) progress();
  await t.rejects(receives[0].wait({ timeoutMs: 5 }), { code: 'HAWSER_TIMEOUT' });
});

t.test('idle connections are not polled', async (t) => {
  const pairs = [];
  for (let count = 0; count < 10; count++) pairs.push(await pair(t));
  for (const ends of pairs) await both(ends, (end) => end.barrier());
  const sources = pairs[0][0].member.stack.engine.progress.btls;
  const [rings] = sources;
  t.ok(sources.length <= 3, 'each transport is polled once for all');
  pairs[0][0].sendValueSync(0, 1);
  pairs[0][1].recvValueSync();
  t.ok(rings.awake.length > 0);
  while (rings.awake.length > 0) await sleep(10);
});

t.test('the two ends may have different settings', async (t) => {
  const small = {
    ...{ HAWSER_CREDIT: '4K', HAWSER_SM_MAX_SEND_SIZE: '2K', HAWSER_SM_RING_SIZE: '8K' },
    ...{ HAWSER_TCP_MAX_SEND_SIZE: '16K', HAWSER_SYNCHRONOUS_SENDS: '1' },
  };
  const faults = { HAWSER_FAULTS: 'drop=0.05,corrupt=0.05,reorder=0.05,duplicate=0.05' };
  for (const [env, callerEnv, btl] of [
    [small, {}, 'sm'],
    [{}, { ...small, HAWSER_BTL: 'tcp' }, 'tcp'],
    [{}, faults, 'sm'],
  ]) {
    const ends = await pair(t, env, callerEnv);
    await exchange(t, ends);
    await both(ends, (end) => end.barrier());
    t.same(ends.map(used), [[btl], [btl]]);
    if (callerEnv === faults) t.ok(stats(ends[0]).retransmits > 0);
  }
  const { port } = await open(t, { HAWSER_BTL: 'sm' });
  await t.rejects(call(port, { HAWSER_BTL: 'tcp' }), /listener has sm, and the caller tcp/);
});

t.test('windows and files are refused', async (t) => {
  const [served] = await pair(t);
  const box = { shape: [1], start: [0], size: [1] };
  const refusal = { code: 'HAWSER_INVALID_STATE', message: /needs a job/ };
  await t.rejects(served.window(Int32Array, 1), refusal);
  await t.rejects(served.writeArray('never.npy', numbers(1), box), refusal);
  t.throws(() => served.readArraySync('never.npy', numbers(1), box), refusal);
});

t.test('bad arguments, and calls that cannot succeed, say why', async (t) => {
  const listener = await open(t, {}, { host: 'localhost' });
  const { port } = listener;
  const invalid = (message) => ({ code: 'HAWSER_INVALID_ARGUMENT', message });
  await t.rejects(listen(), invalid(/secret is required/));
  await t.rejects(listen({ secret: 'short' }), invalid(/only 5 bytes/));
  await t.rejects(listen({ secret, prot: 1 }), invalid(/no option 'prot'/));
  await t.rejects(connect({ secret, port }), invalid(/host must be/));
  await t.rejects(connect({ secret, host, port: 70_000 }), invalid(/port must be/));
  await t.rejects(call(port, {}, { secret: `not ${secret}` }), invalid(/another secret/));
  await t.rejects(listen({ secret, port }), { code: 'HAWSER_SYSTEM', message: /EADDRINUSE/ });
  await t.rejects(
    withSettings({ HAWSER_RECOVER: '1' }, () => listen({ secret })),
    /under --recover: a replay/,
  );
  await t.rejects(call(port, { HAWSER_RECOVER: '1' }), /under --recover: a replay/);
  (await call(String(port), {}, { host: 'localhost', secret: Buffer.from(secret) })).free();
  await t.rejects((await accept(listener)).recvValue(), { code: 'HAWSER_PEER_LEFT' });
  await listener.close();
  await t.rejects(call(port), { code: 'HAWSER_UNREACHABLE', message: /ECONNREFUSED/ });
});

t.test('closing a listener ends its loop, and leaves the connections that it gave out', async (t) => {
  const env = { HAWSER_BTL: 'tcp' };
  const listener = await open(t, env);
  const [first, second] = [await call(listener.port), await call(listener.port)];
  const accepted = [];
  for await (const comm of listener) {
    accepted.push(comm);
    await listener.close();
  }
  t.equal(accepted.length, 1);
  await t.rejects(second.recvValue(), { code: 'HAWSER_PEER_LEFT' });
  await t.rejects(call(listener.port), { code: 'HAWSER_UNREACHABLE', message: /has closed/ });
  await exchange(t, [accepted[0], first]);
  const next = await open(t, {}, { port: listener.port, secret: `new ${secret}` });
  const third = await call(listener.port, {}, { secret: `new ${secret}` });
  await exchange(t, [await accept(next), third]);
});
