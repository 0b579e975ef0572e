import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { HawserError } from '../base/errors.js';
import { unknownOption } from '../base/options.js';
import { packagePath } from '../base/package.js';
import { environmentForJob } from './environment.js';
import { failureOf } from './failure.js';
import { MAX_INLINE_BYTES, type Order, ORDER_VARIABLE, toBytes } from './order.js';
import { takeOutcomes } from './outcomes.js';
import { watchRunner } from './runner-watch.js';

/** The options of {@link runRanks}. */
export interface RunRanksOptions {
  /** Every rank's default export gets these, after the world. They travel as values do. */
  args?: readonly unknown[];
  /** Flags of `hawser run`, such as `['--btl', 'tcp']`. */
  flags?: readonly string[];
  /** After this long, the job is ended and the call rejects with its hang report. Default: no limit. */
  timeoutMs?: number;
  /** Ends the job, and the call rejects with its reason. Give the test's own, so that a test that times out takes its job with it. */
  signal?: AbortSignal;
}

/** What a job printed. */
export interface RanksOutput {
  /** Every rank's standard output, merged by lines. */
  stdout: string;
  /** The same for standard error, with the launcher's messages. */
  stderr: string;
}

/** What {@link runRanks} gives. */
export interface RanksResult<T> extends RanksOutput {
  /** What the default export returned, by rank. */
  results: T[];
}

/** What {@link runRanks} rejects with, once it has started the launcher. */
export interface RanksError extends Error, RanksOutput {
  /** The rank that failed first. Undefined for a time-out or a bad flag. */
  rank: number | undefined;
}

/**
 * Runs a program as a job from an ordinary test, and rejects with the first failing rank's error.
 * The program is a module: `export default async (world, ...args) => result`. A relative path starts at the working directory.
 */
export async function runRanks<T = unknown>(
  ranks: number,
  program: string | URL,
  options: RunRanksOptions = {},
): Promise<RanksResult<T>> {
  checkArguments(ranks, options);
  const { args = [], flags = [], timeoutMs, signal } = options;
  signal?.throwIfAborted();
  const bytes = toBytes(args);
  const inline = bytes.length <= MAX_INLINE_BYTES;
  const token = `hawser-outcome-${randomBytes(12).toString('hex')}`;
  const order: Order = {
    program: locate(program),
    token,
    args: inline ? bytes.toString('base64') : undefined,
  };

  const launcher = spawn(
    process.execPath,
    [
      ...[packagePath('dist/lib/testing/launcher.js'), 'run', '-n', `${ranks}`, '-x', ORDER_VARIABLE],
      ...(timeoutMs === undefined ? [] : ['--timeout', `${Math.ceil(timeoutMs) / 1000}`]),
      ...[...flags, '--', packagePath('dist/bundle/lib/testing-rank.js')],
    ],
    {
      env: { ...environmentForJob(process.env), [ORDER_VARIABLE]: JSON.stringify(order) },
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    },
  );
  launcher.stdin.on('error', () => {}).end(inline ? undefined : bytes);
  const endJob = (): void => void launcher.kill('SIGTERM');
  signal?.addEventListener('abort', endJob);
  const endWatch = watchRunner(() => launcher.kill('SIGKILL'));
  const [[status, killedBy], stdout, { outcomes, stderr }] = await Promise.all([
    once(launcher, 'close'),
    text(launcher.stdout),
    takeOutcomes(token, launcher.stderr),
  ]).finally(() => {
    signal?.removeEventListener('abort', endJob);
    endWatch();
    // It still runs if its output could not be read.
    endJob();
  });
  signal?.throwIfAborted();

  const failure = failureOf({ size: ranks, status: status ?? killedBy, outcomes, stderr });
  if (failure !== undefined) throw Object.assign(failure.error, { rank: failure.rank, stdout, stderr });
  const results = Array.from({ length: ranks }, (_, rank) => (outcomes.get(rank) as { result: T }).result);
  return { results, stdout, stderr };
}

function refuse(problem: string): never {
  throw new HawserError('HAWSER_INVALID_ARGUMENT', `runRanks: ${problem}`);
}

function checkArguments(ranks: number, options: RunRanksOptions): void {
  if (!Number.isInteger(ranks) || ranks < 1)
    refuse(`ranks must be a whole number from 1, not ${inspect(ranks)}`);
  if (typeof options !== 'object' || options === null || Array.isArray(options))
    refuse(`options must be an object, not ${inspect(options)}`);
  const problem = unknownOption(options, ['args', 'flags', 'timeoutMs', 'signal']);
  if (problem !== undefined) refuse(problem);
  const { args = [], flags = [], timeoutMs = 1, signal } = options;
  if (!Array.isArray(args)) refuse(`args must be an array, not ${inspect(args)}`);
  if (!Array.isArray(flags) || flags.some((flag) => typeof flag !== 'string'))
    refuse(`flags must be an array of strings, not ${inspect(flags)}`);
  if (flags.some((flag) => /^(-n|--?np)(=?\d+)?$/.test(flag)))
    refuse('its first argument takes the place of -n');
  if (!Number.isFinite(timeoutMs) || timeoutMs <= 0)
    refuse(`timeoutMs must be a number above 0, not ${inspect(timeoutMs)}`);
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function')
    refuse(`signal must be an AbortSignal, not ${inspect(signal)}`);
}

/** Gives the program's URL. */
function locate(program: string | URL): string {
  // A runner's sandbox may have a URL class of its own.
  const name: unknown = typeof program === 'string' ? program : program?.href;
  if (typeof name !== 'string' || /^(?!file:)\w+:\/\//.test(name))
    refuse(`the program must be a path or a file: URL, not ${inspect(name ?? program)}`);
  const url = name.startsWith('file:') ? name : pathToFileURL(name).href;
  const path = fileURLToPath(url);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) refuse(`there is no file ${path}`);
  return url;
}
