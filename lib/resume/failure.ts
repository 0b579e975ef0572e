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

export function valueOf<T>({ value, failure }: Result<T>): T {
  if (failure === undefined) return value;
  throw failure.damage ? new Damage(failure.message) : new HawserError(failure.code, failure.message);
}

export function errnoOf(thrown: unknown): string | undefined {
  return (thrown as NodeJS.ErrnoException).code;
}

/** Throws what a failed read of a generation's file means. Lacking permission or memory is no sign of damage. */
export function refuseUnread(path: string, thrown: unknown): never {
  if (errnoOf(thrown) === 'ENOENT') throw new Damage(`${path} is missing`);
  if (['EIO', 'EISDIR', 'ENOTDIR'].includes(errnoOf(thrown)!))
    throw new Damage(`${path} cannot be read (${errnoOf(thrown)})`);
  throw thrown;
}
