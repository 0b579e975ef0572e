// `hawser/btl/conformance`: tests for a transport, under any runner. Each is a job, so a transport that hangs or crashes fails one test.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { entryFor } from '../../btl/modules/locate.js';
import { HawserError } from '../base/errors.js';
import { unknownOption } from '../base/options.js';
import { runRanks } from '../testing/index.js';
import { checkCounters, FAULTS } from './messages/counters.js';
import type { Report } from './messages/program.js';
import { railChecks } from './rails/checks.js';

/** The options of {@link conformanceTests}. */
export interface ConformanceOptions {
  /** More flags for `hawser run`, such as the module's settings. */
  flags?: readonly string[];
  /** Fewer and shorter messages, for a slow transport or machine. */
  small?: boolean;
  /** How long a rail may take over any one step. Default: 10 s. */
  patienceMs?: number;
  /** How long a test may take. Default: 2 minutes. */
  timeoutMs?: number;
}

/** One test, for a runner's `test(name, run)`. */
export interface ConformanceTest {
  /** The rule that it tests. */
  readonly name: string;
  /** Rejects with what the transport did wrong. */
  readonly run: () => Promise<void>;
}

/** The tests of one transport: a module's URL, or anything that `--btl` takes. */
export function conformanceTests(
  transport: string | URL,
  options: ConformanceOptions = {},
): ConformanceTest[] {
  const btl = entryOf(transport);
  checkOptions(options);
  const { flags = [], small = false, patienceMs = 10_000, timeoutMs = 120_000 } = options;
  const job = async <T>(ranks: number, program: string, args: unknown[], ...more: string[]): Promise<T[]> => {
    const settings = { args, timeoutMs, flags: ['--btl', btl, ...flags, ...more] };
    return (await runRanks<T>(ranks, new URL(program, import.meta.url), settings)).results;
  };
  const messages = async (faulty: boolean): Promise<void> => {
    const reports = await job<Report>(
      2,
      'messages/program.js',
      [small],
      ...(faulty ? ['--faults', FAULTS] : []),
    );
    checkCounters(
      reports.map(({ stats }) => stats),
      reports[0].btl,
      faulty,
    );
  };
  return [
    ...Object.keys(railChecks).map((name) => ({
      name,
      run: async () => void (await job(1, 'rails/program.js', [name, patienceMs])),
    })),
    { name: 'a job moves messages of every size and type, by every call', run: () => messages(false) },
    {
      name: 'a job does so while frames are lost, damaged, repeated and reordered',
      run: () => messages(true),
    },
    {
      name: 'a job outlives the death of a rank, under --recover',
      run: async () =>
        assert.deepEqual(await job(3, 'recovery.js', [], '--recover'), [0, 1, 0], 'restarts by rank'),
    },
  ];
}

function refuse(problem: string): never {
  throw new HawserError('HAWSER_INVALID_ARGUMENT', `conformanceTests: ${problem}`);
}

function entryOf(transport: string | URL): string {
  // A runner's sandbox may have a URL class of its own.
  const text: unknown = typeof transport === 'string' ? transport : transport?.href;
  if (typeof text !== 'string' || text === '')
    refuse(
      `the tests load the module themselves, so give its URL, path or package, not ${inspect(transport, { depth: 0 })}`,
    );
  return entryFor(text.startsWith('file:') ? fileURLToPath(text) : text);
}

function checkOptions(options: ConformanceOptions): void {
  const problem = unknownOption(options, ['flags', 'small', 'patienceMs', 'timeoutMs']);
  if (problem !== undefined) refuse(problem);
  const { flags = [], patienceMs = 1 } = options;
  if (!Array.isArray(flags)) refuse(`flags must be an array of strings, not ${inspect(flags)}`);
  if (!(Number.isFinite(patienceMs) && patienceMs > 0))
    refuse(`patienceMs must be a number above 0, not ${inspect(patienceMs)}`);
}
