// Collectives and value calls as requests, and progress().
import assert from 'node:assert/strict';
import { setImmediate, setTimeout } from 'node:timers/promises';
import * as hawser from 'hawser';
import { liveMegabytes, outcomeOf, play } from './scene.js';

const { ANY_SOURCE, ANY_TAG, NO_RANK, progress, testAll, testAny, testSome, waitAll, waitAny } = hawser;
const EMPTY = { source: NO_RANK, tag: ANY_TAG, bytes: 0, count: 0 };
const LONG = 2 ** 20;

function until(test) {
  for (;;) {
    const result = test();
    if (result) return result;
  }
}

/** Each gives the completions of one call that reported something. */
const REPORTERS = {
  waitAny: async (list) => [await waitAny(list)],
  waitAnySync: (list) => [hawser.waitAnySync(list)],
  waitSome: hawser.waitSome,
  waitSomeSync: hawser.waitSomeSync,
  testAny: (list) => [until(() => testAny(list))],
  testSome: (list) => until(() => [testSome(list)].find(({ length }) => length > 0)),
  waitAll: async (list) => completionsOf(list, await waitAll(list)),
  waitAllSync: (list) => completionsOf(list, hawser.waitAllSync(list)),
  testAll: (list) =>
    completionsOf(
      list,
      until(() => testAll(list)),
    ),
};

function completionsOf(list, statuses) {
  return statuses.map((status, index) => ({ index, status })).filter(({ index }) => list[index]);
}

/** The reasons of the rejections that `act` leaves unhandled. */
async function unhandledIn(act) {
  const codes = [];
  const note = ({ code }) => codes.push(code);
  process.on('unhandledRejection', note);
  await act();
  await setTimeout(5);
  process.off('unhandledRejection', note);
  return codes;
}

// The first progress() of every scene comes before init.
progress();

