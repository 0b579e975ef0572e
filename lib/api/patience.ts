// Waiting with a time-out or an abort signal.
import { asGiven, HawserError } from '../base/errors.js';
import type { WaitOptions } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';
import type { Operation } from '../pml/operation.js';
import { ANY_SOURCE, ANY_TAG } from '../pml/pml.js';
import type { Request } from '../pml/request.js';

/** Tries to end an operation with `reason`. It does nothing to one that has matched, which then runs its course. */
export type GiveUp = (reason: Error) => void;

export function describeWait(what: string, { peer, tag }: Request): string {
  return `${what} from ${peer === ANY_SOURCE ? 'any rank' : `rank ${peer}`} with ${tag === ANY_TAG ? 'any tag' : `tag ${tag}`}`;
}

function timedOut(stack: Stack, what: string, timeoutMs: number): HawserError {
  return new HawserError('HAWSER_TIMEOUT', `rank ${stack.rank}: ${what} timed out after ${timeoutMs} ms`);
}

export function blockWithin(
  stack: Stack,
  operation: Operation,
  options: WaitOptions,
  what: string,
  giveUp: GiveUp,
): void {
  const { timeoutMs } = options;
  if (stack.engine.block(operation, timeoutMs)) return;
  giveUp(timedOut(stack, what, timeoutMs!));
  stack.engine.block(operation);
}

/** Has an operation that is about to be awaited given up as `options` ask. */
export function limitWait(
  stack: Stack,
  operation: Operation,
  options: WaitOptions,
  what: string,
  giveUp: GiveUp,
): void {
  if (operation.done) return;
  const { signal, timeoutMs } = options;
  if (timeoutMs !== undefined) {
    const timer = stack.timers.create(() => giveUp(timedOut(stack, what, timeoutMs)));
    timer.start(timeoutMs);
    operation.watch(() => timer.stop());
  }
  if (signal !== undefined) {
    const abort = (): void => giveUp(asGiven(signal.reason));
    signal.addEventListener('abort', abort);
    operation.watch(() => signal.removeEventListener('abort', abort));
  }
}
