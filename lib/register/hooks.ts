// Module hooks that run TypeScript. They serve `module.register`, which awaits them, and `module.registerHooks`, which cannot.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire, type LoadHook, type ResolveHook } from 'node:module';
import { fileURLToPath } from 'node:url';
import type { TransformFailure } from 'esbuild';

const TYPESCRIPT = /\.[cm]?ts$/;
const JAVASCRIPT = /(?<=\.[cm]?)js$/;

/** TypeScript has a program import `./x.ts` as `./x.js`. */
export const resolve: ResolveHook = (specifier, context, nextResolve) => {
  const { parentURL } = context;
  const isPath = /^\.{0,2}\//.test(specifier) && JAVASCRIPT.test(specifier);
  if (isPath && parentURL?.startsWith('file:') && !existsSync(new URL(specifier, parentURL))) {
    const source = specifier.replace(JAVASCRIPT, 'ts');
    if (existsSync(new URL(source, parentURL))) return nextResolve(source, context);
  }
  return nextResolve(specifier, context);
};

export const load: LoadHook = (url, context, nextLoad) => {
  const path = url.startsWith('file:') ? fileURLToPath(url) : '';
  if (!TYPESCRIPT.test(path)) return nextLoad(url, context);
  const format = path.endsWith('.cts') ? 'commonjs' : 'module';
  return { format, source: compile(path, url, format === 'module' ? 'esm' : 'cjs'), shortCircuit: true };
};

function compile(path: string, url: string, format: 'esm' | 'cjs'): string {
  try {
    return loadEsbuild().transformSync(readFileSync(path, 'utf8'), {
      loader: 'ts',
      format,
      target: `node${process.versions.node}`,
      sourcefile: url,
      sourcemap: 'inline',
      sourcesContent: false,
    }).code;
  } catch (error) {
    const [first] = (error as TransformFailure).errors ?? [];
    if (!first?.location) throw error;
    const { line, column, lineText } = first.location;
    const failure = new SyntaxError(`${first.text}\n${path}:${line}:${column + 1}\n${lineText}`);
    failure.stack = `SyntaxError: ${failure.message}`;
    throw failure;
  }
}

/** Without its worker thread esbuild runs once for each file and exits, so that no rank keeps a compiler in memory. */
function loadEsbuild(): typeof import('esbuild') {
  const { env } = process;
  process.env = { ...env, ESBUILD_WORKER_THREADS: '0' };
  try {
    return createRequire(import.meta.url)('esbuild');
  } finally {
    process.env = env;
  }
}
