import { readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { file, folder, hawserProgram } from '../launcher/support.js';
import { hawser, run } from '../support/run.js';
import { restartsIn } from '../vprotocol/host/support.js';
import { killAtRandom } from './random-kills.js';
import { namesIn, programs, resume, resuming, walk } from './support.js';
import { expectedWalk } from './walk.js';

const watched = `${programs}/watched.js`;

/** The variables of programs/watched.js, and a way to take the calls that it has listed. */
function watch(t, victim, dooms) {
  const env = {
    CALLS: file(t, 'calls', ''),
    DOOM: file(t, 'doom', JSON.stringify(dooms)),
    VICTIM: `${victim}`,
  };
  const takeCalls = () => {
    const calls = readFileSync(env.CALLS, 'utf8').trimEnd().split('\n');
    writeFileSync(env.CALLS, '');
    return calls;
  };
  return { env, takeCalls };
}

t.test('10 kills at random moments each leave a generation that resumes to the right result', async (t) => {
  t.ok((await killAtRandom(10)) > 0, 'some came inside checkpointJob');
});

t.test('all is synced before a generation counts, and that before an old one goes', async (t) => {
  const saved = folder(t);
  await resume(3, saved, ...walk(2));
  const { env, takeCalls } = watch(t, 'none', []);
  await hawser(resuming(3, saved, watched), { env });
  const calls = takeCalls().filter((call) => /fsync|rename/.test(call));
  t.same(
    calls.slice(0, 3).sort(),
    [0, 1, 2].map((rank) => `${rank} fsync /partial/rank-${rank}.state`),
  );
  t.same(calls.slice(3), [
    '0 fsync /partial/manifest.json',
    '0 fsync /partial',
    '0 rename /partial',
    '0 fsync /',
    '0 rename /generation-1',
  ]);
});

t.test('a kill before each call to the file system leaves the old generation or the new', async (t) => {
  const saved = folder(t);
  await resume(1, saved, ...walk(2));
  const { env, takeCalls } = watch(
    t,
    0,
    Array.from({ length: 100 }, (_, call) => call),
  );
  const options = { env: { ...env, HAWSER_CHECKPOINT_DIR: saved, HAWSER_RESUME: '1' } };
  const killedAt = [];
  for (let step = 2; ;) {
    const { signal } = await run(process.execPath, [watched], options);
    if (signal === null) break;
    const calls = takeCalls();
    killedAt.push(calls.at(-1));
    if (calls.includes('0 rename /partial')) step++;
    t.has(
      await run(process.execPath, walk(), options),
      { stdout: expectedWalk(1, step, ++step), stderr: '' },
      calls.at(-1),
    );
    t.equal(namesIn(saved).length, 2);
  }
  for (const call of [
    /writeFile .*rank-0/,
    /fsync .*manifest/,
    /rename .partial/,
    /rename .generation/,
    /unlink/,
  ])
    t.match(killedAt.join('\n'), call);
});

for (const [victim, dooms] of [
  [0, [1, 3, 6, 9, 11, 12, 13, 14, 15, 16, 17, 19, 21]],
  [1, [0, 3, 5, 6, 7, 8, 9, 10]],
]) {
  t.test(
    `under --recover, rank ${victim} is killed all through checkpointJob, and each step is saved once`,
    async (t) => {
      const saved = folder(t);
      await resume(2, saved, ...walk(2));
      const { env, takeCalls } = watch(t, victim, dooms);
      const flags = ['--recover', '--max-restarts', '99'];
      const { status, stdout, stderr } = await hawser(resuming(2, saved, ...flags, watched, '--to', '30'), {
        env,
      });
      t.same([status, restartsIn(stderr)], [0, dooms.length], stderr);
      t.equal(stdout.split(' to ')[1], expectedWalk(2, 2, 30).split(' to ')[1]);
      t.equal(takeCalls().filter((call) => call === '0 rename /partial').length, 28);
      t.same(namesIn(saved), ['generation-29', 'generation-30']);
      t.has(await resume(2, saved, ...walk()), { stdout: expectedWalk(2, 30, 31), stderr: '' });
    },
  );
}

t.test(
  "a restarted rank gets its launch's generation until it has a checkpoint, and then that",
  async (t) => {
    const saved = folder(t);
    await resume(2, saved, hawserProgram(t, `await hawser.checkpointJob('launch');`));
    // While a communicator made after restore() is alive, the job is saved but the rank's own checkpoint is not.
    const program = hawserProgram(
      t,
      `const { restarts } = hawser.stats();
    const dieAt = (times) => world.rank === 1 && restarts === times && die();
    const state = await hawser.restore();
    if (world.rank === 1) fs.appendFileSync('${saved}/restored', state + ' ');
    if (state === 'launch') {
      const late = await world.dup();
      for (let step = 0; step < 4; step++) await hawser.checkpointJob('passing');
      dieAt(0);
      late.free();
      await world.barrier();
      await hawser.checkpointJob('job');
    }
    if (state !== 'rank') {
      dieAt(1);
      await world.barrier();
      await hawser.checkpoint('rank');
    }
    dieAt(2);
    await world.barrier();`,
    );
    const { status, stderr } = await resume(2, saved, '--recover', program);
    t.same([status, restartsIn(stderr)], [0, 3], stderr);
    t.match(stderr, 'the job is saved, but a restart would replay from earlier');
    t.equal(readFileSync(`${saved}/restored`, 'utf8'), 'launch launch job rank ');
    t.same(namesIn(saved), ['generation-1', 'generation-5', 'generation-6']);
  },
);

t.test('a rank that is killed after it has saved in order to stop still stops', async (t) => {
  const program = hawserProgram(
    t,
    `let step = (await hawser.restore()) ?? 0;
    while (step < 100) {
      if (++step === 5 && world.rank === 0) process.kill(process.pid, 'SIGUSR1');
      if (!world.stopRequestedSync()) continue;
      await hawser.checkpointJob(step);
      if (world.rank === 1 && hawser.stats().restarts === 0) die();
      break;
    }
    console.log(step);`,
  );
  const saved = folder(t);
  const { status, stdout, stderr } = await resume(2, saved, '--recover', program);
  t.same([status, restartsIn(stderr), namesIn(saved)], [75, 1, ['generation-1']], stderr);
  t.match(stdout, /^(\d+)\n\1\n$/);
});
