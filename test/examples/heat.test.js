import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import t from 'tap';
import { cli, hawser, root, start } from '../support/run.js';

const heat = (...args) => [`${root}examples/heat.ts`, '--size', '30', '--skip-check', ...args];

for (const recovery of [[], ['--recover']]) {
  t.test(`heat stops, resumes, and writes the field of an unbroken run ${recovery}`, async (t) => {
    const cwd = t.testdir();
    const job = ['run', '-n', '4', ...recovery, '--checkpoint-dir', 'saved', '--resume'];
    const endless = heat('--steps', '1000000000', '--save-every', '205');
    const first = start(process.execPath, [cli, ...job, ...endless], { cwd });
    const hasSaved = () => existsSync(`${cwd}/saved`) && /generation/.test(readdirSync(`${cwd}/saved`));
    while (first.child.exitCode === null && !hasSaved()) await setTimeout(5);
    first.child.kill('SIGUSR1');
    const { status, stdout, stderr } = await first.finished;
    t.same([status, stderr], [75, '']);
    const step = Number(/stopped and saved after step (\d+)/.exec(stdout)[1]);

    const toTheEnd = (field) => heat('--steps', `${step + 25}`, '--picture', 'plate.png', '--field', field);
    const resumed = await hawser([...job, ...toTheEnd('resumed.npy')], { cwd });
    t.match(resumed, { status: 0, stdout: `resuming after step ${step}\n` });
    await hawser(['run', '-n', '1', ...toTheEnd('unbroken.npy')], { cwd });
    t.same(readFileSync(`${cwd}/resumed.npy`), readFileSync(`${cwd}/unbroken.npy`));

    const other = await hawser([...job, ...toTheEnd('other.npy'), '--size', '31'], { cwd });
    t.match(other, { status: 1, stderr: 'does not fit this --size and --steps' });
  });
}

t.test('with no flags, heat writes nothing where it runs', async (t) => {
  const cwd = t.testdir();
  t.match(await hawser(['run', '-n', '4', `${root}examples/heat.ts`], { cwd }), { stdout: 'heat: ok' });
  t.same(readdirSync(cwd), []);
});
