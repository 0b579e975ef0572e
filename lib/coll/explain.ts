import { HawserError, messageOf } from '../base/errors.js';
import { NAMED_OPS } from './ops/op.js';
import { foldValues } from './values/fold.js';
import { ANY_COUNT, type Collective, NO_OP, NO_ROOT, type Rounds, STOP } from './collective.js';
import { CALLS, Health, signatureOf } from './signature.js';

interface Account {
  readonly rank: number;
  readonly signature: number;
  readonly text: string;
}

interface Findings {
  readonly first: Account;
  /** A call that differs from the first. */
  readonly other?: Account;
  readonly fault?: Account;
}

const MAX_SHOWN_COUNTS = 16;

/** Ends a collective whose algorithm threw or stopped. In a dispute all ranks get here, and compare their calls. */
export function* fail(collective: Collective, thrown: unknown): Rounds<never> {
  // What was posted before an exception must finish before the program has its arrays back.
  if (collective.posted > 0 || collective.turn !== undefined) yield;
  const { rank, signature, fault, breakage } = collective;
  if (breakage !== undefined) throw fault ? fault.thrown : breakage;
  if (thrown !== STOP) throw thrown;
  const mine: Findings = {
    first: { rank, signature, text: describe(collective) },
    fault: fault && { rank, signature, text: messageOf(fault.thrown) },
  };
  collective.signature = signatureOf(CALLS['a comparison of mismatched calls'], 0);
  collective.health = Health.Sound;
  collective.fault = undefined;
  const findings = yield* foldValues(collective, collective.group.byHost, mine, merge);
  collective.health = Health.Disputed;
  if (fault) throw fault.thrown;
  const where = `collective ${collective.tag + 1} on ${collective.group.label}`;
  throw new HawserError('HAWSER_COLLECTIVE_MISMATCH', `${where}: ${summarise(findings ?? mine)}`);
}

function merge(left: Findings, right: Findings): Findings {
  const differs = left.first.signature !== right.first.signature;
  return {
    first: left.first,
    other: left.other ?? (differs ? right.first : right.other),
    fault: left.fault ?? right.fault,
  };
}

function summarise({ first, other, fault }: Findings): string {
  if (other) return `rank ${first.rank} called ${first.text}, but rank ${other.rank} called ${other.text}`;
  if (fault) return `${first.text} failed on rank ${fault.rank}: ${fault.text}`;
  return `another rank's call differs from ${first.text}`;
}

function describe({ name, root, op, terms, count, counts }: Collective): string {
  const shownCounts = counts?.slice(0, MAX_SHOWN_COUNTS).join(' ');
  const details = [
    count === ANY_COUNT ? terms.name : `${terms.name}[${count}]`,
    counts && `counts ${shownCounts}${counts.length > MAX_SHOWN_COUNTS ? ' ...' : ''}`,
    op !== NO_OP && (NAMED_OPS[op] ?? 'a function'),
    root !== NO_ROOT && `root ${root}`,
  ];
  return `${name}(${details.filter(Boolean).join(', ')})`;
}
