import { totalmem } from 'node:os';
import t from 'tap';
import { skipHosts } from '../support/hosts.js';
import { skipUnless } from '../support/run.js';
import { ROUTES, scene, sceneOn } from './job.js';

for (const [route, options] of Object.entries(ROUTES)) {
  t.test(`${route}: 2,000 windows made and freed leave nothing behind`, async (t) => {
    for (const { megabytes, mappings, ...exact } of await scene('memory', 'churn', options)) {
      // V8's own heap and its mappings come and go by about half of these.
      t.ok(megabytes < 3, `${megabytes} MiB more`);
      t.ok(mappings < 400, `${mappings} more mappings`);
      t.strictSame(exact, { segments: 0, descriptors: 0 });
    }
  });
}

// On hosts of their own, where a page that is never touched costs nothing.
const skip =
  skipHosts() || skipUnless(totalmem() > 5 * 2 ** 30, 'a part may not be larger than its host has memory');
t.test("offsets reach past 4 GiB, in another rank's part and in its own", { skip }, async (t) => {
  const expected = [99_999.5, 50_001, 99_999.75, 99_999.75, 0];
  t.strictSame((await sceneOn(t, 'a,b', 'memory', 'far')).flat(), new Array(4).fill(expected));
});

t.test('freed windows give their memory back to a program that never yields', async (t) => {
  for (const growth of await scene('memory', 'largeChurn'))
    t.ok(growth < 200, `384 MiB of windows raised the peak by ${growth} MiB`);
});

t.test('arrays keep their memory when their window has been freed and collected', async (t) => {
  t.strictSame(await scene('memory', 'kept'), [
    [1, 2],
    [2, 1],
  ]);
});

t.test('a table of 256 MiB that four ranks read is resident once', async (t) => {
  const reports = await scene('memory', 'table', { ranks: 4 });
  for (const { pages } of reports) t.equal(pages, 65536);
  const total = reports.reduce((sum, { megabytes }) => sum + megabytes, 0);
  t.ok(total > 230 && total < 300, `${total} MiB`);
});

t.test(
  'a flood of accesses takes bounded memory at a busy target, and at an origin only its batches',
  async (t) => {
    for (const [rank, growths] of (await scene('memory', 'flood', ROUTES.message)).entries()) {
      for (const [flood, growth] of Object.entries(growths)) {
        const batches = (rank === 0 && { 'short puts': 128, 'short gets': 256 }[flood]) || 0;
        t.ok(growth < batches + 60, `128 MiB of ${flood} raised the peak of rank ${rank} by ${growth} MiB`);
      }
    }
  },
);

t.test('a window that one rank cannot make, or on whose type ranks differ, fails on all', async (t) => {
  // Shared memory counts as a file.
  const through = ['prlimit', `--fsize=${2 ** 28}`];
  for (const { message, types } of await scene('memory', 'refused', { through })) {
    t.match(message, /^HAWSER_SYSTEM: .*rank 1 found no memory for its 536870912 bytes/);
    t.equal(types, 'HAWSER_COLLECTIVE_MISMATCH');
  }
});
