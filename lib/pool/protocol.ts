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

/** @param copy Whether to read its large arrays now too, since the task may wait long for a worker. */
export function writeOrder(order: Order, copy: boolean): Serialised {
  const encoded = encode(order);
  return new Serialised(copy ? copyOfEncoded(encoded) : encoded);
}

export function isThenable(value: unknown): boolean {
  return typeof value === 'object' && typeof (value as PromiseLike<unknown> | null)?.then === 'function';
}

/** A result that cannot be serialised fails its own task alone. */
export function perform(tasks: Tasks, order: Order): Reply<Serialised> | Promise<Reply<Serialised>> {
  const name = order[0];
  try {
    if (!Object.hasOwn(tasks, name)) throw noSuchTask(tasks, name);
    const result = tasks[name](...(order.slice(1) as never[]));
    return isThenable(result) ? Promise.resolve(result).then(returned).catch(threw) : returned(result);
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
