import { readdirSync } from 'node:fs';
import t from 'tap';
import { cli, run, skipUnless } from '../../support/run.js';
import { doomed, programs, recovering, restartsIn } from './support.js';

const MIB = 2 ** 20;
const stream = (...args) => [`${programs}/stream.js`, ...args.map(String)];

t.test('with regular checkpoints, memory and disk stay flat over 10 GB, and no file is left', async (t) => {
  const TMPDIR = t.testdir();
  const { stdout, stderr } = await recovering(2, stream(20_000, MIB / 4, 40), { env: { TMPDIR } });
  t.equal(stderr, '');
  const [first, ...later] = JSON.parse(stdout);
  t.ok(first.disk > 0 && first.log > 0);
  // A checkpoint interval is 10 MiB each way.
  for (const { rss, log, disk } of later) {
    t.ok(
      rss < first.rss + 40 * MIB && log < 40 * MIB && disk < 80 * MIB,
      `rss ${rss}, log ${log}, disk ${disk}`,
    );
  }
  t.same(readdirSync(TMPDIR), []);
});

t.test('past its memory limit the log spills, and a rank recovers from the disk', async (t) => {
  const args = ['--log-memory', '1M', ...doomed([[], [290]], ...stream(300, MIB, 300))];
  const { stdout, stderr } = await recovering(2, args, { env: { TMPDIR: t.testdir() } });
  t.equal(restartsIn(stderr), 1);
  const { rss, log } = JSON.parse(stdout).at(-1);
  t.ok(log > 300 * MIB && rss < log, `rss ${rss}, log ${log}`);
});

const mounts = (await run('unshare', ['-rm', 'true'])).status === 0;

t.test(
  'a full disk is a clear error',
  { skip: skipUnless(mounts, 'needs user and mount namespaces') },
  async (t) => {
    const TMPDIR = t.testdir();
    const onSmallDisk = (...args) => {
      const script = 'mount -t tmpfs -o size=4m none "$TMPDIR" && exec "$@"';
      const job = [process.execPath, cli, 'run', '-n', '2', '--recover', ...args];
      return run('unshare', ['-rm', 'sh', '-c', script, 'sh', ...job], { env: { TMPDIR } });
    };
    const spilling = await onSmallDisk('--log-memory', '0', ...stream(100, MIB, 100));
    t.match(spilling, { status: 1, stderr: /HAWSER_STORAGE: rank \d cannot .*ENOSPC/ });
    t.equal(spilling.stdout, '');
    const saving = await onSmallDisk(...stream(100, MIB, 20));
    t.match(saving, { status: 1, stderr: /rank \d cannot .*ENOSPC/ });
    t.equal(saving.stdout, '');
  },
);
