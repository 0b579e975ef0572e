// Compiles the model adapter, and programs that use libibverbs, once for each version of their sources.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { root } from '../support/run.js';

const BUILT = `${root}build-model`;
const FLAGS = ['-std=c11', '-D_GNU_SOURCE', '-O2', '-g', '-pthread'];

const filesIn = (folder) => readdirSync(folder).map((name) => `${folder}/${name}`);
const sourcesIn = (folder) => filesIn(folder).filter((file) => file.endsWith('.c'));

/** Gives a folder with each of `outputs`. It appears whole, so processes may race to make it. */
function compile(inputs, outputs) {
  const hash = createHash('sha256').update(JSON.stringify([FLAGS, outputs]));
  for (const file of inputs) hash.update(readFileSync(file));
  const folder = `${BUILT}/${hash.digest('hex').slice(0, 16)}`;
  if (existsSync(folder)) return folder;
  mkdirSync(BUILT, { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  try {
    for (const [name, args] of Object.entries(outputs)) {
      execFileSync('cc', [...FLAGS, '-o', `${draft}/${name}`, ...args]);
    }
    renameSync(draft, folder);
  } catch (error) {
    rmSync(draft, { recursive: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}

/** Gives the folder of libibverbs.so.1 and the control program. */
export function buildModel() {
  const [library, control] = ['library', 'control'].map((name) => `${root}test/model-adapter/${name}`);
  const link = `-Wl,-soname,libibverbs.so.1,-z,nodelete,-Bsymbolic,--version-script=${library}/versions.map`;
  return compile([...filesIn(library), ...filesIn(control)], {
    'libibverbs.so.1': ['-shared', '-fPIC', '-flto', link, ...sourcesIn(library)],
    control: [...sourcesIn(control), `${library}/fabric.c`],
  });
}

/** Gives the path of a program made of a folder's C, which runs on the model or on a real libibverbs. */
export function buildProgram(folder) {
  const inputs = filesIn(folder).filter((file) => /\.[ch]$/.test(file));
  return `${compile(inputs, { program: [...sourcesIn(folder), '-libverbs'] })}/program`;
}
