import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { PYTHON } from '../../bench/commands.js';
import { cli, root, run, skipUnless } from '../support/run.js';

export function skipWithoutNumpy() {
  return skipUnless(spawnSync(PYTHON, ['-c', 'import numpy']).status === 0, 'needs python3-numpy');
}

export function folderFor(t) {
  const folder = mkdtempSync(`${tmpdir()}/hawser-arrays-`);
  t.teardown(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Runs Python, with NumPy as `np`, and gives what it prints. */
export async function numpy(code, { cwd, input }) {
  const { status, stdout, stderr } = await run(PYTHON, ['-c', `import numpy as np\n${code}`], { cwd, input });
  if (status !== 0) throw new Error(stderr);
  return stdout;
}

/** Runs a scene of a program in programs/, in `folder`. `reports` holds what each rank's scene returned. */
export async function job(
  folder,
  program,
  args,
  { ranks, flags = [], node = process.execPath, through = [], before = [] },
) {
  const [command, ...rest] = [
    ...[...through, process.execPath, cli, 'run', '-n', ranks, ...flags],
    ...[node, ...before, `${root}test/io/programs/${program}.js`, ...args],
  ].map(String);
  const result = await run(command, rest, { cwd: folder });
  const reports = [];
  for (const line of result.stdout.split('\n').filter(Boolean)) {
    const { rank, report } = JSON.parse(line);
    reports[rank] = report;
  }
  return { ...result, reports };
}

/** As `job`, for one that must succeed. */
export async function reportsOf(...args) {
  const { status, stderr, reports } = await job(...args);
  if (status !== 0) throw new Error(`the job's status is ${status}:\n${stderr}`);
  return reports;
}

/** A file with any header at all. */
export function npy(dictionary, dataBytes = 0, version = [1, 0]) {
  const length = Buffer.alloc(version[0] === 1 ? 2 : 4);
  length.writeUInt16LE(dictionary.length & 0xffff);
  if (length.length === 4) length.writeUInt32LE(dictionary.length);
  const parts = [Buffer.from('\x93NUMPY', 'latin1'), Buffer.from(version), length, Buffer.from(dictionary)];
  return Buffer.concat([...parts, Buffer.alloc(dataBytes)]);
}
