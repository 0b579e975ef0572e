import { viewsOf } from '../base/bytes.js';
import { inspect, types } from 'node:util';
import { HawserError, messageOf } from '../base/errors.js';
import { ERRORS, Flag, MAX_DEPTH, MAX_NESTING, SMALL_INTEGERS, STACKS_OFFSET_BYTES, Tag } from './format.js';
import { classNameOf, isOpaque, mayHaveNames, pathTo } from './inspection.js';
import { Numbering } from './numbering.js';
import { Shapes } from './shapes.js';
import { BUFFER, DATA_VIEW, isDetached, kindOf, maxLengthOf, TINY_BYTES, tinyView } from './views.js';
import { Writer } from './writer.js';

export type Members = Record<string, unknown>;

/** From this length, listing an array's keys costs more than `mayHaveNames`. */
const LONG_ARRAY = 96;
const CAUSE = ['cause'];
const UINT8 = kindOf(new Uint8Array(0));
const { every, includes } = Array.prototype;
const { toString } = Object.prototype;
const STAGED_NUMBERS = 4096;
const stagedNumbers = new Float64Array(STAGED_NUMBERS);

class Refusal {
  constructor(
    readonly culprit: unknown,
    readonly what: string,
  ) {}
}

/** Writes values in the format of format.ts, keeping what `structuredClone` keeps. */
export class Encoder extends Writer {
  private readonly numbering: Numbering = new Numbering();
  private readonly shapes: Shapes = new Shapes();
  private apartBytes: number = 0;
  private apart: Uint8Array[] | undefined = undefined;
  private stacks: (string | undefined)[] | undefined = undefined;
  private later: [holder: object, keys: readonly string[] | undefined][] | undefined = undefined;

  /**
   * @param apartBytes Views from this size are left out of the head, and follow it uncopied.
   * @param name What an error calls the value.
   */
  encode(value: unknown, apartBytes: number, name: string): Uint8Array[] {
    this.apartBytes = apartBytes;
    try {
      this.byte(0);
      this.root(value);
      if (this.stacks !== undefined) this.appendStacks(this.stacks);
      return this.apart === undefined ? [this.take()] : [this.take(), ...this.apart];
    } catch (cause) {
      this.take();
      throw failure(cause, value, name);
    } finally {
      this.numbering.clear();
      this.shapes.endValue();
      this.apart = this.stacks = this.later = undefined;
    }
  }

  protected root(value: unknown): void {
    this.item(value, 0);
    for (
      let nesting = MAX_DEPTH, { later } = this;
      later !== undefined;
      nesting += MAX_DEPTH, { later } = this
    ) {
      if (nesting === MAX_NESTING) throw new RangeError(`it is nested more than ${MAX_NESTING} levels deep`);
      this.later = undefined;
      for (const [holder, keys] of later) {
        if (keys === undefined) this.elements(holder as unknown[], (holder as unknown[]).length, 0);
        else this.properties(holder as Members, keys, 0);
      }
    }
  }

  item(value: unknown, depth: number): void {
    if (typeof value === 'number') this.number(value);
    else if (typeof value === 'string') this.string(value);
    else if (typeof value === 'object') {
      if (value === null) return this.byte(Tag.Null);
      const number = this.numbering.meet(value);
      if (number < 0) return this.object(value, depth);
      this.bytes[this.start] |= Flag.References;
      this.begin(Tag.Reference, number);
    } else if (typeof value === 'boolean') this.byte(value ? Tag.True : Tag.False);
    else if (value === undefined) this.byte(Tag.Undefined);
    else if (typeof value === 'bigint') {
      this.byte(Tag.BigInt);
      this.string(value.toString(16));
    } else this.refuse(value, typeof value === 'symbol' ? inspect(value) : `the function ${startOf(value)}`);
  }

  /** One that has not been met before. */
  protected object(object: object, depth: number): void {
    if (Array.isArray(object)) this.array(object, depth);
    else if (ArrayBuffer.isView(object)) this.arrayView(object);
    else if (object.constructor !== Object && toString.call(object) !== '[object Object]')
      this.exotic(object, depth);
    else {
      const keys = Object.keys(object);
      // An iterator has Object for its constructor, and one of Node's handles has no tag.
      if (keys.length === 0 && Object.getPrototypeOf(object) !== Object.prototype) this.exotic(object, depth);
      else this.record(object, keys, depth);
    }
  }

