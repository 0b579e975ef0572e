// Finds the first cause of a job's failure.
import { AssertionError } from 'node:assert';
import { inspect } from 'node:util';
import { HawserError } from '../base/errors.js';
import { type Thrown, unpackThrown } from '../values/thrown.js';
import { isConsequence, type Outcome } from './outcomes.js';

export interface EndedJob {
  readonly size: number;
  /** The launcher's exit status, or the signal that killed it. */
  readonly status: number | NodeJS.Signals;
  readonly outcomes: ReadonlyMap<number, Outcome>;
  readonly stderr: string;
}

interface Failure {
  readonly error: Error;
  readonly rank?: number;
}

const TIMED_OUT = /^hawser: (the job is still running after .* \(--timeout\)\n[^]*)/m;
const RANK_ENDED = /^hawser: (rank (\d+) on \S+ (?:was killed by|exited with|is lost)(?!.*; restarting).*)/m;
const QUOTED_LINES = 30;

/** Undefined if every rank gave a result. */
export function failureOf({ size, status, outcomes, stderr }: EndedJob): Failure | undefined {
  const thrown = [...outcomes].flatMap(([rank, outcome]) =>
    'thrown' in outcome ? [{ rank, error: revive(rank, outcome.thrown) }] : [],
  );
  if (status === 0 && thrown.length === 0 && outcomes.size === size) return undefined;

  const [, ending, digits] = RANK_ENDED.exec(stderr) ?? [];
  const culprit = Number(digits);
  if (ending !== undefined && !thrown.some(({ rank }) => rank === culprit))
    return { rank: culprit, error: new HawserError('HAWSER_RANK_FAILED', withOutput(ending, stderr)) };

  const own = thrown.find(({ error }) => !isConsequence(error));
  if (own !== undefined) return own;
  const [, hangReport] = TIMED_OUT.exec(stderr) ?? [];
  if (hangReport !== undefined) return { error: new HawserError('HAWSER_TIMEOUT', hangReport.trimEnd()) };
  if (thrown.length > 0) return thrown[0];
  if (status !== 0) {
    const message = withOutput(`"hawser run" ended with ${status}`, stderr);
    return { error: new HawserError('HAWSER_LAUNCH', message) };
  }
  const rank = Array.from({ length: size }, (_, rank) => rank).find((rank) => !outcomes.has(rank));
  const message = `rank ${rank} ended before its default export returned`;
  return { rank, error: new HawserError('HAWSER_RANK_FAILED', message) };
}

function withOutput(cause: string, stderr: string): string {
  const lines = stderr.split('\n').filter((line) => line !== '' && line !== `hawser: ${cause}`);
  return [cause, ...lines.slice(-QUOTED_LINES)].join('\n');
}

function revive(rank: number, packed: Thrown): Error {
  const thrown = unpackThrown(packed);
  if (!(thrown instanceof Error))
    return new Error(`rank ${rank} threw ${inspect(thrown)}`, { cause: thrown });
  // Runners show a difference for this class.
  if ((thrown as AssertionError).code === 'ERR_ASSERTION')
    Object.setPrototypeOf(thrown, AssertionError.prototype);
  return thrown;
}
