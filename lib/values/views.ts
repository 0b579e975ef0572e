import { VIEWS } from './format.js';

type ViewClass = Uint8ArrayConstructor;

/** V8 keeps a typed array of up to this many bytes in its heap, and asking for its buffer then allocates one. */
export const TINY_BYTES = 64;
export const BUFFER = VIEWS.indexOf('Buffer');
export const DATA_VIEW = VIEWS.indexOf('DataView');

/** By kind, which is an index of VIEWS. Older versions of Node lack some. */
const CLASSES = VIEWS.map((name) => globalThis[name as 'Uint8Array'] as ViewClass | undefined);
const KINDS = new Map(VIEWS.map((name, kind) => [name, kind]));
const typedArrayName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Uint8Array.prototype),
  Symbol.toStringTag,
)!.get!;

/** Tiny arrays pass through here, to be seen as bytes. */
export const tinyBytes: Uint8Array = new Uint8Array(new ArrayBuffer(TINY_BYTES));
const tinyViews: Uint8Array[][] = VIEWS.map(() => []);

/** The first `byteLength` of `tinyBytes`, as a typed array of one kind. */
export function tinyView(kind: number, byteLength: number): Uint8Array {
  return (tinyViews[kind][byteLength] ??= new (classOf(kind))(
    tinyBytes.buffer,
    0,
    byteLength / classOf(kind).BYTES_PER_ELEMENT,
  ));
}

export function kindOf(view: ArrayBufferView): number {
  return Buffer.isBuffer(view) ? BUFFER : (KINDS.get(typedArrayName.call(view)) ?? DATA_VIEW);
}

export function classOf(kind: number): ViewClass {
  const viewClass = CLASSES[kind];
  if (viewClass === undefined) throw new Error(`this version of Node has no ${VIEWS[kind] ?? 'such view'}`);
  return viewClass;
}

export function makeView(
  kind: number,
  buffer: ArrayBufferLike,
  offset?: number,
  length?: number,
): ArrayBufferView {
  return kind === BUFFER ? Buffer.from(buffer, offset, length) : new (classOf(kind))(buffer, offset, length);
}

/** A view of all of `buffer`. Unless it is given the length, Node 20 refuses the longest. */
export function wholeView(kind: number, buffer: ArrayBufferLike): ArrayBufferView {
  return makeView(kind, buffer, 0, buffer.byteLength / (classOf(kind).BYTES_PER_ELEMENT ?? 1));
}

/** What ES2024 adds to both kinds of buffer. */
interface Resizable {
  readonly resizable?: boolean;
  readonly growable?: boolean;
  readonly maxByteLength: number;
}

/** Undefined if its length is fixed. */
export function maxLengthOf(buffer: ArrayBufferLike): number | undefined {
  const { resizable, growable, maxByteLength } = buffer as unknown as Resizable;
  return resizable || growable ? maxByteLength : undefined;
}

export function makeBuffer(
  length: number,
  maxByteLength: number | undefined,
  shared: boolean,
): ArrayBufferLike {
  return Reflect.construct(shared ? SharedArrayBuffer : ArrayBuffer, [length, { maxByteLength }]);
}

export function isDetached(buffer: ArrayBufferLike): boolean {
  if (buffer.byteLength > 0) return false;
  try {
    new Uint8Array(buffer);
    return false;
  } catch {
    return true;
  }
}
