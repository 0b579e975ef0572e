// A user's project outside the package, with the example transport in it.
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { transformSync } from 'esbuild';
import { root } from '../../support/run.js';

export const EXAMPLE = readFileSync(`${root}examples/transport/unix.ts`, 'utf8');

/** The example as JavaScript, which starts sooner, with each `[text, replacement]` applied to its source. */
export function variant(...edits) {
  const source = edits.reduce((text, [old, replacement]) => {
    if (!text.includes(old)) throw new Error(`the example has no "${old}"`);
    return text.replaceAll(old, replacement);
  }, EXAMPLE);
  return transformSync(source, { loader: 'ts', target: 'es2022' }).code;
}

/** Gives its folder, which lasts until `t` ends. */
export function project(t, files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'hawser-module-')));
  t.teardown(() => rmSync(folder, { recursive: true }));
  mkdirSync(`${folder}/node_modules`);
  symlinkSync(root, `${folder}/node_modules/hawser`);
  for (const [name, text] of Object.entries({ 'package.json': '{ "type": "module" }', ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Rank 0 prints what carried a ring of messages, and its variables. */
export const RING = `
import { init, stats } from 'hawser';
const world = await init();
const { rank, size } = world;
const into = new Uint8Array(100_000);
world.sendrecvSync(new Uint8Array(into.length).fill(rank + 1), (rank + 1) % size, into, (rank + size - 1) % size);
if (into.some((byte) => byte !== ((rank + size - 1) % size) + 1)) throw new Error('wrong bytes');
const used = stats().rails.filter(({ bytesSent }) => bytesSent >= into.length).map(({ btl }) => btl);
console.log('carried by', used.join(), ...process.argv.slice(2));
`;
