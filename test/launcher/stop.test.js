import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { launchers } from '../support/launchers.js';
import { run } from '../support/run.js';
import { file, folder, hawserProgram, places, runJob, sortedLines, startJob } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

/** Steps with no turn of the event loop, unless `ask` awaits, and says at which step it was told to stop. */
function stepper({ ask = 'world.stopRequestedSync()', each = '', save = '' } = {}) {
  return `const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    let step = 0;
    while (!(${ask})) {
      if (++step === 3) console.log('ready', world.rank, process.pid);
      ${each};
      pause(2);
    }
    ${save};
    console.log('stopped at', step);`;
}

function checkStopped(t, { status, stdout, stderr }, ranks, expected = 75) {
  const steps = stdout.match(/(?<=stopped at )\d+/g) ?? [];
  t.same([status, steps.length, new Set(steps).size], [expected, ranks, 1], stderr);
}

for (const [place, flags] of Object.entries(places)) {
  for (const signal of ['SIGUSR1', 'SIGTERM']) {
    t.test(`${place}, ${signal} to the launcher stops a loop of Sync calls, with 75`, async (t) => {
      const job = startJob(t, [...flags, '-n', '3', hawserProgram(t, stepper())]);
      await job.printed('ready', 3);
      job.child.kill(signal);
      checkStopped(t, await job.finished, 3);
    });
  }
}

t.test('a signal to one rank stops all, and its own handler runs', async (t) => {
  const listen = `process.on('SIGTERM', () => console.log('handled'));`;
  const save = 'await new Promise((wake) => setTimeout(wake, 50))';
  const script = hawserProgram(t, stepper({ ask: 'await world.stopRequested()', save }), listen);
  const job = startJob(t, ['-n', '3', script]);
  process.kill((await job.printed('ready 2 (\\d+)'))[0], 'SIGTERM');
  const result = await job.finished;
  checkStopped(t, result, 3);
  t.same([result.stdout.match(/handled/g), result.stderr], [['handled'], '']);
});

t.test('a job that is never signalled ends with 0, and one that fails keeps its status', async (t) => {
  const quiet = hawserProgram(t, 'console.log(world.stopRequestedSync(), await world.stopRequested());');
  t.match(await runJob(t, ['-n', '2', quiet]), { status: 0, stdout: 'false false\nfalse false\n' });
  const save = 'if (world.rank === 1) process.exit(4); world.barrierSync()';
  for (const signal of ['SIGUSR1', 'SIGTERM']) {
    const job = startJob(t, ['-n', '2', '--grace', '600', hawserProgram(t, stepper({ save }))]);
    await job.printed('ready', 2);
    job.child.kill(signal);
    t.match(await job.finished, { status: 4, stderr: /rank 1 on \S+ exited with status 4/ }, signal);
  }
});

t.test('calls in flight have answers of their own, and no other call matches one', async (t) => {
  const script = hawserProgram(
    t,
    `const before = world.stopRequested();
    if (world.rank === 1) process.kill(process.pid, 'SIGUSR1');
    console.log(await Promise.all([before, world.stopRequested(), world.stopRequested()]));
    const mixed = world.rank === 0 ? world.stopRequested() : world.allreduceValue(1, 'max');
    console.log(await mixed.catch(({ code, message }) => code + ' ' + message.includes('stopRequested')));`,
  );
  const lines = ['HAWSER_COLLECTIVE_MISMATCH true', '[ false, true, true ]'];
  const { stdout } = await runJob(t, ['-n', '2', script]);
  t.same(sortedLines(stdout), [...lines, ...lines].sort());
});

t.test('with no launcher, SIGUSR1 counts from the import, and SIGTERM from the first call', async (t) => {
  const kill = (signal) => `process.kill(process.pid, '${signal}');`;
  const ask = 'console.log(world.stopRequestedSync());';
  const alone = (source, early) => run(process.execPath, [hawserProgram(t, source, early)]);
  t.match(await alone(ask + ask, kill('SIGUSR1')), { status: 0, stdout: 'true\ntrue\n', stderr: /^$/ });
  t.match(await alone(kill('SIGTERM') + ask), { signal: 'SIGTERM', stdout: /^$/ });
  const deaf = `process.removeAllListeners('SIGTERM');`;
  t.match(await alone(ask + deaf + kill('SIGTERM') + ask), { status: 0, stdout: 'false\ntrue\n' });
});

t.test('a signal from before the import counts too', async (t) => {
  const late = file(
    t,
    'late.mjs',
    `const alive = setInterval(() => {}, 1000);
    await new Promise((wake) => { process.once('SIGUSR1', wake); console.log('waiting'); });
    clearInterval(alive);
    await import('${hawserProgram(t, stepper())}');`,
  );
  const job = startJob(t, ['-n', '2', late]);
  await job.printed('waiting', 2);
  job.child.kill('SIGUSR1');
  checkStopped(t, await job.finished, 2);
});

t.test('a rank saves although SIGTERM has ended its wrapper', async (t) => {
  const wrapper = ['sh', '-c', '"$@"; exit $?', 'sh', process.execPath];
  for (const [save, status] of [
    ['pause(300)', 75],
    ['pause(300); process.exit(9)', 9],
    ['pause(300); die()', 143],
  ]) {
    const job = startJob(t, ['-n', '2', '--grace', '600', ...wrapper, hawserProgram(t, stepper({ save }))]);
    await job.printed('ready', 2);
    job.child.kill('SIGTERM');
    if (status === 75) checkStopped(t, await job.finished, 2);
    else t.match(await job.finished, { status });
  }
});

t.test('a replay gets the answers of the first run', async (t) => {
  const first = 'world.rank === 1 && hawser.stats().restarts === 0';
  // The new process is signalled before it replays the false answers, or never.
  for (const again of ['', `if (hawser.stats().restarts > 0) process.kill(process.pid, 'SIGUSR1');`]) {
    const each = `if (${first} && step === 20) process.kill(process.pid, 'SIGUSR1')`;
    const script = hawserProgram(t, again + stepper({ each, save: `if (${first}) die()` }));
    const result = await runJob(t, ['-n', '3', '--recover', script]);
    checkStopped(t, result, 3);
    t.match(result, { stdout: 'stopped at 20', stderr: 'restarting it' });
  }
});

for (const { name, skip, launch } of launchers) {
  // At SIGTERM, srun and Open MPI's mpirun kill their ranks.
  for (const signal of name === 'mpirun.mpich' ? ['SIGUSR1', 'SIGTERM'] : ['SIGUSR1'])
    t.test(`under ${name}, the launcher's ${signal} stops every rank`, { skip: skip() }, async (t) => {
      const saved = folder(t);
      const each = `if (world.rank === 0 && step === 3) process.kill(process.env.LAUNCHER_PID, '${signal}')`;
      const save = `fs.writeFileSync('${saved}/' + world.rank, String(step))`;
      const { status, stderr } = await launch(3, [
        process.execPath,
        hawserProgram(t, stepper({ each, save })),
      ]);
      const steps = readdirSync(saved).map((name) => readFileSync(`${saved}/${name}`, 'utf8'));
      t.same([status, steps.length, new Set(steps).size], [0, 3, 1], stderr);
    });
}
