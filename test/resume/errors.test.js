// Each error names its cause, is the same on every rank, and loses nothing.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { file, folder, hawserProgram, startJob } from '../launcher/support.js';
import { cli, hawser, run, skipUnless } from '../support/run.js';
import { contentsOf, generation, modes, namesIn, resume, resuming, trying, walk } from './support.js';
import { expectedWalk } from './walk.js';

// Several wait out the lock's patience.
t.jobs = 3;

const mounts = (await run('unshare', ['-rm', 'true'])).status === 0;
const sound = folder(t);
await resume(2, sound, ...walk(2));
const before = contentsOf(sound);

function copy(t) {
  const saved = folder(t);
  cpSync(sound, saved, { recursive: true });
  return saved;
}

function checkLines(t, { status, stdout, stderr }, expected) {
  t.same({ status, stderr }, { status: 0, stderr: '' });
  const lines = stdout.trimEnd().split('\n');
  t.match(lines, expected);
  t.equal(lines.length, expected.length);
  t.notMatch(stdout, ' | ', 'the ranks agree');
}

const afresh = (saved, ...rest) => hawser(['run', '-n', '2', '--checkpoint-dir', saved, ...rest]);

for (const [mode, flags] of Object.entries(modes)) {
  t.test(`a folder that another running job holds, ${mode}`, async (t) => {
    const [saved, go] = [folder(t), `${folder(t)}/go`];
    const program = hawserProgram(
      t,
      `await hawser.restore();
      if (world.rank === 0) console.log('holding', process.pid);
      while (!fs.existsSync('${go}')) await new Promise((wake) => setTimeout(wake, 20));
      await hawser.checkpointJob('first');`,
    );
    // Only a job that recovers needs --resume to take the folder before it saves.
    const holding = flags.length > 0 ? [...flags, '--resume'] : [];
    const holder = startJob(t, ['-n', '2', '--checkpoint-dir', saved, ...holding, program]);
    const [pid] = await holder.printed('holding (\\d+)\n');
    const notes = file(t, 'notes', '');
    const others = await Promise.all([
      resume(2, saved, ...flags, ...walk(), '--notes', notes),
      afresh(saved, ...flags, ...walk(), '--notes', notes),
      afresh(saved, ...flags, hawserProgram(t, 'await hawser.checkpointJob(1)')),
    ]);
    const stderr = new RegExp(
      `is held by another running job, whose rank 0 is process ${pid} on [^]*HAWSER_FOLDER_IN_USE`,
    );
    for (const other of others) t.match(other, { status: 1, stderr });
    t.notMatch(readFileSync(notes, 'utf8'), 'saving', 'a job that calls restore() is refused there');
    writeFileSync(go, '');
    t.has(await holder.finished, { status: 0, stderr: '' });
    t.same(namesIn(saved), ['generation-1']);
  });

  t.test(`no --checkpoint-dir, ${mode}`, async (t) => {
    const { status, stderr } = await hawser(['run', '-n', '2', ...flags, ...walk()]);
    t.equal(status, 1);
    t.match(
      stderr,
      /checkpointJob\(\) needs --checkpoint-dir \(HAWSER_CHECKPOINT_DIR\)[^]*HAWSER_INVALID_SETTING/,
    );
    t.match(await hawser(['run', '-n', '1', '--resume', ...flags, ...walk()]), {
      status: 1,
      stderr: /--resume .*needs --checkpoint-dir/,
    });
  });

  t.test(`a message unreceived, a request active, or a state that cannot be kept, ${mode}`, async (t) => {
    const program = trying(
      t,
      `const { checkpointJob, checkpointJobSync } = hawser;
      const { rank } = world;
      const other = await world.dup();
      await tried(() => checkpointJob('too soon'));
      await hawser.restore();
      for (const [comm, from, to, save] of [[world, 0, 1, checkpointJob], [other, 1, 0, checkpointJobSync], [world, 1, 1, checkpointJob]]) {
        if (rank === from) comm.sendValueSync(42, to, 7);
        await tried(() => save('unreceived'));
        if (rank === to && comm.recvValueSync(from, 7).value !== 42) throw new Error('lost');
      }
      const request = rank === 1 ? other.irecv(new Int32Array(1), 0) : undefined;
      await tried(() => checkpointJob('active'));
      if (rank === 0) other.sendSync(new Int32Array(1), 1);
      else await request.wait();
      await tried(() => checkpointJob({ bodies: [rank === 1 ? () => {} : 0] }));
      if (rank === 0) console.log(String(fs.readdirSync(process.env.HAWSER_CHECKPOINT_DIR).filter((name) => /generation/.test(name))));
      await tried(() => checkpointJob('at last'));`,
    );
    const saved = copy(t);
    const unreceived = (to, from) =>
      new RegExp(
        `^HAWSER_INVALID_STATE: rank ${to}: .* a message is unreceived.* from rank ${from} with tag 7`,
      );
    checkLines(t, await resume(2, saved, ...flags, program), [
      /^HAWSER_INVALID_STATE: under --resume, call restore\(\) before checkpointJob\(\)/,
      unreceived(1, 0),
      unreceived(0, 1),
      unreceived(1, 1),
      /^HAWSER_INVALID_STATE: rank 1: .* a request or a collective is active/,
      /^HAWSER_INVALID_ARGUMENT: rank 1: .* state.bodies\[0\] is the function/,
      /^hawser-generation-1,hawser-generation-2$/,
      /^ok$/,
    ]);
    t.same(namesIn(saved), ['generation-2', 'generation-3']);
  });

  t.test(
    `a full disk, ${mode}`,
    { skip: skipUnless(mounts, 'needs user and mount namespaces') },
    async (t) => {
      const saved = folder(t);
      const program = trying(
        t,
        `const state = await hawser.restore();
      if (world.rank === 0) console.log(state);
      const tooLong = new Uint8Array(world.rank * 2 ** 21);
      if (state === undefined) {
        await tried(() => hawser.checkpointJob('one'));
        await tried(() => hawser.checkpointJob(tooLong));
        await tried(() => hawser.checkpointJobSync(tooLong));
        await tried(() => hawser.checkpointJob('two'));
      } else await tried(() => hawser.checkpointJob('three'));`,
      );
      const script = `mount -t tmpfs -o size=1m none "$0" && "$@" &&
      { cat /dev/zero >"$0/filler" 2>/dev/null; "$@"; } && echo $(ls "$0" | grep -e generation -e partial)`;
      const job = [process.execPath, cli, ...resuming(2, saved, ...flags, program)];
      // Whichever rank comes late finds no room.
      const full = new RegExp(`^HAWSER_STORAGE: rank \\d cannot write in ${saved} .*ENOSPC`);
      checkLines(t, await run('unshare', ['-rm', 'sh', '-c', script, saved, ...job]), [
        ...[/^undefined$/, /^ok$/, full, full, /^ok$/],
        ...[/^two$/, full, /^hawser-generation-1 hawser-generation-2$/],
      ]);
    },
  );

  t.test(`another number of ranks, ${mode}`, async (t) => {
    const saved = copy(t);
    for (const ranks of [1, 3]) {
      const stderr = `generation-2 was saved by 2 ranks, and this job has ${ranks}: resume it with 2`;
      t.match(await resume(ranks, saved, ...flags, ...walk()), { status: 1, stderr });
    }
    t.same(contentsOf(saved), before);
  });

  t.test(`saved generations without --resume, ${mode}`, async (t) => {
    const saved = copy(t);
    const program = trying(
      t,
      'await tried(() => hawser.restore()); await tried(() => hawser.checkpointJob(1));',
    );
    const refusal = /^HAWSER_INVALID_SETTING: .* holds what another job saved: add --resume/;
    checkLines(t, await afresh(saved, ...flags, program), [refusal, refusal]);
    t.same(contentsOf(saved), before);
  });
}

