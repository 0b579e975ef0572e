// What a state keeps of an object beyond what a value does: its class, its other properties, and whether it is frozen.
import { types } from 'node:util';
import { HawserError } from '../base/errors.js';
import { VIEWS } from './format.js';
import { classNameOf, mayHaveNames } from './inspection.js';
import { ERROR_CLASSES } from './thrown.js';

/** A class whose instances a state may hold. */
export type StateClass = abstract new (...args: never[]) => object;

const enum Attribute {
  Writable = 1,
  Enumerable = 2,
  Configurable = 4,
  All = 7,
}

type Property = readonly [key: string, attributes: number, value: unknown];

export type Traits = readonly [
  object: object,
  /** Null for no prototype, and undefined for the one that a value would have. */
  className: string | null | undefined,
  extensible: boolean,
  properties: readonly Property[],
];

/** The classes that a value keeps. Another realm's count as these, so they go by name. */
const KEPT = new Set([
  ...VIEWS,
  ...'Object Array Map Set Date RegExp Number String Boolean BigInt ArrayBuffer SharedArrayBuffer'.split(' '),
]);
const KEPT_PROTOTYPES = new Set([...KEPT].map((name) => globalThis[name as 'Object']?.prototype));
/** Finding the names of a longer typed array would make a string of each index. */
const MAX_LISTED_ELEMENTS = 2 ** 20;

/** The classes that come back as themselves, by names that outlast a process. */
export class Classes {
  private readonly names: Map<object, string> = new Map();
  private readonly prototypes: Map<string, object> = new Map();

  constructor(own: readonly StateClass[] = []) {
    // A bundler may rename Hawser's own.
    for (const errorClass of ERROR_CLASSES)
      this.add(`hawser:${errorClass.prototype.name}`, errorClass.prototype);
    for (const { name, prototype } of own) {
      if (this.names.has(prototype)) continue;
      if (this.prototypes.has(name)) refuseClass(`two of the classes are named '${name}'`);
      if (usesPrivateMembers(prototype))
        refuseClass(`the class ${name} has #private members, which cannot be saved`);
      this.add(name, prototype);
    }
  }

  nameOf(prototype: object): string | undefined {
    return this.names.get(prototype);
  }

  prototypeOf(name: string): object {
    return (
      this.prototypes.get(name) ?? refuseClass(`the state holds a ${name}, which is not among the classes`)
    );
  }

  private add(name: string, prototype: object): void {
    this.names.set(prototype, name);
    this.prototypes.set(name, prototype);
  }
}

function refuseClass(problem: string): never {
  throw new HawserError('HAWSER_INVALID_ARGUMENT', `restore: ${problem}`);
}

/** They show only in a class's source. */
function usesPrivateMembers(prototype: object | null): boolean {
  if (prototype === null) return false;
  return (
    /\bthis\.#[\p{ID_Start}$_]/u.test(String(prototype.constructor)) ||
    usesPrivateMembers(Object.getPrototypeOf(prototype))
  );
}

/** Hears of something in `object` that will not come back, such as "has the getter x, which ...". */
export type OnLoss = (object: unknown, what: string) => void;

/** Undefined if a value keeps all of it. */
export function traitsOf(object: object, classes: Classes, onLoss: OnLoss): Traits | undefined {
  const prototype = Object.getPrototypeOf(object);
  const className = prototype === null ? null : classes.nameOf(prototype);
  if (className === undefined && !KEPT_PROTOTYPES.has(prototype) && !KEPT.has(classNameOf(object))) {
    const name = classNameOf(object);
    onLoss(
      object,
      `is a ${name}, and will come back without its class unless restore({ classes: [${name}] }) names it`,
    );
  }
  const extensible = Object.isExtensible(object);
  const properties = propertiesOf(object, extensible, onLoss);
  if (className === undefined && extensible && properties.length === 0) return undefined;
  return [object, className, extensible, properties];
}

function propertiesOf(object: object, extensible: boolean, onLoss: OnLoss): Property[] {
  const isArray = Array.isArray(object);
  const isError = !isArray && types.isNativeError(object);
  // A value keeps the enumerable properties of an array or an ordinary object, and none of the rest's.
  const ordinary = isArray || (!isError && (object.constructor === Object || !isBuiltIn(object)));
  const properties: Property[] = [];
  for (const key of isArray && extensible ? [] : keysOf(object, onLoss)) {
    if (isError && key === 'stack') continue;
    const { value, writable, enumerable, configurable, get, set } = Object.getOwnPropertyDescriptor(
      object,
      key,
    )!;
    if (typeof key === 'symbol') onLoss(object, `has the key ${String(key)}, which will not come back`);
    else if (get !== undefined || set !== undefined)
      onLoss(object, `has a getter or setter for '${key}', which will not come back`);
    else {
      const attributes =
        (writable ? Attribute.Writable : 0) |
        (enumerable ? Attribute.Enumerable : 0) |
        (configurable ? Attribute.Configurable : 0);
      if (!ordinary || attributes !== Attribute.All) properties.push([key, attributes, value]);
    }
  }
  return properties;
}

function isBuiltIn(object: object): boolean {
  const { isMap, isSet, isDate, isRegExp, isAnyArrayBuffer, isBoxedPrimitive } = types;
  return [ArrayBuffer.isView, isMap, isSet, isDate, isRegExp, isAnyArrayBuffer, isBoxedPrimitive].some((is) =>
    is(object),
  );
}

function keysOf(object: object, onLoss: OnLoss): (string | symbol)[] {
  if (!types.isTypedArray(object)) return Reflect.ownKeys(object);
  if (object.length > 16 && !mayHaveNames(object)) return [];
  if (object.length <= MAX_LISTED_ELEMENTS) return Reflect.ownKeys(object).slice(object.length);
  onLoss(object, `has over ${MAX_LISTED_ELEMENTS} elements, so its named properties will not come back`);
  return [];
}

export function applyTraits([object, className, extensible, properties]: Traits, classes: Classes): void {
  if (className !== undefined)
    Object.setPrototypeOf(object, className === null ? null : classes.prototypeOf(className));
  for (const [key, attributes, value] of properties) {
    // An error was made with its cause, which may belong after other keys.
    if (types.isNativeError(object)) Reflect.deleteProperty(object, key);
    Object.defineProperty(object, key, {
      value,
      writable: (attributes & Attribute.Writable) !== 0,
      enumerable: (attributes & Attribute.Enumerable) !== 0,
      configurable: (attributes & Attribute.Configurable) !== 0,
    });
  }
  if (!extensible) Object.preventExtensions(object);
}
