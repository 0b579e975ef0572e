import { convertorOfParts, snapshot } from '../data/convertor.js';
import { copyBytes, viewsOf } from '../base/bytes.js';
import { Builder, recall, remember } from './builders.js';
import type { Members } from './encoder.js';
import {
  type Encoded,
  ERRORS,
  Flag,
  MAX_DEPTH,
  repeatableLength,
  STACKS_OFFSET_BYTES,
  Tag,
} from './format.js';
import { Reader } from './reader.js';
import {
  BUFFER,
  classOf,
  DATA_VIEW,
  makeBuffer,
  wholeView,
  TINY_BYTES,
  tinyBytes,
  tinyView,
} from './views.js';

const NONE: Encoded = [];
const CAUSE = ['cause'];
/** V8 makes a longer `new Array(length)` a dictionary. */
const MAX_PRESIZED = 2 ** 25;

/** Reads what an Encoder wrote. */
export class Decoder extends Reader {
  /** Undefined if nothing refers to them. */
  private objects: unknown[] | undefined = undefined;
  private builders: Builder[] = [];
  private encoded: Encoded = NONE;
  private taken: number = 0;
  /** Each element takes a byte, so arrays within arrays cannot all claim the same ones. */
  private elementsLeft: number = 0;
  /** The last first. */
  private stacks: unknown[] | undefined = undefined;
  private later: (() => void)[] | undefined = undefined;

  /** Each array after the head must fill its buffer, which the value takes over. The head may be padded. */
  decode(encoded: Encoded): unknown {
    this.encoded = encoded;
    this.taken = 1;
    this.elementsLeft = encoded[0]?.length;
    try {
      this.open(encoded[0]);
      const flags = this.byte();
      if (flags & Flag.References) this.objects = [];
      if (flags & Flag.Stacks) this.readStacks(encoded[0]);
      const value = this.root();
      this.expect(0);
      return value;
    } finally {
      this.close();
      while (this.builders.length > 0) this.builders.pop();
      this.encoded = NONE;
      this.objects = this.stacks = this.later = undefined;
    }
  }

  protected root(): unknown {
    const value = this.item(0);
    if (this.later === undefined) return value;
    for (const fill of this.later) fill();
    this.later = undefined;
    return value;
  }

  item(depth: number): unknown {
    const tag = this.bytes[this.at++];
    if (tag >= Tag.Zero) return tag - Tag.Zero;
    switch (tag) {
      case Tag.Latin1:
        return this.latin1();
      case Tag.Double:
        return this.view.getFloat64((this.at += 8) - 8, true);
      case Tag.Int32:
        return this.view.getInt32((this.at += 4) - 4, true);
      case Tag.Shaped:
        return this.record(this.builders[this.count()], depth);
      case Tag.NewShape:
        return this.record(this.newShape(), depth);
      case Tag.Array:
        return this.array(this.size(), depth);
      case Tag.Int32s:
        return this.keep(this.int32s(this.count()));
      case Tag.Doubles:
        return this.keep(this.doubles(this.count()));
      case Tag.True:
        return true;
      case Tag.False:
        return false;
      case Tag.Null:
        return null;
      case Tag.Undefined:
        return undefined;
      case Tag.View:
        return this.keep(this.arrayView(this.count(), this.size()));
      default:
        return this.rareItem(tag, depth);
    }
  }

  protected rareItem(tag: Tag, depth: number): unknown {
    switch (tag) {
      case Tag.Utf16:
        return this.utf16();
      case Tag.Reference:
        return this.objects![this.count()];
      case Tag.BigInt: {
        const digits = this.string();
        return digits[0] === '-' ? -BigInt(`0x${digits.slice(1)}`) : BigInt(`0x${digits}`);
      }
      case Tag.Dictionary:
        return this.dictionary(this.keep(Object.create(null)), this.strings(), depth);
      case Tag.SparseArray:
        return this.sparseArray(this.count(), this.strings(), depth);
      case Tag.Map:
        return this.entries(this.keep(new Map()), this.size(), depth);
      case Tag.Set:
        return this.members(this.keep(new Set()), this.size(), depth);
      case Tag.Date:
        return this.keep(new Date(this.item(depth) as number));
      case Tag.RegExp:
        return this.keep(new RegExp(this.string(), this.string()));
      case Tag.Boxed:
        return this.keep(Object(this.item(depth)));
      case Tag.Error:
        return this.error(depth);
      case Tag.ArrayBuffer:
        return this.keep(this.arrayBuffer(this.item(depth) as number | undefined, this.size()));
      case Tag.ViewApart:
        return this.keep(wholeView(this.count(), this.takeApart(this.count())));
      default:
        throw new Error(`it has the unknown tag ${tag}`);
    }
  }

  /** Gives an object its number. */
  protected keep<T>(object: T): T {
    this.objects?.push(object);
    return object;
  }

  private readStacks(head: Uint8Array): void {
    this.at = repeatableLength(head);
    if (!(Number.isInteger(this.at) && this.at > 0)) throw new Error('its stacks lie outside it');
    this.stacks = Array.from({ length: this.size() }, () => this.item(0)).reverse();
    this.expect(0);
    this.at = 1 + STACKS_OFFSET_BYTES;
  }

