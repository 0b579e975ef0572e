// Bundles the library, the command and the watch thread. Module by module, each takes three times as long to load as Node does to start.
import { rmSync } from 'node:fs';
import { build } from 'esbuild';

// These are built together, so that they share their classes and state.
const library = {
  index: 'dist/lib/index.js',
  testing: 'dist/lib/testing/index.js',
  'testing-rank': 'dist/lib/testing/rank.js',
};

rmSync('dist/bundle', { recursive: true, force: true });
// As deep as dist/lib/base, so that the path to the package's root still holds.
for (const [entryPoints, outdir] of [
  [library, 'dist/bundle/lib'],
  [['dist/lib/cli/program.js'], 'dist/bundle/cli'],
  [['dist/lib/bootstrap/root/watch.js'], 'dist/bundle/root'],
]) {
  await build({
    entryPoints,
    outdir,
    bundle: true,
    splitting: true,
    minifySyntax: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
}