t.test(
  'a restarted rank 0 takes back a lock that has outlived it, as that of a lost host does',
  async (t) => {
    const saved = folder(t);
    // The lock belongs to the open file, so a child that shares that keeps it.
    const program = hawserProgram(
      t,
      `await hawser.restore();
    if (hawser.stats().restarts === 0) {
      const isLock = (fd) => fs.existsSync('/proc/self/fd/' + fd) && fs.readlinkSync('/proc/self/fd/' + fd).endsWith('hawser.lock');
      const stdio = ['ignore', 'ignore', 'ignore', Number(fs.readdirSync('/proc/self/fd').find(isLock))];
      const { pid } = spawn('/bin/sleep', ['600'], { stdio, detached: true, env: {} });
      fs.writeFileSync('${saved}/holder', String(pid));
      die();
    }
    await hawser.checkpointJob(1);`,
      `import { spawn } from 'node:child_process';`,
    );
    const { status, stderr } = await resume(1, saved, '--recover', program);
    t.ok(process.kill(Number(readFileSync(`${saved}/holder`, 'utf8'))), 'the lock was held throughout');
    t.same([status, namesIn(saved)], [0, ['generation-1']], stderr);
  },
);

t.test('where the lock does not hold, a job is refused once another has saved', async (t) => {
  const [saved, go] = [copy(t), `${folder(t)}/go`];
  const program = trying(
    t,
    `await hawser.restore();
    if (world.rank === 0) console.log('holding');
    while (!fs.existsSync('${go}')) await new Promise((wake) => setTimeout(wake, 20));
    await tried(() => hawser.checkpointJob('late'));`,
  );
  const first = startJob(t, resuming(2, saved, program).slice(1));
  await first.printed('holding');
  rmSync(`${saved}/hawser.lock`);
  await resume(2, saved, ...walk());
  const contents = contentsOf(saved);
  writeFileSync(go, '');
  checkLines(t, await first.finished, [
    /^holding$/,
    /^HAWSER_FOLDER_IN_USE: another job has saved .*generation-3/,
  ]);
  t.same(contentsOf(saved), contents);
});

