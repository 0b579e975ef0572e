// The example transport, as a user has it: outside the package.
import { cpSync } from 'node:fs';
import t from 'tap';
import { hawser, root, run } from '../../support/run.js';
import { project } from './project.js';

const cwd = project(t);
cpSync(`${root}examples/transport`, cwd, { recursive: true });

t.test('it passes the conformance kit under node:test', async (t) => {
  const { status, stdout } = await run(process.execPath, ['--test', '--test-reporter=tap', 'unix.test.mjs'], {
    cwd,
  });
  t.equal(status, 0, 'passes', { stdout });
  t.match(stdout, /^# pass 13\n# fail 0$/m);
});

t.test('it carries the heat example', async (t) => {
  const heat = [`${root}examples/heat.ts`, '--size', '64', '--steps', '100', '--picture', 'plate.png'];
  const { status, stdout, stderr } = await hawser(
    ['run', '-n', '4', '--btl', './unix.ts', '--stats', ...heat],
    { cwd },
  );
  t.equal(status, 0, 'succeeds', { stderr });
  t.match(stdout, 'heat: ok, the same bits as on one rank');
  const output = stdout + stderr;
  t.equal(output.match(/ unix socket +up +\d+,\d{3} +\d+,\d{3}$/gm)?.length, 4, 'on every rank', {
    output,
  });
  t.notMatch(output, / (sm|tcp|verbs) /);
});
