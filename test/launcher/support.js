import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cli, root, start } from '../support/run.js';

export const rsh = `${root}test/launcher/programs/rsh`;
export const joinUrl = new URL('programs/join.js', import.meta.url).href;

/** Flags that put the ranks here, or behind agents. What holds on one host must hold on several. */
export const places = { 'on one host': [], 'through agents': ['--host', 'a,b', '--rsh', rsh] };

export function folder(t) {
  const path = mkdtempSync(join(tmpdir(), 'launcher-test-'));
  t.teardown(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export function file(t, name, text, mode = 0o644) {
  const path = join(folder(t), name);
  writeFileSync(path, text, { mode });
  return path;
}

/** A program that has `fs`, `cp`, `rank` and the exports of programs/join.js. */
export function program(t, source) {
  const imports = `import fs from 'node:fs'; import cp from 'node:child_process';
    import { join, die, blockForever } from '${joinUrl}';
    const rank = Number(process.env.HAWSER_RANK);`;
  return file(t, 'program.mjs', `${imports}\n${source}`);
}

/** A program that has `fs`, `hawser`, `world` and `die`, after `early` has run. */
export function hawserProgram(t, source, early = '') {
  const imports = `import fs from 'node:fs'; import * as hawser from '${root}dist/bundle/lib/index.js';
    const die = () => process.kill(process.pid, 'SIGKILL');`;
  return file(t, 'program.mjs', `${imports}\n${early}\nconst world = await hawser.init();\n${source}`);
}

/** Starts `hawser run`. `printed` waits for that many matches on stdout, and gives their first groups. */
export function startJob(t, args, options) {
  const job = start(process.execPath, [cli, 'run', ...args], options);
  t.teardown(() => job.child.kill('SIGKILL'));
  const printed = async (pattern, count = 1, stream = 'stdout') => {
    const matches = () => [...job.output[stream].matchAll(new RegExp(pattern, 'g'))];
    await eventually(() => matches().length >= count || job.child[stream].readableEnded);
    if (matches().length < count) throw new Error(`${pattern} never came: ${JSON.stringify(job.output)}`);
    return matches().map((match) => match[1]);
  };
  return { ...job, printed };
}

export const runJob = (t, args, options) => startJob(t, args, options).finished;

export async function eventually(condition) {
  for (const deadline = Date.now() + 120_000; !condition(); await sleep(20)) {
    if (Date.now() > deadline) throw new Error(`never came true: ${condition}`);
  }
}

/** R, S, T and so on, or undefined for a process that has ended. */
export function stateOf(pid) {
  try {
    return /\) ([^Z]) /.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))?.[1];
  } catch {
    return undefined;
  }
}

export const allGone = (pids) => eventually(() => !pids.some(stateOf));

export const sortedLines = (text) => text.split('\n').filter(Boolean).sort();

export function peakMegabytes(pid) {
  return /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;
}
