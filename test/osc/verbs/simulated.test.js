// Windows over RDMA in the simulator, where a fault can strike one chosen request.
import assert from 'node:assert/strict';
import t from 'tap';
import { windowsOf } from '../../../dist/lib/osc/windows.js';
import { tcpRail, verbsRail } from '../../sim/rails.js';
import { Simulation } from '../../sim/simulation.js';

const ADAPTER = { atomics: 'adapter' };
const ONE = [verbsRail(), tcpRail()];
const TWO = [verbsRail(), verbsRail({ device: 'hca1' }), tcpRail()];

const simulate = (options) => new Simulation({ size: 2, rails: ONE, hostOf: (rank) => rank, ...options });

/** Gives `verdict` to the next request of a kind. */
function strike({ network }, wanted, verdict) {
  network.onAccess = ({ kind }) => {
    if (kind !== wanted) return 0;
    network.onAccess = undefined;
    return verdict;
  };
}

/** Rank 0 runs `origin` and rank 1 `target`, on a window that is then freed. Gives what rank 0 returned, and rank 1's part. */
async function play(sim, shape, origin, target = () => {}) {
  const [first, second] = await sim.run(async (comm, self) => {
    const window = await comm.window(...shape);
    const result = await (comm.rank === 0 ? origin : target)(window, self);
    await window.free();
    return comm.rank === 0 ? result : window.local;
  });
  return { result: first, part: second };
}

async function put(window, value) {
  window.put(Int32Array.of(value), 1);
  await window.flush(1);
}

const failureOf = (promise) => promise.then(assert.fail, ({ code, message }) => `${code}: ${message}`);

t.test(
  'a flush means that the bytes are in memory, though the adapter acknowledges them sooner',
  async (t) => {
    let local;
    const origin = async (window, self) => {
      await self.sleep(10);
      for (let value = 1; value <= 50; value++) {
        await put(window, value);
        assert.equal(local[0], value);
      }
      return self.clock.now;
    };
    const target = (window, self) => ((local = window.local), self.compute(10_000));
    t.ok((await play(simulate(), [Int32Array, 1], origin, target)).result < 100, 'while the target computes');
  },
);

for (const [when, strayMs, fate] of [
  ['before the target has heard', 100, 'straysLanded'],
  ['after the next flush', 5000, 'straysStopped'],
]) {
  t.test(`a put that was given up for lost, and arrives ${when}`, async (t) => {
    const sim = simulate();
    const origin = async (window, self) => {
      strike(sim, 'put', { strayMs });
      await put(window, 1);
      await put(window, 2);
      await self.sleep(10_000);
    };
    const { part } = await play(sim, [Int32Array, 1], origin, (window, self) => self.compute(1000));
    t.equal(part[0], 2);
    t.equal(sim.network.windowCounts[fate], 1, fate);
  });
}

t.test('an unlock, and a lock behind it, wait for the puts before', async (t) => {
  const sim = simulate();
  let seen;
  const origin = async (window, self) => {
    await window.lock(1);
    await self.sleep(200);
    strike(sim, 'put', 300);
    window.put(Int32Array.of(5), 1);
    await Promise.all([window.unlock(1), window.lock(1)]);
    await window.unlock(1);
  };
  await play(sim, [Int32Array, 1], origin, async (window, self) => {
    await self.sleep(100);
    await window.lock(1);
    [seen] = window.local;
    await window.unlock(1);
  });
  t.equal(seen, 5);
});

t.test('accesses leave a silent adapter within 2 s, for the other', async (t) => {
  const sim = simulate({ rails: TWO });
  const devices = [];
  sim.network.onAccess = ({ device }) => void devices.push(device);
  const { result, part } = await play(sim, [Int32Array, 1], async (window, { clock }) => {
    await put(window, 1);
    sim.network.cut({ device: devices[0], detectMs: 60_000 });
    const start = clock.now;
    await put(window, 2);
    const tookMs = clock.now - start;
    for (let value = 3; value <= 10; value++) await put(window, value);
    return tookMs;
  });
  t.ok(result <= 2000, `after ${result} ms`);
  t.not(devices.at(-1), devices[0]);
  t.equal(part[0], 10);
});

t.test('a silence is waited out while the target computes', async (t) => {
  const sim = simulate();
  const origin = async (window, { clock }) => {
    clock.after(2500, sim.network.cut({ device: 'hca0', detectMs: 60_000 }));
    await put(window, 1);
    return clock.now;
  };
  const { result } = await play(sim, [Int32Array, 1], origin, (window, self) => self.compute(30_000));
  t.ok(result > 2500 && result < 3000, `the flush ends at ${result} ms`);
});

