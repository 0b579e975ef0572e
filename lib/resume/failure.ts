// What goes wrong on one rank must fail them all alike, and again in a replay. So it travels as plain data.
import { type ErrorCode, HawserError, messageOf } from '../base/errors.js';

/** A generation is not what was written, so the one before is worth a try. */
export class Damage extends HawserError {
  constructor(message: string) {
    super('HAWSER_UNRECOVERABLE', message);
  }
}

export interface Failure {
  readonly code: ErrorCode;
  readonly message: string;
  readonly damage: boolean;
}

export type Result<T> = { value: T; failure?: undefined } | { value?: undefined; failure: Failure };

/** @param task Such as "rank 1 cannot write in /a", to go before an error of the system's. */
export function failed(task: string, thrown: unknown): Result<never> {
  const { code, message } =
    thrown instanceof HawserError
      ? thrown
      : new HawserError('HAWSER_STORAGE', `${task}: ${messageOf(thrown)}`);
  return { failure: { code, message, damage: thrown instanceof Damage } };
}

export function attempt<T>(task: string, work: () => T): Result<T> {
  try {
    return { value: work() };
  } catch (thrown) {
    return failed(task, thrown);
  }
}

/** For work whose errors say enough for themselves. */
export function failureOf(work: () => unknown): Failure | undefined {
  return attempt('checkpointing failed', work).failure;
}

/** For work on the folder that may fail without harm. */
export function ifPossible<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export function valueOf<T>({ value, failure }: Result<T>): T {
  if (failure === undefined) return value;
  throw failure.damage ? new Damage(failure.message) : new HawserError(failure.code, failure.message);
}

/** Throws what a failed read of a generation's file means. Lacking permission or memory is no sign of damage. */
export function refuseUnread(path: string, thrown: unknown): never {
  const { code = '' } = thrown as NodeJS.ErrnoException;
  if (code === 'ENOENT') throw new Damage(`${path} is missing`);
  if (['EIO', 'EISDIR', 'ENOTDIR'].includes(code)) throw new Damage(`${path} cannot be read (${code})`);
  throw thrown;
}
