import { readFileSync } from 'node:fs';
import t from 'tap';
import { reportsOf } from './job.js';

t.test('8 ranks on one CPU do not spin against each other', async (t) => {
  const [, cpu] = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'));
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