await play({
  async lists(world) {
    const other = 1 - world.rank;
    for (const [name, report] of Object.entries(REPORTERS)) {
      const sum = new Int32Array(LONG / 16).fill(1);
      const list = [
        null,
        world.allreduce(sum, sum, 'sum'),
        world.irecv(new Int16Array(8), other, 1),
        undefined,
        world.recvValue(other, 2),
        world.sendValue(name, other, 2),
        world.isend(new Int16Array(3), other, 1),
        world.allgatherValue(world.rank),
        world.recvArray(Uint8Array, NO_RANK),
      ];
      const statuses = new Map();
      while (statuses.size < 7) {
        for (const { index, status } of await report(list)) {
          assert(!statuses.has(index), `${name} reported ${index} twice`);
          statuses.set(index, status);
        }
      }
      for (const index of [1, 4, 5, 7, 8]) assert.deepEqual(statuses.get(index), EMPTY);
      assert.deepEqual(statuses.get(2), { source: other, tag: 1, bytes: 6, count: 3 });
      assert.equal(await waitAny(list), undefined);
      assert(sum.every((element) => element === 2));
      assert.deepEqual([list[4].waitSync().value, await list[7], list[7].test()], [name, [0, 1], true]);
    }
    return Object.keys(REPORTERS).length;
  },

  async holes(world) {
    const holes = [null, undefined];
    for (const all of [waitAll, hawser.waitAllSync, testAll])
      assert.deepEqual(await all(holes), [EMPTY, EMPTY]);
    for (const any of [waitAny, hawser.waitAnySync, testAny]) assert.equal(await any(holes), undefined);
    for (const some of [hawser.waitSome, hawser.waitSomeSync, testSome])
      assert.deepEqual(await some(holes), []);
    const into = new Int32Array(1);
    const list = [null, world.recvInit(into, 0), undefined, world.sendInit(Int32Array.of(7), 0)];
    assert.throws(() => hawser.startAll([...list, 0]), /requests\[4\]/);
    hawser.startAll(list);
    await waitAll(list);
    assert.throws(() => testAll([world.barrier().then()]), /requests\[0\].*not be another promise/);
    return into[0];
  },

  async activity(world) {
    const uses = {
      nothing: () => {},
      inspected: (pending) => void console.error(pending),
      awaited: async (pending) => void (await pending),
      then: (pending) => pending.then(),
      all: (pending) => Promise.all([pending]),
      tested: (pending) => until(() => pending.test()),
      blockedOn: (pending) => pending.waitSync(),
    };
    const active = [];
    for (const [name, use] of Object.entries(uses)) {
      const pending = world.barrier();
      assert(pending instanceof Promise);
      await use(pending);
      await world.barrier();
      if ((await waitAny([pending])) !== undefined) active.push(name);
    }
    const unfinished = world.recvValue(0);
    void unfinished.then();
    const waiting = waitAny([unfinished]);
    await world.sendValue(1, 0);
    if ((await waiting) !== undefined) active.push('unfinished');
    return active;
  },

  /** Whether a report settles the promise before one made later that is resolved already. */
  async settling(world) {
    const pending = world.recvValue(0);
    world.sendValueSync('first', 0);
    until(() => pending.test());
    return (await Promise.race([pending, Promise.resolve({ value: 'second' })])).value;
  },

  async failures(world) {
    const failing = () => world.recvValue(0, 1, { timeoutMs: 1 });
    const bad = () => world.sendValue(1, 99);
    const slow = () => {
      void setTimeout(20).then(() => world.sendValue(0, 0, 2));
      return world.recvValue(0, 2);
    };
    const fails = (attempt, code = 'HAWSER_TIMEOUT') => assert.rejects(async () => attempt(), { code });
    const acts = {
      ignored: () => void bad(),
      async tested() {
        const pending = failing();
        await fails(() => until(() => pending.test()));
        for (const again of [() => pending.test(), () => pending.waitSync()]) await fails(again);
        assert.equal(testAny([pending]), undefined);
      },
      blockedOn: () => fails(() => failing().waitSync()),
      duringWait: () => fails(() => waitAll([slow(), failing()])),
      beforeWait: () => fails(() => waitAll([slow(), bad()]), 'HAWSER_INVALID_RANK'),
      second: () => fails(() => waitAll([failing(), bad()])),
      async secondAwaited() {
        const second = bad();
        await fails(() => waitAll([failing(), second]));
        await fails(() => second, 'HAWSER_INVALID_RANK');
      },
      passedOver: () => waitAny([world.isend(new Uint8Array(0), NO_RANK), bad()]),
    };
    for (const [name, report] of Object.entries(REPORTERS))
      acts[name] = () => fails(() => report([failing()]));
    const unhandled = {};
    for (const [name, act] of Object.entries(acts)) {
      const codes = await unhandledIn(act);
      if (codes.length > 0) unhandled[name] = codes;
    }
    return unhandled;
  },

  /** None of these loops lets the event loop turn. */
  overlap(world) {
    const sums = [0, 1, 2].map(() => new Float64Array(LONG / 4).fill(world.rank + 1));
    const total = (world.size * (world.size + 1)) / 2;
    const first = world.allreduce(sums[0], sums[0], 'sum');
    until(() => first.test());
    world.allreduce(sums[1], sums[1], 'sum').waitSync();
    const third = world.allreduce(sums[2], sums[2], 'sum');
    while (!sums[2].every((element) => element === total)) progress();
    third.waitSync();
    return sums.every((sum) => sum.every((element) => element === total));
  },

  /** progress() alone opens a connection, moves a long message, and runs a timer. */
  async progressAlone(world) {
    const other = 1 - world.rank;
    const into = new Uint8Array(4 * LONG);
    const requests = [world.irecv(into, other), world.isend(new Uint8Array(4 * LONG).fill(1), other)];
    while (into.includes(0)) progress();
    await waitAll(requests);
    const timed = world.recvValue(world.rank, 0, { timeoutMs: 1 });
    for (const end = performance.now() + 5; performance.now() < end;);
    progress();
    world.sendValueSync('too late', world.rank);
    const outcome = await outcomeOf(() => timed);
    const last = world.barrier();
    await world.barrier();
    await hawser.finalize();
    progress();
    return [outcome, last.test()];
  },

  async growth(world) {
    const loop = (count) => {
      for (let left = count; left > 0; left--) world.recvValue(NO_RANK).waitSync();
      return liveMegabytes();
    };
    const before = loop(1000);
    const grown = loop(100_000) - before;
    await setImmediate();
    return grown;
  },

  async checkpointAfterReport(world) {
    hawser.restoreSync();
    world.barrier().waitSync();
    return outcomeOf(() => hawser.checkpointSync(0));
  },

  /** No rank knows who will send to it. Once its own messages are matched, each enters a barrier and polls on. */
  async sparseExchange(world, killed) {
    const { rank, size } = world;
    const sendsTo = (from, round) =>
      [...Array(size).keys()].filter((to) => (from * 5 + to * 3 + round) % 4 === 0);
    let history = 0;
    for (let round = 0; round < 12; round++) {
      const sends = sendsTo(rank, round).map((to) =>
        world.isend(new Int32Array(1 + rank * 3000).fill(round), to, round, { mode: 'synchronous' }),
      );
      const senders = [];
      for (let barrier; !barrier?.test();) {
        const found = world.iprobe(ANY_SOURCE, round);
        if (found !== undefined) {
          const { array, source } = world.recvArraySync(Int32Array, found.source, round);
          assert.deepEqual(array, new Int32Array(1 + source * 3000).fill(round));
          senders.push(source);
        }
        if (barrier === undefined && testAll(sends)) barrier = world.barrier();
        // How often the loop runs is chance, and a replay that ran it any other number of times would send other data.
        history++;
        if (hawser.stats().restarts === 0) progress();
      }
      const expected = [...Array(size).keys()].filter((from) => sendsTo(from, round).includes(rank));
      assert.deepEqual(senders.sort(), expected);
      await world.allgatherValue(history);
      if (round === 7 && rank === Number(killed) && hawser.stats().restarts === 0)
        process.kill(process.pid, 'SIGKILL');
    }
    return hawser.stats().restarts;
  },
});
