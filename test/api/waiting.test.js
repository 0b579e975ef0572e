import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { reportsOf } from './job.js';

const [, cpu] = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'));

for (const btl of ['sm', 'tcp']) {
  for (const how of ['test', 'iprobe']) {
    t.test(`${btl}: ${how} yields a shared CPU when it finds nothing`, async (t) => {
      const polls = await reportsOf('waiting', 'polling', {
        btl,
        args: [how],
        through: ['taskset', '-c', cpu],
      });
      // Each of the 500 waits would otherwise poll for a whole time slice, which is thousands of polls.
      t.ok(Math.max(...polls) < 500 * 200, `${polls} polls`);
    });
  }
}

t.test('sm: a receiver finishes a long message while its sender computes', async (t) => {
  t.strictSame(await reportsOf('waiting', 'alone', { args: [join(t.testdir(), 'received')] }), [true, true]);
});

t.test('8 ranks on one CPU do not spin against each other', async (t) => {
  const cpuMs = await reportsOf('waiting', 'barriers', { ranks: 8, through: ['taskset', '-c', cpu] });
  t.equal(cpuMs.length, 8);
  // A rank that spun out its time slices would use at least 20 s.
  t.ok(Math.max(...cpuMs) < 4000, `10,000 barriers took ${Math.max(...cpuMs)} ms of a rank's CPU time`);
});

t.test('a rank that waits 5 s, blocked or awaiting, uses almost no CPU', async (t) => {
  const jobs = ['sm', 'tcp'].map((btl) =>
    reportsOf('waiting', 'idle', { ranks: 3, btl, flags: ['--spin', 2000] }),
  );
  for (const cpuMs of (await Promise.all(jobs)).flat()) t.ok(cpuMs < 150, `${cpuMs} ms`);
});
