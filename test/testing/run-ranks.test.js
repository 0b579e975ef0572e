import { AssertionError } from 'node:assert';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { relative } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { HawserError } from 'hawser';
import { runRanks } from 'hawser/testing';
import t from 'tap';
import { hawser, start } from '../support/run.js';

const cases = new URL('programs/cases.js', import.meta.url);
const runCase = (args, options) => runRanks(2, cases, { args, ...options });
const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('it did not reject')),
    (error) => error,
  );

t.test('arguments and results are values, short or long, in jobs that run at once', async (t) => {
  const short = [undefined, -0, 2n ** 70n, new Map([['a', new Set([new Date(5)])]]), Int16Array.of(-1)];
  const long = [Float64Array.from({ length: 300_000 }, (_, index) => index / 3)];
  const path = relative('', fileURLToPath(cases));
  const [first, second] = await Promise.all([
    runCase(['echo', ...short]),
    runRanks(3, path, { args: ['echo', ...long], flags: ['--tag-output'] }),
  ]);
  t.strictSame(first, { results: [0, 1].map((rank) => [rank, ...short]), stdout: '', stderr: '' });
  t.equal(second.stderr, '');
  t.strictSame(
    second.results.map(([rank, array]) => [
      rank,
      Buffer.from(array.buffer).equals(Buffer.from(long[0].buffer)),
    ]),
    [0, 1, 2].map((rank) => [rank, true]),
  );
});

t.test("the output is the program's alone, and a timer does not keep a rank", async (t) => {
  const { stdout, stderr } = await runRanks(1, cases, { args: ['print'] });
  t.strictSame([stdout, stderr], ['rank 0\n', 'no newline']);
});

t.test('flags reach the job', async (t) => {
  t.match(JSON.stringify((await runCase(['rails'], { flags: ['--btl', 'tcp'] })).results), 'tcp');
  const { results, stderr } = await runCase(['dieOnce', `${t.testdir()}/died`], { flags: ['--recover'] });
  t.strictSame(results, [2, 2]);
  t.match(stderr, 'restarting it');
});

t.test('TypeScript and CommonJS', async (t) => {
  const folder = t.testdir({
    'a.ts': 'enum E { A = 4 }\nexport default (): number => {\n  throw new Error(`${E.A}`);\n};',
    'b.cts': 'export default (world: { size: number }) => world.size;',
    'c.cjs': 'module.exports = (world) => world.size;',
  });
  t.match(await rejection(runRanks(1, `${folder}/a.ts`)), { message: '4', stack: /a\.ts:3:/ });
  for (const file of ['b.cts', 'c.cjs']) t.strictSame((await runRanks(1, `${folder}/${file}`)).results, [1]);
});

t.test("a runner's variables and an allocation's stay out", async (t) => {
  const foreign = {
    NODE_OPTIONS: '--require ./missing.cjs',
    NODE_TEST_CONTEXT: 'child-v8',
    VITEST: 'true',
    PBS_NODEFILE: '/missing',
  };
  const { env } = process;
  t.teardown(() => (process.env = env));
  process.env = { ...env, ...foreign, MINE: 'kept', HAWSER_BTL: 'tcp' };
  const { results } = await runCase(['variables', 'MINE', 'HAWSER_BTL', ...Object.keys(foreign)]);
  t.strictSame(results[1], ['kept', 'tcp', ...Object.keys(foreign).map(() => undefined)]);
});

t.test('a rank of one job runs another, with none of its settings', async (t) => {
  const { results } = await runRanks(1, cases, { args: ['nest'], flags: ['--btl', 'tcp'] });
  t.strictSame(results, [[['2', undefined], ['2', undefined], 1]]);
});

t.test("a failed assertion is the test's", async (t) => {
  const error = await rejection(runCase(['assert']));
  t.ok(error instanceof AssertionError);
  t.strictSame([error.actual, error.expected], [new Map([[1, 2n]]), new Map([[1, 3n]])]);
  t.match(error, { rank: 1, operator: 'deepStrictEqual', stdout: 'before\n', stack: /cases\.js:\d+/ });
});

for (const [name, type, expected] of [
  ['misuse', HawserError, { rank: 1, code: 'HAWSER_INVALID_RANK' }],
  ['custom', TypeError, { rank: 1, name: 'Custom', message: 'mine', code: 'E_MINE' }],
  ['text', Error, { rank: 1, cause: 'only text' }],
  ['leaveThenThrow', RangeError, { rank: 1, message: 'the cause' }],
  ['leave', HawserError, { rank: 0, code: 'HAWSER_PEER_LEFT' }],
  ['uncaught', TypeError, { rank: 1, message: 'field' }],
  ['floating', URIError, { rank: 1, message: 'floating' }],
  ['stuck', HawserError, { rank: 1, message: 'nothing can settle' }],
  ['kill', HawserError, { rank: 1, code: 'HAWSER_RANK_FAILED', message: 'killed by SIGKILL' }],
  ['exit', HawserError, { rank: 1, message: /status 3\nlast words$/ }],
  ['quit', HawserError, { rank: 1, message: 'ended before its default export returned' }],
  ['unsendable', HawserError, { message: /result/ }],
]) {
  t.test(`the first cause is named: ${name}`, async (t) => {
    const error = await rejection(runCase([name, `${t.testdir()}/mark`]));
    t.ok(error instanceof type);
    for (const [key, value] of Object.entries(expected)) t.match(error[key], value, key);
  });
}

