import t from 'tap';
import { root, run } from '../support/run.js';

// In a process of its own, where tap's tracking of promises does not slow it down.
async function simulate(seeds) {
  const { stdout, stderr } = await run(process.execPath, [`${root}test/sim/run.js`, seeds], {
    timeoutMs: 590_000,
  });
  return { totals: JSON.parse(stdout), stderr };
}

t.test('2,000 random jobs deliver every message once, intact and in order', async (t) => {
  const { totals, stderr } = await simulate('1-2000');
  const { seeds, failed, ...exercised } = totals;
  t.strictSame({ seeds, failed }, { seeds: 2000, failed: 0 }, 'none fails', { stderr });
  for (const [name, count] of Object.entries(exercised)) t.ok(count > 0, `${name}: ${count}`);
});

t.test("a wildcard waits for the rank's own slow message after the others have left", async (t) => {
  t.match((await simulate('98395-98395')).totals, { seeds: 1, failed: 0 });
});

t.test('a seed replays exactly', async (t) => {
  t.strictSame(await simulate('1-40'), await simulate('1-40'));
});
