// A call of several steps is written once, as a generator of what it waits for. Its two forms only drive it differently.
import type { Pending } from '../comm/pending.js';

export type Steps<T> = Generator<Promise<unknown>, T, unknown>;

export function* outcomeOf<T>(promise: Promise<T>): Steps<T> {
  return (yield promise) as T;
}

/** Every step must be a Pending. */
export function runBlocking<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) {
    let result;
    try {
      result = (step.value as Pending<unknown>).waitSync();
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(result);
  }
  return step.value;
}

export async function runAwaiting<T>(steps: Steps<T>): Promise<T> {
  let step = steps.next();
  while (!step.done) {
    step = await step.value.then(
      (result) => steps.next(result),
      (error) => steps.throw(error),
    );
  }
  return step.value;
}