t.test('timeoutMs gives the hang report', async (t) => {
  const { code, message } = await rejection(runCase(['hang'], { timeoutMs: 1000 }));
  t.equal(code, 'HAWSER_TIMEOUT');
  t.match(message, /still running after 1 s[^]*rank/);
});

t.test('bad input names its cause', async (t) => {
  const folder = t.testdir({ 'none.mjs': 'export const main = 1;', 'broken.mjs': 'import "./gone.mjs";' });
  for (const [call, pattern] of [
    [[0, cases], /ranks must be/],
    [[1, 'nowhere.js'], /there is no file \/.*nowhere\.js/],
    [[1, () => {}], /must be a path or a file: URL/],
    [[1, cases, { timeout: 1 }], /no option 'timeout'/],
    [[1, cases, { timeoutMs: NaN }], /timeoutMs must be/],
    [[1, cases, { signal: {} }], /signal must be/],
    [[1, cases, { args: 'a' }], /args must be an array/],
    [[1, cases, { flags: '--stats' }], /flags must be an array/],
    [[1, cases, { flags: ['-n', '2'] }], /place of -n/],
    [[1, cases, { flags: ['--bogus'] }], /unknown option '--bogus'/],
    [[1, cases, { flags: ['--faults', 'drop=many'] }], /--faults/],
    [[1, `${folder}/none.mjs`], /none\.mjs has no function as its default export/],
    [[1, `${folder}/broken.mjs`], /Cannot find module .*gone\.mjs/],
  ]) {
    t.match((await rejection(runRanks(...call))).message, pattern);
  }
});

const read = (file) => {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
};

/** Waits for the case `pids` to start. Gives a function that counts its launcher and ranks that still live. */
async function watchJob(file) {
  while (read(file) === '') await setTimeout(10);
  const pids = JSON.parse(read(file));
  return () => pids.filter((pid) => /^State:\s+[^Z\s]/m.test(read(`/proc/${pid}/status`))).length;
}

t.test('a signal ends the job before the call rejects', async (t) => {
  const file = `${t.testdir()}/pids`;
  const controller = new AbortController();
  const rejected = rejection(runCase(['pids', file], { signal: controller.signal }));
  const living = await watchJob(file);
  t.equal(living(), 3);
  controller.abort(new Error('enough'));
  t.equal(await rejected, controller.signal.reason);
  t.equal(living(), 0);
  t.equal(await rejection(runCase(['hang'], { signal: controller.signal })), controller.signal.reason);
});

for (const [victim, flags] of [
  ['test', []],
  ['runner', ['--test']],
]) {
  t.test(`a ${victim} that is killed leaves no process and no file`, async (t) => {
    const folder = t.testdir({ tmp: {} });
    const options = JSON.stringify({ args: ['pids', `${folder}/pids`], flags: ['--recover'] });
    const script = `import { runRanks } from 'hawser/testing'; await runRanks(2, '${cases}', ${options});`;
    writeFileSync(`${folder}/job.mjs`, script);
    const { child } = start(process.execPath, [...flags, `${folder}/job.mjs`], {
      env: { TMPDIR: `${folder}/tmp` },
    });
    const living = await watchJob(`${folder}/pids`);
    const files = () => readdirSync(`${folder}/tmp`).filter((name) => name.startsWith('hawser')).length;
    t.equal(living(), 3);
    t.not(files(), 0, 'the job has files');
    child.kill('SIGKILL');
    while (living() + files() > 0) await setTimeout(10);
    t.pass('all have gone');
  });
}

t.test('a second test file under "hawser run" is pointed to runRanks', async (t) => {
  const source = "import { init } from 'hawser'; await init();";
  const cwd = t.testdir({ 'a.test.mjs': source, 'b.test.mjs': source });
  const { status, stdout } = await hawser(['run', '-n', '1', process.execPath, '--test'], { cwd });
  t.equal(status, 1);
  t.match(stdout, 'runRanks');
});

t.test("under a test runner, a rank's child is still a job of one", async (t) => {
  const cwd = t.testdir({
    'rank.mjs': `import { execFileSync } from 'node:child_process';
      import { init } from 'hawser';
      const { size } = await init();
      if (process.argv[2]) console.log(size);
      else execFileSync(process.execPath, ['rank.mjs', 'child'], { stdio: 'inherit' });`,
  });
  const env = { NODE_TEST_CONTEXT: 'child-v8' };
  t.match(await hawser(['run', '-n', '2', 'rank.mjs'], { cwd, env }), { status: 0, stdout: '1\n1\n' });
});
