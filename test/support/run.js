import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const cli = `${root}dist/lib/cli/main.js`;

/** Starts a command. `finished` gives its status and output; past `timeoutMs` it is killed. */
export function start(command, args, { env, input, timeoutMs = 240_000, ...options } = {}) {
  const child = spawn(command, args, {
    cwd: root,
    env: { ...process.env, NODE_OPTIONS: '', ...env },
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
    ...options,
  });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text));
  }
  if (input !== null) child.stdin.on('error', () => {}).end(input);
  const finished = once(child, 'close').then(([status, signal]) => ({ status, signal, ...output }));
  return { child, output, finished };
}

export function run(command, args, options) {
  return start(command, args, options).finished;
}

/** Runs the `hawser` command. */
export function hawser(args, options) {
  return run(process.execPath, [cli, ...args], options);
}

/** Why a test that needs a rig cannot run, for tap's `skip` option. In CI, a missing rig is a failure. */
export function skipUnless(available, reason) {
  if (available) return false;
  if (process.env.HAWSER_TEST_NO_SKIPS) throw new Error(`this test may not be skipped in CI: ${reason}`);
  return reason;
}
