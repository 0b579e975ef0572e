import t from 'tap';
import { root, run } from '../support/run.js';
import { Simulation } from './simulation.js';

const SITUATIONS = ['fullRings', 'earlyStops', 'reclaimed', 'placedInParts', 'placesWithdrawn'];
const MOMENTS = ['step', 'several', 'all', 'replay', 'logging', 'checkpoint', 'finalize', 'restores'];
const WINDOW_SITUATIONS = [
  ...['own', 'direct', 'batched', 'long', 'inPieces', 'sections', 'orderedUpdates', 'swaps', 'tickets'],
  ...['fences', 'flushes', 'lockWaits', 'lockWaitsAcrossRoutes', 'sharedLocks', 'brokenLocks', 'lostTargets'],
  ...['drop', 'corrupt', 'duplicate', 'reorder', 'delay', 'cut', 'lostToCuts', 'retransmits', 'failovers'],
  ...['accesses', 'straysLanded', 'straysStopped'],
];

// In a process of its own, where tap's tracking of promises does not slow it down.
async function simulate(...args) {
  const { stdout, stderr } = await run(process.execPath, [`${root}test/sim/run.js`, ...args], {
    timeoutMs: 590_000,
  });
  return { totals: JSON.parse(stdout), stderr };
}

t.test('1,000 random jobs deliver every message once, intact and in order', async (t) => {
  const { totals, stderr } = await simulate('1-1000');
  const { seeds, failed, ...exercised } = totals;
  t.strictSame({ seeds, failed }, { seeds: 1000, failed: 0 }, 'none fails', { stderr });
  for (const name of new Set([...SITUATIONS, ...Object.keys(exercised)]))
    t.ok(totals[name] > 0, `${name}: ${totals[name]}`);
});

t.test('1,000 random jobs survive their kills', async (t) => {
  const { totals, stderr } = await simulate('--kills', '1-1000');
  t.has(totals, { seeds: 1000, failed: 0 }, 'none fails', { stderr });
  for (const moment of MOMENTS) t.ok(totals[moment] > 50, `${moment}: ${totals[moment]}`);
  for (const name of ['fullRings', 'earlyStops', 'placedInParts'])
    t.ok(totals[name] > 0, `${name}: ${totals[name]}`);
});

t.test('500 random jobs with windows agree with a model of memory', async (t) => {
  const { totals, stderr } = await simulate('--windows', '1-500');
  t.has(totals, { seeds: 500, failed: 0 }, 'none fails', { stderr });
  for (const name of WINDOW_SITUATIONS) t.ok(totals[name] > 0, `${name}: ${totals[name]}`);
});

t.test('300 random jobs of fenced epochs survive their kills', async (t) => {
  const { totals, stderr } = await simulate('--windows', '--kills', '1-300');
  t.has(totals, { seeds: 300, failed: 0 }, 'none fails', { stderr });
  for (const name of [...MOMENTS, 'epochsAfterRestarts', 'retransmits'])
    t.ok(totals[name] > 0, `${name}: ${totals[name]}`);
});

t.test("a wildcard waits for the rank's own slow message after the others have left", async (t) => {
  const sim = new Simulation({ size: 2, faults: 'drop=0' });
  const HELD_MS = 2000;
  sim.network.onFrame = ({ from, to }) => (from === to && sim.clock.now < HELD_MS ? 'drop' : undefined);
  const [source] = await sim.run(async (comm) => {
    if (comm.rank === 1) return undefined;
    await comm.send(new Uint8Array(1), 0);
    return (await comm.recv(new Uint8Array(1))).source;
  });
  t.equal(source, 0);
  t.ok(sim.ranks[1].finishedMs < 1 && sim.ranks[0].finishedMs >= HELD_MS, 'the rank waited alone');
});

t.test('a seed replays exactly', async (t) => {
  for (const args of [['1-40'], ['--kills', '1-20'], ['--windows', '1-20']])
    t.strictSame(await simulate(...args), await simulate(...args));
});
