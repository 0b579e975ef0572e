// The documented scripts for PBS, LSF and Grid Engine, with each system's variable and signal but without the system.
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { signalGroup, signalProcess } from '../../dist/lib/launcher/agent/reaper.js';
import { start } from '../support/run.js';
import { documentedScript, project, savedRanks, slowSaver } from './batch.js';
import { eventually, file, rsh, sortedLines } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

function childrenOf(parent) {
  const parentOf = (pid) => {
    try {
      return Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
    } catch {
      return undefined;
    }
  };
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => parentOf(pid) === parent);
}

const treeOf = (pid) => [pid, ...childrenOf(pid).flatMap(treeOf)];

/** Runs a script with a rank here and two on the host b, until `warn` has stopped it. */
async function runWarned(t, directive, env, warn) {
  const cwd = project(t);
  copyFileSync(slowSaver(t, 300), `${cwd}/app.js`);
  writeFileSync(`${cwd}/package.json`, '{ "type": "module" }');
  mkdirSync(`${cwd}/bin`);
  for (const [name, script] of Object.entries({
    ssh: `shift $(($# - 2)); exec ${rsh} "$@"`,
    qsub: 'echo "$@" >submitted',
  })) {
    writeFileSync(`${cwd}/bin/${name}`, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const job = start('bash', ['-c', documentedScript(directive)], {
    cwd,
    detached: true,
    env: { ...env, PATH: `${cwd}/bin:${process.env.PATH}`, PBS_O_WORKDIR: cwd },
  });
  t.teardown(() => job.child.exitCode ?? signalGroup(job.child.pid, 'SIGKILL'));
  await eventually(() => sortedLines(job.output.stdout).length === 3 || job.child.exitCode !== null);
  warn(job.child.pid);
  const { status, stdout, stderr } = await job.finished;
  t.same(sortedLines(stdout), ['ready b', 'ready b', 'ready here'], stderr);
  t.same(savedRanks(cwd), [0, 1, 2], stderr);
  return { status, submitted: existsSync(`${cwd}/submitted`) };
}

t.test('PBS: timeout warns the job, which submits itself', async (t) => {
  const env = { PBS_NODEFILE: file(t, 'nodes', 'localhost\nb\nb\n') };
  // To timeout, SIGALRM means that the time is up.
  const expire = (script) => process.kill(childrenOf(script)[0], 'SIGALRM');
  t.same(await runWarned(t, '#PBS', env, expire), { status: 75, submitted: true });
});

for (const signal of ['SIGUSR1', 'SIGTERM']) {
  t.test(`LSF: ${signal} goes to every process, ssh included`, async (t) => {
    const warn = (script) => treeOf(script).forEach((pid) => signalProcess(pid, signal));
    t.match(await runWarned(t, '#BSUB', { LSB_MCPU_HOSTS: 'localhost 1 b 2' }, warn), { status: 75 });
  });
}

t.test("Grid Engine: the warning goes to the script's group, which asks to be requeued", async (t) => {
  const env = { PE_HOSTFILE: file(t, 'pe', 'localhost 1 all.q@a UNDEFINED\nb 2 all.q@b UNDEFINED\n') };
  t.match(await runWarned(t, '#$ ', env, (script) => signalGroup(script, 'SIGUSR1')), { status: 99 });
});