  protected refuse(culprit: unknown, what: string): void {
    throw new Refusal(culprit, what);
  }

  protected arrayView(view: ArrayBufferView): void {
    const { byteLength } = view;
    const kind = kindOf(view);
    if (byteLength === 0 && isDetached(view.buffer))
      return this.refuse(view, 'a view of a transferred buffer');
    if (byteLength >= this.apartBytes) {
      const pieces = viewsOf(view.buffer, view.byteOffset, byteLength);
      // A buffer that was shrunk and grown again before it left would go as zeros.
      const fragile = (view.buffer as { resizable?: boolean }).resizable === true;
      (this.apart ??= []).push(...(fragile ? pieces.map((piece) => piece.slice()) : pieces));
      this.begin(Tag.ViewApart, kind);
      return this.count(pieces.length);
    }
    this.begin(Tag.View, kind);
    this.count(byteLength);
    if (byteLength === 0) return;
    if (kind === BUFFER || kind === UINT8) this.raw(view as Uint8Array);
    else if (byteLength <= TINY_BYTES && kind !== DATA_VIEW) {
      tinyView(kind, byteLength).set(view as Uint8Array);
      this.raw(tinyView(UINT8, byteLength));
    } else this.raw(new Uint8Array(view.buffer, view.byteOffset, byteLength));
  }

  protected arrayBuffer(buffer: ArrayBufferLike): void {
    if (types.isSharedArrayBuffer(buffer)) return this.refuse(buffer, 'a bare SharedArrayBuffer');
    if (isDetached(buffer)) return this.refuse(buffer, 'a transferred ArrayBuffer');
    this.byte(Tag.ArrayBuffer);
    this.item(maxLengthOf(buffer), 0);
    this.count(buffer.byteLength);
    for (const piece of viewsOf(buffer, 0, buffer.byteLength)) this.raw(piece);
  }

  private number(value: number): void {
    this.reserve(9);
    const { bytes, at } = this;
    if (!isInt32(value)) {
      bytes[at] = Tag.Double;
      setDouble(this.view, at + 1, value);
      this.at = at + 9;
    } else if (value >= 0 && value < SMALL_INTEGERS) {
      bytes[at] = Tag.Zero + value;
      this.at = at + 1;
    } else {
      bytes[at] = Tag.Int32;
      this.view.setInt32(at + 1, value, true);
      this.at = at + 5;
    }
  }

  private record(object: object, keys: readonly string[], depth: number): void {
    const shape = this.shapes.find(keys);
    if (shape === undefined) {
      this.byte(Tag.Dictionary);
      this.strings(keys);
    } else if (shape.number >= 0) this.begin(Tag.Shaped, shape.number);
    else {
      const spelling = this.shapes.introduce(shape, keys);
      this.begin(Tag.NewShape, spelling.length);
      this.raw(spelling);
    }
    if (shape?.writeValues !== undefined && depth < MAX_DEPTH)
      return shape.writeValues(this, object, depth + 1);
    shape?.noteUse(keys);
    this.properties(object as Members, keys, depth);
  }

  private properties(object: Members, keys: readonly string[], depth: number): void {
    if (depth === MAX_DEPTH) return void (this.later ??= []).push([object, keys]);
    for (let index = 0; index < keys.length; index++) this.item(object[keys[index]], depth + 1);
  }

  private elements(list: readonly unknown[], length: number, depth: number): void {
    if (depth === MAX_DEPTH) {
      return void (this.later ??= []).push([Array.from(list), undefined]);
    }
    for (let index = 0; index < length; index++) this.item(list[index], depth + 1);
  }

  private array(array: readonly unknown[], depth: number): void {
    const { length } = array;
    if (length < LONG_ARRAY || includes.call(array, undefined) || mayHaveNames(array)) {
      // Indexes come first, so the last key shows whether a name makes up for a hole.
      const keys = Object.keys(array);
      if (keys.length !== length || (length > 0 && keys[length - 1] !== String(length - 1))) {
        this.begin(Tag.SparseArray, length);
        this.strings(keys);
        return this.properties(array as object as Members, keys, depth);
      }
    }
    if (length > 0 && every.call(array, stageNumber)) return this.numbers(array as number[], length);
    this.begin(Tag.Array, length);
    this.elements(array, length, depth);
  }

