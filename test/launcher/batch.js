// What the tests of batch jobs share.
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { cli, root, run } from '../support/run.js';
import { eventually, folder, hawserProgram } from './support.js';

/** Gives what a command printed, and throws if it fails. */
export async function output(command, args, options) {
  const { status, stdout, stderr } = await run(command, args, options);
  if (status !== 0) throw new Error(`${command} ${args.join(' ')} ended with ${status}: ${stdout}${stderr}`);
  return stdout;
}

/** A folder in which Hawser is installed. */
export function project(t) {
  const path = folder(t);
  mkdirSync(`${path}/node_modules/.bin`, { recursive: true });
  symlinkSync(root, `${path}/node_modules/hawser`);
  symlinkSync(cli, `${path}/node_modules/.bin/hawser`);
  return path;
}

/** The script in docs/cluster.md that has this text. */
export function documentedScript(text) {
  const blocks = readFileSync(`${root}docs/cluster.md`, 'utf8').match(/(?<=^```bash\n)[^]*?(?=^```)/gm);
  return blocks.find((block) => block.includes(text));
}

/** Waits in Sync calls until it is asked to stop, and then takes its time to save. */
export function slowSaver(t, saveMs) {
  return hawserProgram(
    t,
    `const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    world.stopRequestedSync();
    console.log('ready', process.env.TEST_HOST ?? 'here');
    while (!world.stopRequestedSync()) pause(100);
    pause(${saveMs});
    world.barrierSync();
    fs.writeFileSync('done.' + world.rank, '');`,
  );
}

/** The ranks of `slowSaver` that got to the end. */
export const savedRanks = (cwd) =>
  readdirSync(cwd).flatMap((name) => /^done\.(\d+)$/.exec(name)?.slice(1).map(Number) ?? []);

/** Submits a job that writes to job.out in `cwd`. `ended` waits for it to leave the queue, and gives its record. */
export async function sbatch(cwd, args) {
  const id = (await output('sbatch', ['--parsable', ...args], { cwd })).trim();
  const log = () => (existsSync(`${cwd}/job.out`) ? readFileSync(`${cwd}/job.out`, 'utf8') : '');
  return {
    log,
    printed: (text, count) =>
      eventually(() => log().split(text).length > count).catch(() => {
        throw new Error(`${text} never came: ${log()}`);
      }),
    cancel: (...flags) => output('scancel', [...flags, id]),
    async ended() {
      while ((await output('squeue', ['--noheader', '--jobs', id])) !== '') await sleep(200);
      return output('scontrol', ['show', 'job', id]);
    },
  };
}
