import { totalmem } from 'node:os';
import t from 'tap';
import { skipUnless } from '../support/run.js';
import { reportsOf } from './job.js';

function assertFlat(t, { live, peak }) {
  t.ok(live < 3, `live memory grew by ${live} MB`);
  t.ok(peak < 64, `peak memory grew by ${peak} MB`);
}

t.test('2 GB offered to a sleeping rank fills neither end', async (t) => {
  for (const megabytes of await reportsOf('volume', 'flood')) t.ok(megabytes < 100, `${megabytes} MB`);
});

for (const btl of ['sm', 'tcp']) {
  t.test(`${btl}: after 100,000 isends of 1 KiB, the last can be received first`, async (t) => {
    const [, megabytes] = await reportsOf('volume', 'lastFirst', { btl });
    t.ok(megabytes < 60, `the receiver queued ${megabytes} MB for 98 MB of messages`);
  });

  const skip = skipUnless(totalmem() > 3.5 * 2 ** 30, 'needs 4 GB of memory');
  t.test(`${btl}: a message of over 2^31 bytes arrives`, { skip }, async (t) => {
    const [, report] = await reportsOf('volume', 'huge', { btl });
    t.strictSame(report, { bytes: 2 ** 31 + 24, intact: true });
  });
}

t.test('a million awaited messages leave memory flat and timers firing', async (t) => {
  for (const report of await reportsOf('volume', 'awaited')) {
    assertFlat(t, report);
    t.ok(
      report.ticks > report.cpuMs / 50,
      `a 10 ms timer fired ${report.ticks} times in ${report.cpuMs} ms of CPU`,
    );
  }
});

t.test('10 million small messages leave memory flat', async (t) => {
  for (const report of await reportsOf('volume', 'small')) assertFlat(t, report);
});

t.test('matching 100,000 costs much the same in any order', async (t) => {
  const [costs] = await reportsOf('volume', 'matching', { ranks: 1 });
  t.equal(Object.keys(costs).length, 6);
  // A search of the queue for each would cost hundreds of times as much.
  for (const [name, cpuMs] of Object.entries(costs))
    t.ok(cpuMs < 8 * Math.min(...Object.values(costs)), `${name}: ${cpuMs} ms`);
});