  private numbers(array: readonly number[], length: number): void {
    const numbers = length <= STAGED_NUMBERS ? stagedNumbers : new Float64Array(array);
    let whole = true;
    for (let index = 0; whole && index < length; index++) whole = isInt32(numbers[index]);
    this.begin(whole ? Tag.Int32s : Tag.Doubles, length);
    const width = whole ? 4 : 8;
    this.reserve(width * length);
    const { view, at } = this;
    if (whole)
      for (let index = 0; index < length; index++) view.setInt32(at + 4 * index, numbers[index], true);
    else for (let index = 0; index < length; index++) setDouble(view, at + 8 * index, numbers[index]);
    this.at = at + width * length;
  }

  private exotic(object: object, depth: number): void {
    if (types.isMap(object)) {
      const list: unknown[] = [];
      Map.prototype.forEach.call(object, (member, key) => list.push(key, member));
      this.collection(Tag.Map, list, depth);
    } else if (types.isSet(object)) this.collection(Tag.Set, [...Set.prototype.values.call(object)], depth);
    else if (types.isDate(object)) {
      this.byte(Tag.Date);
      this.number(Date.prototype.getTime.call(object));
    } else if (types.isNativeError(object)) this.error(object, depth);
    else if (types.isAnyArrayBuffer(object)) this.arrayBuffer(object);
    else if (types.isRegExp(object)) {
      const { source, flags } = new RegExp(object);
      this.byte(Tag.RegExp);
      this.string(source);
      this.string(flags);
    } else if (types.isBoxedPrimitive(object) && !types.isSymbolObject(object)) {
      this.byte(Tag.Boxed);
      this.item(structuredClone(object).valueOf(), depth);
    } else {
      const keys = Object.keys(object);
      if (isOpaque(object, keys))
        this.refuse(object, `a ${classNameOf(object)}, which cannot leave its process`);
      else this.record(object, keys, depth);
    }
  }

  private collection(tag: Tag, list: readonly unknown[], depth: number): void {
    this.begin(tag, list.length);
    this.elements(list, list.length, depth);
  }

  private error(error: Error, depth: number): void {
    const own = (key: string): PropertyDescriptor | undefined => {
      const descriptor = Object.getOwnPropertyDescriptor(error, key);
      return descriptor !== undefined && 'value' in descriptor ? descriptor : undefined;
    };
    const [message, cause, { name, stack }] = [own('message'), own('cause'), error];
    const kind = ERRORS.findIndex((errorClass) => errorClass.name === name);
    (this.stacks ??= []).push(typeof stack === 'string' ? stack : undefined);
    this.begin(Tag.Error, Math.max(kind, 0));
    this.item(message && String(message.value), depth);
    this.item(cause !== undefined, depth);
    if (cause !== undefined) this.properties(error as object as Members, CAUSE, depth);
  }

  private appendStacks(stacks: readonly (string | undefined)[]): void {
    this.reserve(STACKS_OFFSET_BYTES);
    const { bytes, start } = this;
    bytes.copyWithin(start + 1 + STACKS_OFFSET_BYTES, start + 1, this.at);
    this.at += STACKS_OFFSET_BYTES;
    bytes[start] |= Flag.Stacks;
    setDouble(this.view, start + 1, this.at - start);
    this.count(stacks.length);
    for (const stack of stacks) this.item(stack, 0);
  }
}

/** An optimised `array[index]` that has seen several kinds of array would box the numbers in the program's own. */
function stageNumber(value: unknown, index: number): boolean {
  if (typeof value !== 'number') return false;
  if (index < STAGED_NUMBERS) stagedNumbers[index] = value;
  return true;
}

function isInt32(value: number): boolean {
  return Object.is(value | 0, value);
}

function setDouble(view: DataView, at: number, value: number): void {
  // A NaN has many patterns of bits.
  if (value === value) return view.setFloat64(at, value, true);
  view.setInt32(at, 0, true);
  view.setInt32(at + 4, 0x7ff80000, true);
}

function startOf(code: unknown): string {
  return Function.prototype.toString.call(code).split('\n', 1)[0].slice(0, 60);
}

function failure(cause: unknown, value: unknown, name: string): HawserError {
  const refused = cause instanceof Refusal;
  const reason = refused ? `${pathTo(cause.culprit, value, name)} is ${cause.what}` : messageOf(cause);
  const message = `the ${name} cannot be serialised: ${reason}`;
  return new HawserError('HAWSER_INVALID_ARGUMENT', message, refused ? undefined : { cause });
}
