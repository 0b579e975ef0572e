// Questions about an object that the language has no quick way to ask.
import { inspect, types } from 'node:util';
import { Serializer } from 'node:v8';

const NO_ELEMENTS = {
  maxArrayLength: 0,
  depth: 0,
  customInspect: false,
  colors: false,
  breakLength: Infinity,
  compact: 3,
  showHidden: false,
  getters: false,
};
const NOTHING_NAMED = /^[^']*\[ \.\.\. \d+ more items? \]$/;

/**
 * False only if an array or typed array has no named properties. `Object.keys` would make a string of every index,
 * and `inspect` alone lists the rest without doing so.
 */
export function mayHaveNames(array: object): boolean {
  return !NOTHING_NAMED.test(inspect(array, NO_ELEMENTS));
}

/** Whether what matters in an object is hidden in V8 or Node, as in a promise, a WeakMap or a MessagePort. */
export function isOpaque(object: object, keys: readonly string[]): boolean {
  if (keys.length > 0) {
    const { isPromise, isWeakMap, isWeakSet, isGeneratorObject, isModuleNamespaceObject } = types;
    return [isPromise, isWeakMap, isWeakSet, isGeneratorObject, isModuleNamespaceObject].some((is) =>
      is(object),
    );
  }
  // With no keys there is nothing for V8 to descend into, so it can be asked.
  try {
    const serializer = new Serializer();
    serializer.writeValue(object);
    // It passes over a WebAssembly.Module in silence.
    return serializer.releaseBuffer().length === 0;
  } catch {
    return true;
  }
}

/** Whether a view of a resizable buffer follows its length. V8 shows that only in the last byte that it writes for one. */
export function tracksLength(view: ArrayBufferView): boolean {
  const serializer = Object.assign(new Serializer(), { _getSharedArrayBufferId: () => 0 });
  if (types.isArrayBuffer(view.buffer)) serializer.transferArrayBuffer(0, view.buffer as ArrayBuffer);
  serializer.writeValue(view);
  return (serializer.releaseBuffer().at(-1)! & 1) === 1;
}

export function classNameOf(object: object): string {
  const prototype = Object.getPrototypeOf(object) ?? Object.prototype;
  const name = Object.hasOwn(prototype, 'constructor') && prototype.constructor?.name;
  return name || prototype[Symbol.toStringTag] || 'nameless class';
}

const MAX_SHOWN_STEPS = 12;

/** Where `wanted` lies in `root`, such as `state.rows[2]<Row>.next`. It runs no getter, so it may not find it. */
export function pathTo(wanted: unknown, root: unknown, rootName: string): string {
  const ways = new Map<unknown, [holder: unknown, step: string] | undefined>([[root, undefined]]);
  for (const holder of ways.keys()) {
    if (ways.has(wanted)) break;
    for (const [step, member] of membersOf(holder)) {
      const leadsOn = member === wanted || (typeof member === 'object' && member !== null);
      if (leadsOn && !ways.has(member)) ways.set(member, [holder, step]);
    }
  }
  if (!ways.has(wanted)) return `a part of ${rootName}`;
  const steps = [];
  for (let way = ways.get(wanted); way !== undefined; way = ways.get(way[0])) {
    const [holder, step] = way as [object, string];
    const name = classNameOf(holder);
    steps.push(['Object', 'Array', 'Map', 'Set'].includes(name) ? step : `<${name}>${step}`);
  }
  return `${rootName}${steps.length > MAX_SHOWN_STEPS ? '..' : ''}${steps.slice(0, MAX_SHOWN_STEPS).reverse().join('')}`;
}

function* membersOf(holder: unknown): Generator<[step: string, member: unknown]> {
  if (typeof holder !== 'object' || holder === null || ArrayBuffer.isView(holder) || types.isProxy(holder))
    return;
  if (types.isMap(holder)) {
    for (const [key, member] of holder) yield [`.get(${inspect(key, { depth: -1 })})`, member];
  }
  if (types.isMap(holder) || types.isSet(holder)) for (const key of holder.keys()) yield ['.keys()', key];
  for (const key of Object.getOwnPropertyNames(holder)) {
    const step = /^\d+$/.test(key) ? `[${key}]` : /^[\w$]+$/.test(key) ? `.${key}` : `[${inspect(key)}]`;
    yield [step, Object.getOwnPropertyDescriptor(holder, key)!.value];
  }
}
