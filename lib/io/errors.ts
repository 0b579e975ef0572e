import { getSystemErrorName } from 'node:util';
import { type ErrorCode, HawserError, messageOf } from '../base/errors.js';
import { describeErrno } from '../base/sockets.js';

/** An error as plain data, which a message or a log can hold. */
export interface Problem {
  readonly code: ErrorCode;
  readonly message: string;
  /** Negative. */
  readonly errno?: number;
}

/** A system call's failure is the `cause`, whose `code` is such as ENOENT. */
export function errorOf({ code, message, errno }: Problem): HawserError {
  if (errno === undefined) return new HawserError(code, message);
  const cause = Object.assign(new Error(describeErrno(errno)), { errno, code: getSystemErrorName(errno) });
  return new HawserError(code, message, { cause });
}

export function problemOf(thrown: unknown): Problem {
  if (!(thrown instanceof HawserError)) return { code: 'HAWSER_SYSTEM', message: messageOf(thrown) };
  const { code, message, cause } = thrown;
  return { code, message, errno: (cause as NodeJS.ErrnoException | undefined)?.errno };
}

export function storageError(action: string, errno: number): HawserError {
  return errorOf({ code: 'HAWSER_STORAGE', message: `cannot ${action} (${describeErrno(errno)})`, errno });
}

export function notRegular(path: string): HawserError {
  return new HawserError('HAWSER_STORAGE', `${path} is a folder or a device, and not a regular file`);
}
