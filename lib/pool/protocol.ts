// What passes between a pool's root and its workers, and how a task is run.
import { inspect } from 'node:util';
import { HawserError } from '../base/errors.js';
import { copyOfEncoded, encode, Serialised } from '../values/codec.js';
import { packThrown } from '../values/thrown.js';

/** The functions that a pool can run, by name. Every rank passes the same table. */
export type Tasks = Record<string, (...args: never[]) => unknown>;

/** A task's name and its arguments. Undefined in its place releases the worker. */
export type Order = readonly [name: string, ...args: unknown[]];

/** The tag of a reply, which says what its value is. */
export const enum Outcome {
  Returned,
  Threw,
}

export interface Reply<T> {
  readonly tag: Outcome;
  readonly value: T;
}

/** Reads the arguments now, with their large arrays, since the task may wait long for a worker. */
export function writeOrder(order: Order): Serialised {
  return new Serialised(copyOfEncoded(encode(order)));
}

/** A result that cannot be serialised fails its own task alone. */
export function perform(
  tasks: Tasks,
  [name, ...args]: Order,
): Reply<Serialised> | Promise<Reply<Serialised>> {
  try {
    if (!Object.hasOwn(tasks, name)) throw noSuchTask(tasks, name);
    const result = tasks[name](...(args as never[]));
    const promised = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
    return promised ? Promise.resolve(result).then(returned).catch(threw) : returned(result);
  } catch (thrown) {
    return threw(thrown);
  }
}

function returned(result: unknown): Reply<Serialised> {
  return { tag: Outcome.Returned, value: new Serialised(encode(result)) };
}

function threw(thrown: unknown): Reply<Serialised> {
  return { tag: Outcome.Threw, value: new Serialised(encode(packThrown(thrown))) };
}

export function noSuchTask(tasks: Tasks, name: unknown): HawserError {
  const known = Object.keys(tasks).join(', ');
  return new HawserError(
    'HAWSER_INVALID_ARGUMENT',
    `there is no task ${inspect(name)}; the pool has ${known}`,
  );
}
