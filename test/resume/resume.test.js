import {
  cpSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import t from 'tap';
import { file, folder, hawserProgram, sortedLines } from '../launcher/support.js';
import { skipHosts, testHosts } from '../support/hosts.js';
import { launchers } from '../support/launchers.js';
import { root, run } from '../support/run.js';
import { contentsOf, generation, modes, namesIn, resume, resuming, walk } from './support.js';
import { expectedWalk } from './walk.js';

const walked = (ranks, from, to) => ({ status: 0, stdout: expectedWalk(ranks, from, to), stderr: '' });

function edit(path, change) {
  writeFileSync(path, change(readFileSync(path)));
}

const flip = (at) => (bytes) => bytes.with(at, bytes.at(at) ^ 1);

t.test(
  'one command starts afresh and then goes on, with --recover or without, and two generations stay',
  async (t) => {
    const saved = `${folder(t)}/a new/földer $HOME`;
    t.has(await resume(3, saved, ...walk(3)), walked(3, 0, 3));
    writeFileSync(`${saved}/notes.txt`, 'mine');
    t.has(await resume(3, saved, '--recover', ...walk(7)), walked(3, 3, 7));
    t.has(await resume(3, saved, '--btl', 'tcp', '--iface', 'lo', ...walk(9)), walked(3, 7, 9));
    t.same(namesIn(saved), ['generation-8', 'generation-9']);
    t.equal(readFileSync(`${saved}/notes.txt`, 'utf8'), 'mine');
    const newest = generation(saved, 9);
    t.same(readdirSync(newest), ['manifest.json', 'rank-0.state', 'rank-1.state', 'rank-2.state']);
    t.same([statSync(newest).mode & 0o777, statSync(`${newest}/rank-1.state`).mode & 0o777], [0o700, 0o600]);
  },
);

t.test(
  'the state is read before checkpointJob returns, and a second call must wait for the first',
  async (t) => {
    const program = hawserProgram(
      t,
      `const cells = (await hawser.restore()) ?? new Uint8Array(2 ** 20).fill(1);
    console.log(new Set(cells));
    const saving = hawser.checkpointJob(cells);
    cells.fill(2);
    await hawser.checkpointJob(cells).catch((error) => console.log(error.message));
    await saving;`,
    );
    const saved = folder(t);
    const stdout = 'Set(1) { 1 }\nrank 0: checkpointJob() is under way already: await it first\n';
    for (let launch = 0; launch < 2; launch++) t.has(await resume(1, saved, program), { status: 0, stdout });
  },
);

t.test('damage', async (t) => {
  const sound = folder(t);
  await resume(2, sound, ...walk(2));
  const copy = (t) => {
    const saved = folder(t);
    cpSync(sound, saved, { recursive: true });
    return saved;
  };
  const harms = {
    'a bit of an array': ['rank-1.state', (path) => edit(path, flip(-9)), 'is damaged'],
    'a bit of a length': ['rank-0.state', (path) => edit(path, flip(20)), 'is damaged'],
    'a bit of the body': ['rank-1.state', (path) => edit(path, flip(36)), 'is damaged'],
    'a file cut short': ['rank-1.state', (path) => truncateSync(path, 100), 'has 100 bytes, not \\d+'],
    'a missing file': ['rank-1.state', rmSync, 'is missing'],
    "another generation's file": [
      'rank-0.state',
      (path) => cpSync(path.replace('generation-2', 'generation-1'), path),
      'is damaged',
    ],
    'an empty manifest': ['manifest.json', (path) => truncateSync(path), 'is damaged'],
    'no manifest': ['manifest.json', rmSync, 'is missing'],
  };
  for (const [index, [name, [victim, harm, words]]] of Object.entries(harms).entries()) {
    const [mode, flags] = Object.entries(modes)[index % 2];
    await t.test(`after ${name}, the job goes back a generation with one line, ${mode}`, async (t) => {
      const saved = copy(t);
      harm(`${generation(saved, 2)}/${victim}`);
      const { stderr, ...result } = await resume(2, saved, ...flags, ...walk());
      t.has(result, { status: 0, stdout: expectedWalk(2, 1, 2) });
      t.match(
        stderr,
        new RegExp(`^.*generation-2/${victim} ${words}, so the job resumes from generation 1\n$`),
      );
      t.same(namesIn(saved), ['generation-1', 'generation-3'], 'the damaged one does not count as kept');
    });
  }

  await t.test('with no whole generation, the job neither starts afresh nor removes any', async (t) => {
    const saved = copy(t);
    edit(`${generation(saved, 1)}/rank-0.state`, flip(-1));
    rmSync(`${generation(saved, 2)}/rank-1.state`);
    const before = contentsOf(saved);
    const stderr =
      /no whole generation to resume from: .*2\/rank-1.state is missing; .*1\/rank-0.state is damaged/;
    t.match(await resume(2, saved, ...walk()), { status: 1, stdout: /^$/, stderr });
    t.same(contentsOf(saved), before);
  });

  await t.test('a manifest that an editor has saved, with a BOM and CRLF, is not damaged', async (t) => {
    const saved = copy(t);
    edit(`${generation(saved, 2)}/manifest.json`, (text) => `\ufeff${text}`.replaceAll('\n', '\r\n'));
    t.has(await resume(2, saved, ...walk()), walked(2, 2, 3));
  });

  await t.test('a link to a kept generation resumes, and what it leads to is never removed', async (t) => {
    const [archive, saved] = [copy(t), folder(t)];
    const before = contentsOf(archive);
    symlinkSync(generation(archive, 1), generation(saved, 1));
    t.has(await resume(2, saved, ...walk(4)), walked(2, 1, 4));
    t.same([namesIn(saved), contentsOf(archive)], [['generation-3', 'generation-4'], before]);
  });
});

t.test('hosts, and the path of the folder, may differ between launches', { skip: skipHosts() }, async (t) => {
  const rig = await testHosts(t, { names: ['a', 'b', 'c'], links: 1 });
  const base = folder(t);
  const launch = (hosts, saved, ...rest) =>
    rig.launch(['--host', hosts, ...resuming(3, saved, ...rest).slice(1)]).finished;
  t.has(await launch('a:2,b', `${base}/old`, ...walk(2)), walked(3, 0, 2));
  await rig.a.lose();
  renameSync(`${base}/old`, `${base}/new`);
  t.has(await launch('c,b:2', `${base}/new`, '--recover', ...walk(4)), walked(3, 2, 4));
  t.has(await resume(3, `${base}/new`, ...walk()), walked(3, 4, 5));
});

for (const { name, skip, launch } of launchers) {
  t.test(`${name} resumes and saves through the variables`, { skip: skip() }, async (t) => {
    const saved = folder(t);
    const env = { HAWSER_CHECKPOINT_DIR: saved, HAWSER_RESUME: '1' };
    await resume(2, saved, ...walk(1));
    t.has(await launch(2, [process.execPath, ...walk(3)], { env }), {
      status: 0,
      stdout: expectedWalk(2, 1, 3),
    });
    t.has(await resume(2, saved, ...walk()), walked(2, 3, 4));
  });
}

t.test('so does a program with no launcher, whose folder is relative', async (t) => {
  const options = { cwd: folder(t), env: { HAWSER_CHECKPOINT_DIR: 'saved', HAWSER_RESUME: '1' } };
  t.has(await run(process.execPath, walk(2), options), walked(1, 0, 2));
  t.has(await run(process.execPath, walk(3), options), walked(1, 2, 3));
});

t.test("the manual's program stops, and then ends as an unbroken run does", async (t) => {
  const source = /```js\n([^]*?)```/.exec(readFileSync(`${root}docs/resuming.md`, 'utf8'))[1];
  const shortened = source.replaceAll('_000', '').replace("'hawser'", `'${root}dist/bundle/lib/index.js'`);
  const program = file(
    t,
    'app.mjs',
    shortened.replace('const state', "if (process.argv[2]) process.kill(process.pid, 'SIGUSR1');\n$&"),
  );
  const saved = folder(t);
  t.has(await resume(2, saved, program, 'signalled'), { status: 75, stdout: '' });
  const [resumed, unbroken] = [await resume(2, saved, program), await resume(2, folder(t), program)];
  t.match(resumed, { status: 0, stdout: /^(\d \d+\n){2}$/ });
  t.same(sortedLines(resumed.stdout), sortedLines(unbroken.stdout));
});
