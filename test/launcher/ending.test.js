import { chmodSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import {
  allGone,
  eventually,
  file,
  folder,
  places,
  program,
  runJob,
  sortedLines,
  startJob,
  stateOf,
} from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

const failures = [
  ['throws', `throw new Error('boom')`, 1, /boom[^]*hawser: rank 1 on \S+ exited with status 1\n$/],
  ['rejects', `await Promise.reject(new Error('boom'))`, 1, /boom[^]*rank 1 on \S+ exited with status 1\n$/],
  ['exits with 3', 'process.exit(3)', 3, /^hawser: rank 1 on \S+ exited with status 3\n$/],
  ['is killed', 'die()', 137, /^hawser: rank 1 on \S+ was killed by SIGKILL\n$/],
  ['aborts with 7', 'job.bootstrap.abort(7)', 7, /^hawser: rank 1 on \S+ exited with status 7\n$/],
  ['aborts with 256', 'job.bootstrap.abort(256)', 1, /exited with status 1/],
];

for (const [place, flags] of Object.entries(places)) {
  for (const [what, source, status, words] of flags.length === 0 ? failures : failures.slice(2, 4)) {
    t.test(`${place}, a rank that ${what} is named and sets the status`, async (t) => {
      const script = program(t, `const job = join(); if (rank === 1) ${source}; blockForever();`);
      t.match(await runJob(t, [...flags, '-n', '2', script]), { status, stderr: words, stdout: /^$/ });
    });
  }

  t.test(`${place}, a failure ends ranks that ignore SIGTERM, and their children`, async (t) => {
    const script = program(
      t,
      `process.on('SIGTERM', () => {});
      console.log(process.pid, cp.spawn('sleep', ['600'], { detached: true, stdio: 'inherit' }).pid);
      join();
      if (rank === 0) process.exit(4);
      blockForever();`,
    );
    const { status, stdout } = await runJob(t, [...flags, '-n', '2', script]);
    const pids = stdout.match(/\d+/g);
    t.same([status, pids.length], [4, 4]);
    await allGone(pids);
  });

  t.test(`${place}, a killed launcher leaves no rank, child or file`, async (t) => {
    const script = program(
      t,
      `const { recovery } = join();
      fs.writeFileSync(recovery.checkpointDirectory + '/state', '');
      const child = cp.spawn('sleep', ['600'], { env: {} });
      const daemon = cp.spawn('sleep', ['600'], { detached: true, stdio: 'ignore' });
      console.log('pids', process.pid, child.pid, daemon.pid);
      if (rank === 0) setInterval(() => {}, 1000);
      if (rank === 1) blockForever();
      if (rank === 2) for (;;);`,
    );
    const files = folder(t);
    const args = [...flags, '-n', '3', '--recover', '--checkpoint-dir', files, script];
    const job = startJob(t, args, { env: { TMPDIR: files } });
    const pids = (await job.printed('pids (.*)\n', 3)).flatMap((line) => line.split(' '));
    t.ok(readdirSync(files).length >= 2, 'the job had folders');
    job.child.kill('SIGKILL');
    await allGone(pids);
    await eventually(() => readdirSync(files).length === 0);
  });

  t.test(`${place}, Ctrl-C gives each rank one SIGINT and time to finish`, async (t) => {
    const script = program(
      t,
      `process.on('SIGINT', () => {
        console.log('interrupted', rank);
        setTimeout(() => { console.log('saved', rank); process.exit(rank); }, 1200 - rank * 1200);
      });
      setInterval(() => {}, 1000);
      console.log('ready');`,
    );
    const job = startJob(t, [...flags, '-n', '2', script], { detached: true });
    await job.printed('ready', 2);
    // A terminal signals the whole foreground group.
    process.kill(-job.child.pid, 'SIGINT');
    const { status, stdout } = await job.finished;
    t.equal(status, 130);
    t.same(sortedLines(stdout), ['interrupted 0', 'interrupted 1', 'ready', 'ready', 'saved 0', 'saved 1']);
  });

  t.test(`${place}, Ctrl-Z stops the ranks too`, async (t) => {
    const job = startJob(t, [...flags, '-n', '2', 'sh', '-c', 'echo $$; exec sleep 600']);
    const pids = await job.printed('(\\d+)\n', 2);
    job.child.kill('SIGTSTP');
    await eventually(() => [job.child.pid, ...pids].every((pid) => stateOf(pid) === 'T'));
    job.child.kill('SIGCONT');
    await eventually(() => pids.every((pid) => stateOf(pid) === 'S'));
    job.child.kill('SIGTERM');
    t.match(await job.finished, { status: 143 });
  });
}

t.test('a rank that aborts from its exit handler still prints its exception', async (t) => {
  const script = program(
    t,
    `const { bootstrap } = join();
    if (rank === 0) blockForever();
    process.on('exit', (code) => bootstrap.abort(code));
    throw new Error('boom');`,
  );
  const stderr = /Error: boom[^]*hawser: rank 1 on \S+ exited with status 1\n$/;
  t.match(await runJob(t, ['-n', '2', script]), { status: 1, stderr });
});

t.test('a second Ctrl-C kills', async (t) => {
  const script = `trap 'echo interrupted; sleep 4; echo spared' INT; echo ready; sleep 600`;
  const job = startJob(t, ['-n', '2', 'sh', '-c', script]);
  await job.printed('ready', 2);
  job.child.kill('SIGINT');
  await job.printed('interrupted', 2);
  await sleep(200);
  job.child.kill('SIGINT');
  const { status, stdout } = await job.finished;
  t.equal(status, 130);
  t.notMatch(stdout, 'spared');
});

const SLOW_SAVE = `trap 'echo saving; trap "echo again" TERM; read go; echo saved; exit' TERM; echo ready; sleep 600`;

t.test('a repeated SIGTERM is neither passed on nor fatal', async (t) => {
  const job = startJob(t, ['-n', '1', '--grace', '600', 'sh', '-c', SLOW_SAVE], { input: null });
  await job.printed('ready');
  job.child.kill('SIGTERM');
  await job.printed('saving');
  await sleep(200);
  job.child.kill('SIGTERM');
  job.child.kill('SIGUSR2');
  await job.printed('rank 0', 1, 'stderr');
  job.child.stdin.end('\n');
  t.match(await job.finished, { status: 143, stdout: /^ready\nsaving\nsaved\n$/ });
});

t.test('--grace sets the time to end, and --timeout holds within it', async (t) => {
  for (const [flags, status, stderr] of [
    [['--grace', '0.2'], 143, /killing the ranks that are still running after 0.2 s \(--grace\)/],
    [['--grace', '600', '--timeout', '2'], 110, /still running after 2 s \(--timeout\)/],
  ]) {
    const stubborn = `trap '' TERM; kill -TERM $PPID; sleep 600`;
    t.match(await runJob(t, ['-n', '1', ...flags, 'sh', '-c', stubborn]), { status, stderr });
  }
});

t.test("in a batch job the deadline is the system's", async (t) => {
  const script = `trap 'sleep 5.5; echo saved; exit' TERM; kill -TERM $PPID; sleep 600 & wait`;
  const jobs = ['SLURM_JOB_ID', 'PBS_JOBID', 'LSB_JOBID', 'SGE_JOB_SPOOL_DIR', 'NO_BATCH_SYSTEM'].map(
    (name) => runJob(t, ['-n', '1', 'sh', '-c', script], { env: { [name]: '7' } }),
  );
  const results = await Promise.all(jobs);
  t.match(results.pop().stderr, 'which have 5 s');
  for (const result of results) t.match(result, { status: 143, stdout: 'saved', stderr: 'deadline' });
});

t.test(
  'a rank that dies of the signal before the launcher has it leaves the others their grace',
  async (t) => {
    const saver = `trap 'kill -TERM $PPID; sleep 1.5; echo saved; exit' TERM; echo ready; sleep 600 & wait`;
    const quitter = 'echo quitter $$; exec sleep 600';
    const job = startJob(t, ['-n', '1', 'sh', '-c', saver, ':', '-n', '1', 'sh', '-c', quitter]);
    await job.printed('ready');
    process.kill((await job.printed('quitter (\\d+)'))[0], 'SIGTERM');
    t.match(await job.finished, { status: 143, stdout: 'saved' });
  },
);

t.test('SIGUSR2 gives a report, and the job goes on', async (t) => {
  const job = startJob(t, ['-n', '1', 'sh', '-c', 'echo ready; read line'], { input: null });
  await job.printed('ready');
  job.child.kill('SIGUSR2');
  await job.printed('rank 0', 1, 'stderr');
  job.child.stdin.end('go\n');
  t.match(await job.finished, { status: 0 });
});

t.test('--timeout ends the job', async (t) => {
  const result = await runJob(t, ['-n', '2', '--timeout', '0.2', 'sleep', '600']);
  t.match(result, { status: 110, stderr: 'still running after 0.2 s' });
});

t.test('a child that holds the pipes of a finished rank does not hold the job', async (t) => {
  const { status, stdout } = await runJob(t, ['-n', '1', 'sh', '-c', 'sleep 600 & echo $!']);
  t.equal(status, 0);
  await allGone([stdout.trim()]);
});

t.test(
  'each rank leads a process group, all in one session so that a yield reaches another rank',
  async (t) => {
    const { stdout } = await runJob(t, ['-n', '3', 'sh', '-c', 'cut -d " " -f 1,5,6 /proc/$$/stat']);
    const ranks = stdout
      .trim()
      .split('\n')
      .map((line) => line.split(' '));
    t.strictSame(
      ranks.map(([pid, group]) => pid === group),
      [true, true, true],
    );
    t.equal(new Set(ranks.map(([, , session]) => session)).size, 1);
  },
);

t.test('a script whose interpreter is missing says so', async (t) => {
  const script = file(t, 'script', '#!/no/such\n');
  chmodSync(script, 0o755);
  t.match(await runJob(t, ['-n', '1', script]), { status: 127, stderr: /its interpreter is missing/ });
});

t.test('what cannot start is one line', async (t) => {
  for (const [args, status, words] of [
    [['no-such-command'], 127, 'cannot run no-such-command: command not found'],
    [['missing.js'], 127, 'there is no file .*/missing.js'],
    [[file(t, 'plain', '')], 126, 'cannot run .*: permission denied'],
    [['--wdir', '/no/such', 'true'], 127, 'the working directory /no/such does not exist.*'],
    [['--recover', '--checkpoint-dir', '/dev/null/x', 'true'], 1, "cannot make the job's folder.*"],
  ]) {
    const stderr = new RegExp(`^hawser: on \\S+, ${words}\n$`);
    t.match(await runJob(t, ['-n', '3', ...args]), { status, stderr });
  }
});
