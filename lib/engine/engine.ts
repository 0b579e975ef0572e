import type { Operation } from '../pml/operation.js';
import type { Followed } from './pledge.js';

/** Hears when a Sync call has waited long enough to look like lasting, and when that wait ends. */
export interface Parking {
  park(): void;
  unpark(): void;
}

/** Drives a rank's progress while its program waits. The vprotocol wraps it, and the simulator has its own. */
export interface Engine {
  /** Makes what progress it can without waiting. */
  poll(): void;
  /** As `poll`, but goes on while anything moves, and sees to timers and new connections that are due. */
  advance(): void;
  /** Says that the program has polled in vain, and may do so in a loop. */
  foundNothing(): void;
  /** Blocks the thread until `operation` is done. False if the time ran out first. */
  block(operation: Operation, timeoutMs?: number): boolean;
  /** As `block`, for a few microseconds at most, and only where that has lately been worth it. */
  linger(operation: Operation): boolean;
  /**
   * Settles with what `finish` returns or throws once `operation` is done, and keeps progress going until then.
   * Every promise that a program gets comes from here, or goes through `resolved` or `follow`.
   * @param mayGiveUp A time-out or a signal may end the operation early.
   */
  promise<O extends Operation, T>(operation: O, finish: (operation: O) => T, mayGiveUp?: boolean): Promise<T>;
  /** The promise of a call that had nothing to wait for. It still takes its turn among the rest. */
  resolved<T>(value: T): Promise<T>;
  /** As `promise`, for a promise that the caller has made. */
  follow(pledge: Followed, mayGiveUp?: boolean): void;
  /** Settles a followed promise now, unless its turn has come already. Its operation is done. */
  settleEarly(pledge: Followed): void;
  /** Says that an operation was started and left running, so that progress goes on from the event loop. */
  started(): void;
}
