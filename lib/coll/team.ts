import type { Board } from '../board/board.js';
import type { Stack } from '../comm/stack.js';
import type { Ranks } from './algorithms/choose.js';
import type { Schedule } from './compile.js';
import type { Plan, Recipe } from './plan.js';
import type { Scratch } from './scratch.js';

/** The ranks of one communicator, and what its collectives share. They talk on `context + 1`. */
export interface Team extends Ranks {
  readonly stack: Stack;
  readonly context: number;
  readonly label: string;
  /** Whether every call begins with an agreement. */
  readonly strict: boolean;
  readonly board: Board | undefined;
  readonly scratch: Scratch;
  worldRank(rank: number): number;
  scheduleOf(plan: Plan): Schedule;
  /** For a procedure. With a key, it is kept for the next call that gives the same. */
  schedule(key: string | undefined, recipe: Recipe): Schedule;
  /** Discards what has come for calls that are over. */
  sweep(): void;
}
