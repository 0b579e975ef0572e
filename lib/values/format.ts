// The bytes of a value. Users keep them for good in their generations (docs/resuming.md), so no tag or index here may
// change its meaning, and a new one needs a new FORMAT_VERSION in lib/resume.
// Equal values give equal bytes, whatever form V8 holds them in, but for the stacks of errors.
// Numbers are little-endian, and a count takes 7 bits a byte, lowest first.

/** A value's head, then its large arrays. */
export type Encoded = readonly Uint8Array[];

/** The first byte of a head. The value's item follows. */
export const enum Flag {
  /** It holds a Reference, so a reader must number the objects. */
  References = 1,
  /** It holds errors. A double comes next, with the offset of their stacks: a count, and an item for each. */
  Stacks = 2,
}

/** The first byte of each item, and what follows it. Objects are numbered in the order of their tags. */
export const enum Tag {
  Undefined = 1,
  Null,
  False,
  True,
  Int32,
  Double,
  /** A string item: the hexadecimal digits, after any minus sign. */
  BigInt,
  /** A count, and a byte for each character. */
  Latin1,
  /** A count, and two bytes for each code unit. */
  Utf16,
  /** The number of an earlier object. */
  Reference,
  /** An object whose keys make the next shape: their bytes' count, the keys as for Dictionary, then the values. */
  NewShape,
  /** The number of a shape, then the values. */
  Shaped,
  /** A count, that many keys as string items, then the values. */
  Dictionary,
  /** A count, then the elements. */
  Array,
  /** A count, then that many without tags. */
  Int32s,
  Doubles,
  /** An array with holes or named properties: its length, then as for Dictionary. */
  SparseArray,
  /** A count, then that many items: each key and its value. */
  Map,
  /** A count, then the members. */
  Set,
  /** A number item. */
  Date,
  /** Its source and its flags, as items. */
  RegExp,
  /** The primitive, as an item. */
  Boxed,
  /** An index of ERRORS, its message or undefined as an item, whether it has a cause, and then that. */
  Error,
  /** Its greatest length as an item, or undefined if it is fixed, then a count and the bytes. */
  ArrayBuffer,
  /** An index of VIEWS, a count and the bytes. */
  View,
  /** An index of VIEWS, and how many of the arrays after the head hold its bytes. */
  ViewApart,
  /** In a state: the number of a buffer. */
  Memory,
  /** In a state: an index of VIEWS, the number of a buffer, an offset, and as an item its length unless that tracks the buffer's. */
  Window,
  /** In a state, a section: its array's item, an offset, a length, and a count of repeats, each a count and a stride. */
  Grid,
  /** In a state, a section: its array's item, and a count of runs, each an offset and a length. */
  Runs,
  /** This and each tag above it is a whole number, from 0. */
  Zero = 64,
}

export const SMALL_INTEGERS = 256 - Tag.Zero;
export const STACKS_OFFSET_BYTES = 8;

/**
 * The members of an object at this depth are put off until after the value, in order, and there start again from
 * depth 0. So a value of any depth takes only a few kilobytes of stack.
 */
export const MAX_DEPTH = 16;

/** A multiple of MAX_DEPTH. Without a limit, a getter that makes new objects would run until memory was gone. */
export const MAX_NESTING = 65_536;

export const ERRORS = [Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

export const VIEWS = [
  'Buffer',
  'DataView',
  'Int8Array',
  'Uint8Array',
  'Uint8ClampedArray',
  'Int16Array',
  'Uint16Array',
  'Int32Array',
  'Uint32Array',
  'Float16Array',
  'Float32Array',
  'Float64Array',
  'BigInt64Array',
  'BigUint64Array',
];

/** How much of a head is the same in every run. The stacks differ, since a replay reaches a line by another road. */
export function repeatableLength(head: Uint8Array): number {
  return head[0] & Flag.Stacks ? Buffer.prototype.readDoubleLE.call(head, 1) : head.length;
}