t.test('jobs that only recover may share a folder', async (t) => {
  const saved = folder(t);
  const program = hawserProgram(
    t,
    `await hawser.restore();
    await hawser.checkpoint(1);
    fs.writeFileSync('${saved}/here-' + process.pid, '');
    while (fs.readdirSync('${saved}').filter((name) => name.startsWith('here')).length < 4) await new Promise((wake) => setTimeout(wake, 20));`,
  );
  const jobs = await Promise.all([0, 1].map(() => afresh(saved, '--recover', program)));
  for (const job of jobs) t.has(job, { status: 0, stderr: '' });
});

t.test('a newer format is refused, and the job does not go back past it', async (t) => {
  const saved = copy(t);
  writeFileSync(`${generation(saved, 2)}/manifest.json`, '{ "version": 2 }');
  const contents = contentsOf(saved);
  const stderr = 'has format version 2, and this Hawser reads up to 1: resume it with a newer Hawser';
  t.match(await resume(2, saved, ...walk()), { status: 1, stderr });
  t.same(contentsOf(saved), contents);
});

t.test('a folder that the ranks do not share is refused at the first save', async (t) => {
  const saved = folder(t);
  const apart = `process.env.HAWSER_CHECKPOINT_DIR += '/' + process.env.HAWSER_RANK;`;
  checkLines(t, await resume(2, saved, trying(t, 'await tried(() => hawser.checkpointJob(1));', apart)), [
    /^HAWSER_STORAGE: rank 0 does not see what rank 1 wrote .* that all hosts share/,
  ]);
  t.same([namesIn(`${saved}/0`), namesIn(`${saved}/1`)], [[], []]);
});

t.test('a folder that cannot be made is refused before the work begins', async (t) => {
  const saved = `${file(t, 'file', '')}/saved`;
  for (const flags of [[], ['--resume']])
    t.match(await afresh(saved, ...flags, ...walk()), {
      status: 1,
      stderr: `rank 0 cannot use ${saved} (--checkpoint-dir): ENOTDIR`,
    });
});

t.test('a class that restore() is not given is named, and nothing is saved over the state', async (t) => {
  const saved = folder(t);
  const save = `class Body {}
    await hawser.restore({ classes: [Body] });
    await hawser.checkpointJob(world.rank === 1 ? new Body() : 0);`;
  await resume(2, saved, hawserProgram(t, save));
  const program = trying(
    t,
    `class Body {}
    const refusal = await hawser.restore().catch((error) => error.message);
    await tried(() => hawser.checkpointJob(1));
    const both = world.gatherValueSync(world.rank === 1 && [refusal, await hawser.restore({ classes: [Body] }) instanceof Body]);
    if (both) console.log(String(both[1]));
    await tried(() => hawser.checkpointJob(1));`,
  );
  checkLines(t, await resume(2, saved, program), [
    /^HAWSER_INVALID_STATE: restore\(\) failed on rank 1/,
    /the state holds a Body, which is not among the classes,true$/,
    /^ok$/,
  ]);
});

t.test('a rank that makes another collective call is a mismatch', async (t) => {
  const saved = copy(t);
  const program = hawserProgram(
    t,
    `await hawser.restore();
    await (world.rank === 0 ? hawser.checkpointJob(1) : world.dup());`,
  );
  t.match(await resume(2, saved, program), { status: 1, stderr: /checkpointJob.*dup|dup.*checkpointJob/ });
  t.has(await resume(2, saved, ...walk()), { status: 0, stdout: expectedWalk(2, 2, 3) });
});
