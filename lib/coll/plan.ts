import { HawserError } from '../base/errors.js';
import { mixSize } from '../base/hash.js';
import type { Schedule } from './compile.js';
import type { Script } from './runner.js';
import type { Reduction } from './ops/reduction.js';
import { NAMED_OPS } from './ops/op.js';
import type { Recorder } from './schedule.js';
import { type Call, signatureOf } from './signature.js';
import { BYTES, NO_TERMS, type Terms } from './terms.js';

export const NO_ROOT = -1;
export const NO_OP = -1;
/** For a call in which ranks do not know each other's sizes. */
export const ANY_COUNT = -1;
const MAX_SHOWN_COUNTS = 16;

/** The arguments that are the same on every rank. */
export interface Agreed {
  readonly terms?: Terms;
  readonly count?: number;
  readonly counts?: readonly number[];
  readonly op?: number;
  readonly root?: number;
}

/** Takes down an algorithm's steps. */
export interface Recipe {
  /** How many the call fills in itself, if more than the first three. */
  readonly slots?: number;
  /** False if its reductions are not C's. */
  readonly native?: boolean;
  record(out: Recorder): void;
}

/** What a call does with any buffers of one shape. Its schedule is compiled when it first runs. */
export class Plan {
  readonly signature: number;
  readonly terms: Terms;
  readonly counts: readonly number[] | undefined;
  elementBytes: number;
  /** What is wrong with this rank's own arguments, which the ranks that need it must hear of. */
  fault: { readonly thrown: unknown } | undefined = undefined;
  /** Whether this rank's own part lies where the whole has it. */
  inPlace: boolean = false;
  /** Whether a rank may find fault with the call once it is under way: its operator is a function, or lengths go by pairs. */
  fallible: boolean = false;
  recipe: Recipe | undefined = undefined;
  /** For a call that is more than one schedule. */
  script: Script | undefined = undefined;
  schedule: Schedule | undefined = undefined;
  /** For a named operator on arrays. */
  reduction: Reduction | undefined = undefined;

  constructor(
    readonly call: Call,
    private readonly agreed: Agreed,
  ) {
    const { terms = NO_TERMS, count = ANY_COUNT, counts = [], op = NO_OP, root = NO_ROOT } = agreed;
    const digest = mixSize(mixSize(terms.id, root * 16 + op), count);
    this.signature = signatureOf(call, counts.reduce(mixSize, digest));
    this.terms = terms;
    this.counts = agreed.counts;
    this.elementBytes = terms.bytes ?? 1;
  }

  /** The same call, with a fault. */
  failing(thrown: unknown): Plan {
    const plan = new Plan(this.call, this.agreed);
    plan.fallible = this.fallible;
    plan.fault = { thrown };
    return plan;
  }

  /** In elements. */
  wrongLength(source: number, sent: number, dest: number, expected: number): HawserError {
    const unit = this.terms === BYTES ? 'bytes' : 'elements';
    const problem = `rank ${source} sends ${sent} ${unit}, but rank ${dest} expects ${expected}`;
    return new HawserError('HAWSER_COLLECTIVE_MISMATCH', `${this.call.name}: ${problem}`);
  }

  checkOwnPart(rank: number, sent: number, expected: number): void {
    if (sent !== expected) this.fault = { thrown: this.wrongLength(rank, sent, rank, expected) };
  }

  /** Such as `allreduce(Float64Array[2], sum)`. */
  toString(): string {
    const { terms = NO_TERMS, count = ANY_COUNT, counts, op = NO_OP, root = NO_ROOT } = this.agreed;
    const shownCounts = counts?.slice(0, MAX_SHOWN_COUNTS).join(' ');
    const details = [
      count === ANY_COUNT ? terms.name : `${terms.name}[${count}]`,
      counts && `counts ${shownCounts}${counts.length > MAX_SHOWN_COUNTS ? ' ...' : ''}`,
      op !== NO_OP && (NAMED_OPS[op] ?? 'a function'),
      root !== NO_ROOT && `root ${root}`,
    ];
    return `${this.call.name}(${details.filter(Boolean).join(', ')})`;
  }
}
