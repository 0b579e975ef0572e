import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import t from 'tap';
import { nodes } from '../support/nodes.js';
import { cli, hawser, root, run, start } from '../support/run.js';

const pathOf = (program) => `${root}test/diagnostics/programs/${program}`;

/** A pattern for the place of the line that ends with this comment. */
function place(program, mark) {
  const lines = readFileSync(pathOf(program), 'utf8').split('\n');
  return `.*${program}:${lines.findIndex((line) => line.endsWith(`// ${mark}`)) + 1}:\\d+\\)?`;
}

async function checkFailures(t, node, flags, count) {
  const args = [cli, 'run', '-n', '2', '--checkpoint-dir', t.testdir(), ...flags, pathOf('failing.js')];
  const { status, stdout, stderr } = await run(node, args);
  t.equal(status, 0, stderr);
  const failures = stdout.trim().split('\n').map(JSON.parse);
  t.equal(failures.length, count);
  for (const { name, line, stack } of failures) {
    t.match(stack, new RegExp(`^HawserError: .*\n    at .*failing\\.js:${line}:`), name);
    t.notMatch(stack, '/dist/', "and has none of Hawser's frames");
  }
}

for (const [major, node] of nodes) {
  t.test(`an error's stack starts at the program's line, on Node ${major}`, (t) =>
    checkFailures(t, node, [], 46),
  );

  t.test(`an uncaught one names the lines of a TypeScript program, on Node ${major}`, async (t) => {
    const { status, stderr } = await run(node, [cli, 'run', '-n', '1', pathOf('typed.ts')]);
    t.equal(status, 1);
    t.match(stderr, /^HawserError: rank 0/m);
    t.match(stderr, new RegExp(`timed out.*\n${place('typed.ts', 'inner')}\n${place('typed.ts', 'outer')}`));
  });
}

t.test('and under --recover', (t) => checkFailures(t, process.execPath, ['--recover'], 39));

const at = (mark) => place('unawaited.js', mark);
const dropped = (t, ...flags) =>
  hawser(['run', '-n', '2', '--checkpoint-dir', t.testdir(), ...flags, pathOf('unawaited.js'), 'dropped']);

t.test('with --call-sites, what nobody awaited names the line that started it', async (t) => {
  const { status, stdout, stderr } = await dropped(t, '--call-sites');
  t.equal(status, 0, stderr);
  for (const mark of ['recv', 'value', 'collective'])
    t.match(stdout, new RegExp(`HawserError: .*\n${at(mark)}`), mark);
  t.match(
    stdout,
    new RegExp(`${at('awaited')}\n(    at .*\n)*  The operation was started\n${at('started')}`),
  );
  t.match(stdout, new RegExp(`is refused while a request .*started at ${at('forgotten')}`));
  t.match(stderr, new RegExp(`rank 0: nothing waited for the request started at ${at('forgotten')}, which`));
  t.equal(stderr.match(/nothing waited/g).length, 1);
});

t.test('without it, they mention the flag', async (t) => {
  const { status, stdout, stderr } = await dropped(t);
  t.equal(status, 0, stderr);
  t.equal(stdout.match(/HawserError: .*\n.*--call-sites shows the line/g).length, 3);
  t.match(stdout, /is refused while a request .*--call-sites/);
  t.match(stdout, new RegExp(`HawserError: .*\n${at('awaited')}`));
});

/** Asks for reports until the ranks have come to rest. */
async function hangReport(flags, env) {
  const args = [cli, 'run', '-n', '2', ...flags, pathOf('unawaited.js'), 'stuck'];
  const { child, output, finished } = start(process.execPath, args, { env });
  const until = async (stream, pattern) => {
    while (!pattern.test(output[stream]))
      if (await Promise.race([once(child[stream], 'data').then(() => false), finished]))
        throw new Error(`the job ended: ${output.stderr}`);
  };
  await until('stdout', /posted\nposted/);
  do {
    output.stderr = '';
    child.kill('SIGUSR2');
    await until('stderr', /\nrank 1 \([^]*\n$/);
  } while (output.stderr.match(/is waiting/g)?.length !== 2);
  child.kill('SIGTERM');
  return (await finished).stderr;
}

for (const flags of [[], ['--recover']]) {
  t.test(`with HAWSER_CALL_SITES, a hang report names each operation's line ${flags}`, async (t) => {
    const report = await hangReport(flags, { HAWSER_CALL_SITES: '1' });
    const entries = {
      irecv: 'tag 5',
      isend: 'tag 6',
      sync: 'tag 7',
      barrier: 'on world\\)',
      fence: 'window',
    };
    for (const [mark, entry] of Object.entries(entries))
      t.match(report, new RegExp(`pending: .*${entry}.*\n    at ${at(mark)}\n(?!    at)`), mark);
    t.notMatch(report, '--call-sites');
  });
}

t.test('without it, the report mentions the flag', async (t) => {
  const report = await hangReport([]);
  t.match(report, 'With --call-sites');
  t.notMatch(report, 'unawaited.js');
});
