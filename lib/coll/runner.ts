import type { Convertor } from '../data/convertor.js';
import type { Operation } from '../pml/operation.js';
import type { Schedule } from './compile.js';
import type { Reduction } from './ops/reduction.js';
import type { Slice } from './schedule.js';

/** A call that is more than one schedule. It resumes when the one that it has loaded is done. */
export type Procedure<T = void> = Generator<void, T, void>;

/** A call, as another that includes it sees it. */
export interface Included<T> {
  readonly script: Script | undefined;
  readonly reduction: Reduction | undefined;
  slots: Convertor[];
  schedule(): Schedule;
  outcome(): T;
}

/** The executor, as a procedure sees it. */
export interface Runner {
  readonly slots: Convertor[];
  /** False once the call has failed somewhere, and yet runs on so that no rank is left waiting. Its slots then hold nothing. */
  readonly sound: boolean;
  load(schedule: Schedule, slots: Convertor[], reduction: Reduction | undefined): void;
  /** Runs the steps of a call that has not been submitted, as part of this one. Undefined unless it is still sound. */
  include<T>(call: Included<T>): Procedure<T | undefined>;
  /** Waits for something that is no part of a schedule. */
  waitFor(operation: Operation): Procedure;
  /** Writes a slice outside any schedule. */
  fill(target: Convertor, slice: Slice, bytes: Uint8Array): void;
  /** Fails the call for a part whose ends disagree. */
  wrongLength(source: number, bytes: number, expected: number): void;
  /** Where calls begin with an agreement, holds another, so that all ranks go on from the same knowledge. */
  agree(): Procedure;
}

export type Script = (runner: Runner) => Procedure<unknown>;