  /** Apart from its callers, so that they make no closure unless they need it. */
  private putOff<A, B>(fill: (holder: A, what: B, depth: number) => A, holder: A, what: B): A {
    (this.later ??= []).push(() => fill.call(this, holder, what, 0));
    return holder;
  }

  private newShape(): Builder {
    const length = this.size();
    const { bytes, at } = this;
    const builder = recall(bytes, at, length) ?? remember(bytes, at, length, new Builder(this.strings()));
    this.at = at + length;
    this.builders.push(builder);
    return builder;
  }

  private record(builder: Builder, depth: number): object {
    if (builder.read !== undefined && this.objects === undefined && depth < MAX_DEPTH)
      return builder.read(this, depth + 1);
    builder.noteUse();
    if (builder.shadows) return this.dictionary(this.keep(Object.create(null)), builder.keys, depth);
    return this.properties(this.keep({}), builder.keys, depth);
  }

  /** `object` gets its prototype last, so that no key runs into what it would inherit. */
  private dictionary(object: Members, keys: readonly string[], depth: number): Members {
    if (depth === MAX_DEPTH) return this.putOff(this.dictionary, object, keys);
    this.properties(object, keys, depth);
    return Object.setPrototypeOf(object, Array.isArray(object) ? Array.prototype : Object.prototype);
  }

  private properties(object: Members, keys: readonly string[], depth: number): Members {
    if (depth === MAX_DEPTH) return this.putOff(this.properties, object, keys);
    for (let index = 0; index < keys.length; index++) object[keys[index]] = this.item(depth + 1);
    return object;
  }

  /** Holes take no bytes, so many of them must take no memory. */
  private sparseArray(length: number, keys: readonly string[], depth: number): Members {
    const array = new Array(length > 2 * keys.length ? MAX_PRESIZED + 1 : length);
    array.length = length;
    return this.dictionary(this.keep(Object.setPrototypeOf(array, null)), keys, depth);
  }

  private array(length: number, depth: number): unknown[] {
    if ((this.elementsLeft -= length) < 0) throw new Error('it is cut short');
    return this.elements(this.keep(new Array(length > MAX_PRESIZED ? 0 : length)), length, depth);
  }

  private elements(array: unknown[], length: number, depth: number): unknown[] {
    if (depth === MAX_DEPTH) return this.putOff(this.elements, array, length);
    for (let index = 0; index < length; index++) array[index] = this.item(depth + 1);
    return array;
  }

  // Each kind of array is made at a place of its own, so that V8 keeps its numbers unboxed.
  private int32s(length: number): number[] {
    const at = this.skip(4 * length);
    const array = new Array<number>(length > MAX_PRESIZED ? 0 : length);
    for (let index = 0; index < length; index++) array[index] = this.view.getInt32(at + 4 * index, true);
    return array;
  }

  private doubles(length: number): number[] {
    const at = this.skip(8 * length);
    const array = new Array<number>(length > MAX_PRESIZED ? 0 : length);
    for (let index = 0; index < length; index++) array[index] = this.view.getFloat64(at + 8 * index, true);
    return array;
  }

  private entries(map: Map<unknown, unknown>, items: number, depth: number): Map<unknown, unknown> {
    if (depth === MAX_DEPTH) return this.putOff(this.entries, map, items);
    for (; items > 0; items -= 2) map.set(this.item(depth + 1), this.item(depth + 1));
    return map;
  }

  private members(set: Set<unknown>, items: number, depth: number): Set<unknown> {
    if (depth === MAX_DEPTH) return this.putOff(this.members, set, items);
    for (; items > 0; items--) set.add(this.item(depth + 1));
    return set;
  }

  private error(depth: number): Error {
    const error = this.keep(new ERRORS[this.count()](this.item(depth) as string | undefined));
    error.stack = this.stacks!.pop() as string | undefined;
    if (this.item(depth) === false) return error;
    Object.defineProperty(error, 'cause', { writable: true, configurable: true });
    this.properties(error as object as Members, CAUSE, depth);
    return error;
  }

  private arrayView(kind: number, byteLength: number): ArrayBufferView {
    const at = this.skip(byteLength);
    if (byteLength <= TINY_BYTES && kind !== BUFFER && kind !== DATA_VIEW) {
      copyBytes(this.bytes, at, tinyBytes, 0, byteLength);
      return new (classOf(kind))(tinyView(kind, byteLength));
    }
    const { buffer, byteOffset } = this.view;
    return wholeView(kind, buffer.slice(byteOffset + at, byteOffset + at + byteLength));
  }

  private arrayBuffer(maxLength: number | undefined, length: number): ArrayBufferLike {
    const buffer = makeBuffer(length, maxLength, false);
    for (const piece of viewsOf(buffer, 0, length))
      copyBytes(this.bytes, this.skip(piece.length), piece, 0, piece.length);
    return buffer;
  }

  private takeApart(pieces: number): ArrayBufferLike {
    const arrays = this.encoded.slice(this.taken, (this.taken += pieces));
    if (arrays.length < pieces) throw new Error('it lacks an array');
    return pieces === 1 ? arrays[0].buffer : snapshot(convertorOfParts(arrays));
  }
}
