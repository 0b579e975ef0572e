// One rank's work on the disk between two agreements. Under --recover its outcome is logged before any other rank hears of it.
import type { Procedure } from '../coll/runner.js';
import { type Problem, problemOf } from './errors.js';
import type { FileCall, Verdict } from './file-call.js';
import type { Entry } from './host.js';

export class Step<T = undefined> {
  /** How it ended in an earlier incarnation. */
  readonly before: Verdict<T> | undefined;
  problem: Problem | undefined = undefined;
  private value: T | undefined = undefined;
  private readonly entry: Entry | undefined;

  /** Make it when the program makes the call. */
  constructor(private readonly call: FileCall) {
    this.entry = call.host.log?.reserve(call.name);
    const recorded = this.entry?.recorded;
    this.before = recorded === undefined ? undefined : JSON.parse(recorded);
  }

  /** Does more of the step, unless it has failed. A failure is kept for the verdict, since other ranks still need this one. */
  *attempt(work: () => Procedure<T | void>): Procedure {
    if (this.problem === undefined) yield* this.always(work);
  }

  /** As `attempt`, even after a failure. */
  *always(work: () => Procedure<T | void>): Procedure {
    try {
      this.value = (yield* work()) ?? this.value;
    } catch (thrown) {
      this.fail(thrown);
    }
  }

  /** As `attempt`, for work that a replay must not repeat. */
  *once(work: () => Procedure<T | void>): Procedure {
    if (this.before === undefined) yield* this.attempt(work);
  }

  fail(thrown: unknown): void {
    const { stack, name } = this.call;
    const problem = problemOf(thrown);
    const { message } = problem;
    this.problem ??= {
      ...problem,
      message: message.startsWith('rank ') ? message : `rank ${stack.rank}: ${name}: ${message}`,
    };
  }

  /** Call once. */
  verdict(): Verdict<T> {
    const { before, entry, problem, value } = this;
    const own = before ?? (problem ? { problem } : { value });
    if (before !== undefined || entry === undefined) return own;
    const text = JSON.stringify(own);
    entry.record(text);
    // The first run also sends the copy, so that it cannot differ from a replay.
    return JSON.parse(text);
  }
}