for (const fault of ['cut', 'mute']) {
  t.test(`--faults ${fault} moves accesses to messages, and they come back`, async (t) => {
    const sim = simulate({ faults: `${fault}=verbs@100ms+5s` });
    const { result, part } = await play(sim, [Int32Array, 1], async (window, self) => {
      const byRdma = [];
      for (const pauseMs of [0, 200, 0, 10_000, 100]) {
        await self.sleep(pauseMs);
        const before = sim.network.windowCounts.accesses;
        await put(window, byRdma.length);
        byRdma.push(sim.network.windowCounts.accesses > before);
      }
      return byRdma;
    });
    t.strictSame([result[0], result[1], result[2], result[4]], [true, false, false, true]);
    t.equal(part[0], 4);
    t.ok(sim.injected.cut > 0);
  });
}

t.test('an atomic whose answer is lost fails, is applied once, and does not stop later ones', async (t) => {
  const sim = simulate({ rails: TWO });
  const { result, part } = await play(sim, [BigInt64Array, 1, ADAPTER], async (window) => {
    strike(sim, 'fetchAdd', { strayMs: 0 });
    const lost = await failureOf(window.fetchAndOp(1n, 1, 0, 'sum'));
    const flushed = await failureOf(window.flush(1));
    return {
      lost,
      flushed,
      later: await Promise.all([10n, 100n].map((term) => window.fetchAndOp(term, 1, 0, 'sum'))),
    };
  });
  t.match(result, { lost: /^HAWSER_UNREACHABLE.*unknown outcome/, flushed: /unknown outcome/ });
  t.strictSame([...result.later, part[0]], [1n, 11n, 111n]);
});

t.test('atomics never fail over to another adapter', async (t) => {
  const sim = simulate({ rails: TWO });
  const { result, part } = await play(sim, [BigInt64Array, 1, ADAPTER], async (window) => {
    sim.network.cut({ device: 'hca0' });
    const add = () => failureOf(window.fetchAndOp(1n, 1, 0, 'sum'));
    return [await add(), await add(), await failureOf(window.flush(1))];
  });
  t.match(result, [/unknown outcome/, /^HAWSER_UNREACHABLE.*was not applied/, /unknown outcome/]);
  t.equal(part[0], 0n);
});

t.test('accesses to a rank that finalizes fail as it has left, and touch nothing', async (t) => {
  const sim = simulate();
  const [failures, local] = await sim.run(async (comm, self) => {
    const window = await comm.window(BigInt64Array, 1, ADAPTER);
    if (comm.rank === 1) return self.sleep(10).then(() => window.local);
    await self.compute(100);
    window.put(BigInt64Array.of(1n), 1);
    return Promise.all([failureOf(window.fetchAndOp(1n, 1, 0, 'sum')), failureOf(window.flush(1))]);
  });
  t.match(failures, [/^HAWSER_PEER_LEFT/, /^HAWSER_PEER_LEFT/]);
  t.equal(local[0], 0n);
});

for (const call of ['put', 'get']) {
  t.test(`a buffer that is transferred in the middle of a ${call} fails the flush`, async (t) => {
    const length = 2 ** 18;
    const { result } = await play(simulate(), [Int32Array, length], async (window, self) => {
      const array = new Int32Array(length);
      window[call](array, 1);
      self.transfer(array);
      return failureOf(window.flush(1));
    });
    t.match(result, /^HAWSER_BUFFER_DETACHED/);
  });
}

t.test('a target gives keys only to the members of a live window, and survives nonsense', async (t) => {
  const sim = simulate({ size: 3 });
  const parts = [];
  const [answers] = await sim.run(async (comm, self) => {
    const others = await comm.split(comm.rank === 0 ? 0 : 1);
    const windows = [
      await comm.window(Int32Array, 1),
      await others.window(Int32Array, 1),
      await comm.window(Int32Array, 1),
    ];
    if (comm.rank === 1) parts.push(...windows.map(({ state }) => state.shape.rdma.context));
    await windows[2].free();
    await comm.barrier();
    const { questions } = windowsOf(self.stack).rdma;
    const asked = [
      ...parts.map((part) => ({ ask: 'key', part, path: 0 })),
      ...[{ ask: 'key', part: parts[0], path: 'length' }, { ask: 'connect', path: 0 }, {}, null, 7],
    ];
    const answers = [];
    if (comm.rank === 0)
      for (const question of asked) questions.ask(1, question, (answer) => answers.push(answer));
    await comm.barrier();
    await self.sleep(100);
    return answers.map(({ failure = 'granted' }) => failure);
  });
  t.match(answers, ['granted', /no such window/, /no such window/, ...Array(5).fill(/no sense/)]);
});

t.test('each of many ranks makes two queue pairs for a peer, whatever the number of windows', async (t) => {
  const size = 16;
  const sim = simulate({ size });
  await sim.run((comm) => Promise.all([1, 2, 3].map((length) => comm.window(Int32Array, length))));
  t.equal(sim.network.queuePairs.length, 2 * size * (size - 1));
});
