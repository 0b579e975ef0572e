// Logging the operations that end without a message.
import { deserialize, serialize } from 'node:v8';
import { HawserError } from '../base/errors.js';
import { EventKind, type LoggedEvent } from './events.js';
import { type Journal, NO_VALUES } from './journal.js';
import type { LoggedSend } from './logged-send.js';

function bytesOf({ code, message }: HawserError): Uint8Array {
  return serialize([code, message]);
}

/** Hawser's own errors are kept whole, so that a replay need not sit through a time-out. The program's reason is not. */
export function recordGivingUp(journal: Journal, call: number, reason: unknown): void {
  if (
    reason instanceof HawserError &&
    (reason.code === 'HAWSER_TIMEOUT' || reason.code === 'HAWSER_PEER_LEFT')
  ) {
    journal.record(EventKind.Failed, call, NO_VALUES, bytesOf(reason));
  } else {
    journal.record(EventKind.Withdrawn, call, [journal.clock]);
  }
}

export function recordFailedSend(
  journal: Journal,
  send: LoggedSend,
  error: HawserError,
  atOnce: boolean,
): void {
  const { call, peer, context, ordinal } = send;
  if (call !== 0) journal.record(EventKind.Failed, call, [Number(atOnce)], bytesOf(error));
  else journal.record(EventKind.Undelivered, journal.clock, [peer, context, ordinal], bytesOf(error));
}

export function errorOf({ bytes }: LoggedEvent): HawserError {
  const [code, message] = deserialize(bytes);
  return new HawserError(code, message);
}
