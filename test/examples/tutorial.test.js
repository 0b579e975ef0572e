import { readFileSync } from 'node:fs';
import t from 'tap';
import { hawser, root } from '../support/run.js';

const page = ['tutorial', 'overlap', 'windows'].map((name) => readFileSync(`${root}docs/${name}.md`, 'utf8')).join('');
const programs = [...page.matchAll(/```[jt]s\n(\/\/ npx hawser (.*)\n[^]*?)```\n\n```text\n([^]*?)```/g)];
t.equal(programs.length, page.match(/```[jt]s\n/g).length, 'every program has a command and its output');

for (const [, source, command, stdout] of programs) {
  t.test(command, async (t) => {
    const args = command.split(' ');
    const cwd = t.testdir({ [args.at(-1)]: source });
    t.same(await hawser(args, { cwd }), { status: 0, signal: null, stdout, stderr: '' });
  });
}
