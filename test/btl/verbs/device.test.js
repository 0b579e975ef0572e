// The transport, and jobs on it, in one guest with a soft-RoCE device.
import { existsSync } from 'node:fs';
import t from 'tap';
import { cli, skipUnless } from '../../support/run.js';
import { skipGuests, softRoceGuest } from '../../support/soft-roce.js';
import { CONNECTION_CHECKS, expectChecks, JOB_CHECKS, program, RAIL_CHECKS } from './checks.js';

const KIB = 1024;
const node = process.execPath;
const checks = program('job-checks');
const limited = (soft, hard) => ['prlimit', `--memlock=${soft}:${hard}`];
// The checkout may lie in a folder that only its owner can read.
const NOBODY = ['setpriv', '--reuid=65534', '--inh-caps=+dac_read_search', '--ambient-caps=+dac_read_search'];

t.test('on soft-RoCE', { skip: skipGuests() }, async (t) => {
  const guest = await softRoceGuest(t);
  const asNobody = (limit, args, options) => {
    const [command, ...rest] = [...limit, ...NOBODY, node, ...args];
    return guest.run(command, rest, options);
  };

  await t.test('rails keep their contract', async (t) => {
    expectChecks(t, await guest.run(node, [program('rail-checks')]), RAIL_CHECKS);
  });

  await t.test('connections share the device, and no key', async (t) => {
    const args = [program('connection-checks'), ...CONNECTION_CHECKS.names, 'absent:'];
    const result = await guest.run(node, args, { env: { HAWSER_BTL: 'verbs' } });
    expectChecks(t, result, CONNECTION_CHECKS.count + 1);
  });

  await t.test('a terminated Worker leaves nothing pinned', async (t) => {
    t.match(await guest.run(node, [program('worker')]), { status: 0, stdout: /^[1-9]\d+ 0\n$/ });
  });

  const skip = skipUnless(existsSync('/usr/bin/strace'), 'needs strace');
  await t.test("a small frame makes no system call but soft-RoCE's doorbell", { skip }, async (t) => {
    // V8 has calls of its own, for memory and its helper threads.
    const ignored = 'mmap,munmap,mprotect,madvise,brk,futex,getpid,clock_gettime,getrusage';
    const args = ['-y', '-e', `trace=!${ignored}`, node, program('small-sends'), '50'];
    const { status, stderr } = await guest.run('strace', args);
    t.equal(status, 0);
    const traced = /first-mark.*\n([^]*)\n.*last-mark/.exec(stderr)[1].split('\n');
    // It also wakes the event loop, through an eventfd, whenever it schedules a collection.
    const calls = traced.filter((call) => !/^write\(\d+<anon_inode:\[eventfd\]>/.test(call));
    t.strictSame(
      calls.filter((call) => !/^write\(\d+<\/dev\/infiniband\/uverbs0>/.test(call)),
      [],
    );
    t.equal(calls.length, 100);
  });

  await t.test('a user with 8 MiB of locked memory', async (t) => {
    const args = [cli, 'run', '-n', '2', '--btl', 'verbs', checks, ...JOB_CHECKS.names];
    const result = await asNobody(limited(64 * KIB, 8 * KIB * KIB), args);
    expectChecks(t, result, JOB_CHECKS.count);
    t.equal(result.stderr, '');
  });

  await t.test('a rank with 64 KiB talks to one with 8 MiB', async (t) => {
    const rank = (hard) => ['-n', '1', ...limited(0, hard), node, checks, 'sizes:'];
    const args = [cli, 'run', '--btl', 'verbs', ...rank(64 * KIB), ':', ...rank(8 * KIB * KIB)];
    const ranks = expectChecks(t, await asNobody([], args), 2);
    t.match(ranks, [{ carriers: ['verbs'] }, { carriers: ['verbs'] }]);
    const [least, most] = ranks.map(({ pinned }) => pinned).sort((a, b) => a - b);
    t.ok(least > 0 && least <= 64 * KIB && most > KIB * KIB);
  });

  const tooLow = 'the locked-memory limit is 16 KiB, and verbs needs 36 KiB: raise it with "ulimit -l';
  await t.test('a rank with too little says so in one line, and falls back', async (t) => {
    const rank = ['-n', '1', node, checks, 'sizes:'];
    const result = await asNobody(
      [],
      [cli, 'run', ...rank, ':', ...rank.toSpliced(2, 0, ...limited(0, 16 * KIB))],
    );
    expectChecks(t, result, 2);
    t.match(result.stderr, new RegExp(`^[^\n]*not using verbs: ${tooLow}[^\n]*\n$`));
  });

  await t.test('or fails, if verbs was demanded', async (t) => {
    const { status, stderr } = await asNobody(limited(0, 16 * KIB), [checks], {
      env: { HAWSER_BTL: 'verbs' },
    });
    t.not(status, 0);
    t.match(stderr, tooLow);
    t.match(stderr, 'HAWSER_TRANSPORT_UNAVAILABLE');
  });

  await t.test('the RDMA offset and alignment are settings', async (t) => {
    const flags = [
      '--verbs-rdma-offset',
      '10000',
      '--verbs-rdma-alignment',
      '4096',
      '--verbs-max-rdma-size',
      '64K',
    ];
    expectChecks(t, await guest.hawser(['run', '-n', '2', '--btl', 'verbs', ...flags, checks, 'chunks']), 2);
  });
});
