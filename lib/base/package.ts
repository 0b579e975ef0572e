import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { HawserError } from './errors.js';

declare const __webpack_require__: unknown;

const ROOT = findRoot();

/** Each of Hawser's own bundles lies as deep in the package as this module does. A program's bundle does not. */
function findRoot(): string {
  // CommonJS has no URL. webpack writes in the one that the module had, but rewrites each require.
  const url: string | undefined = typeof __webpack_require__ === 'function' ? undefined : import.meta.url;
  const root = url?.startsWith('file:') ? join(fileURLToPath(url), '../../../..') : undefined;
  if (root !== undefined && existsSync(join(root, 'dist/lib/bootstrap/link-signal.cjs'))) return root;
  throw new HawserError(
    'HAWSER_ADDON',
    'Hawser has been bundled into this program, which parts it from its native addon: mark "hawser" as external ' +
      '(esbuild: --external:hawser; Rollup: external; webpack: externals), and install it where the program runs',
  );
}

/** The path of a file of this package. */
export function packagePath(path: string): string {
  return join(ROOT, path);
}

export const COMMAND_FILE: string = packagePath('dist/lib/cli/main.js');

export function packageVersion(): string {
  return JSON.parse(readFileSync(packagePath('package.json'), 'utf8')).version;
}
