// What passes between a pool's root and its workers, and how a task is run.
import { inspect, types } from 'node:util';
import { HawserError } from '../../base/errors.js';
import { decode, encode, type Encoded } from '../values/codec.js';

/** The functions that a pool can run, by name. Every rank passes the same table. */
export type Tasks = Record<string, (...args: never[]) => unknown>;

/** Arguments and results stay encoded between their ends, so that one that cannot be sent fails its own task alone. */
export interface Order {
  readonly name: string;
  readonly args: Encoded;
}

export type Reply = { readonly result: Encoded } | { readonly thrown: Thrown };

const ERROR_CLASSES = [
  AggregateError,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
  HawserError,
];

/** Serialisation keeps an error's message, stack and cause, but not `name`, `code` and the like, nor always its class. */
interface Thrown {
  readonly value: Encoded;
  /** An index of ERROR_CLASSES, or -1. */
  readonly kind: number;
  readonly fields: readonly (readonly [name: string, value: Encoded])[];
}

export async function perform(tasks: Tasks, { name, args }: Order): Promise<Reply> {
  try {
    if (!Object.hasOwn(tasks, name)) throw noSuchTask(tasks, name);
    return { result: encode(await tasks[name](...(decode(args) as never[]))) };
  } catch (thrown) {
    return { thrown: packThrown(thrown) };
  }
}

export function noSuchTask(tasks: Tasks, name: unknown): HawserError {
  const known = Object.keys(tasks).join(', ');
  return new HawserError(
    'HAWSER_INVALID_ARGUMENT',
    `there is no task ${inspect(name)}; the pool has ${known}`,
  );
}

function encodeOr(value: unknown, substitute: () => unknown): Encoded {
  try {
    return encode(value);
  } catch {
    return encode(substitute());
  }
}

function packThrown(thrown: unknown): Thrown {
  const orText = (value: unknown): Encoded => encodeOr(value, () => inspect(value));
  if (!(thrown instanceof Error || types.isNativeError(thrown)))
    return { value: orText(thrown), kind: -1, fields: [] };
  const bare = (): Error => Object.assign(new Error(thrown.message), { stack: thrown.stack });
  const names = new Set(['name', 'code', 'errors', ...Object.keys(thrown)].filter((name) => name in thrown));
  return {
    value: types.isNativeError(thrown) ? encodeOr(thrown, bare) : encode(bare()),
    kind: ERROR_CLASSES.findIndex((errorClass) => thrown instanceof errorClass),
    fields: [...names].map((name) => [name, orText(Reflect.get(thrown, name))]),
  };
}

/** The task's result, or what it threw. */
export function outcomeOf(reply: Reply): unknown {
  if ('result' in reply) return decode(reply.result);
  const thrown = decode(reply.thrown.value);
  if (reply.thrown.kind >= 0) Object.setPrototypeOf(thrown, ERROR_CLASSES[reply.thrown.kind].prototype);
  for (const [name, encoded] of reply.thrown.fields) {
    const value = decode(encoded);
    if (Reflect.get(thrown as Error, name) !== value) Reflect.set(thrown as Error, name, value);
  }
  throw thrown;
}
