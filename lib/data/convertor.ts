import { types } from 'node:util';
import type { Span } from '../../btl/btl.js';
import { asSize, copyBytes, MAX_VIEW_BYTES, NO_BYTES, viewsOf } from '../base/bytes.js';
import { reaches } from '../base/reaches.js';
import { Runs, type Scatter, Vector } from './scatter.js';
import { Strided } from './strided.js';
import {
  bufferOfArray,
  byteLengthOfArray,
  byteOffsetOfArray,
  nameOfArray,
  type TypedArray,
} from './typed-array.js';

/** What can be sent, or received into. */
export type Data = TypedArray | DataView | ArrayBuffer | SharedArrayBuffer | Strided;

/** The most parts that an envelope can list. */
export const MAX_PARTS = 240;

/** A message's bytes, wherever they lie. Offsets count from its start. One class keeps the message path to one shape. */
export class Convertor {
  /** Shrinking the buffer and growing it again would zero the bytes, and leave no other trace. */
  readonly resizable: boolean;
  readonly shared: boolean;
  /** Separate arrays sent as one message. A receive with no buffer gets them apart again. */
  parts: readonly Uint8Array[] | undefined = undefined;

  /**
   * @param bytes Starts with the message, unless that is scattered.
   * @param buffer The program's, in which the message lies from `start` to `end`.
   */
  constructor(
    readonly bytes: Uint8Array,
    readonly length: number,
    readonly elementBytes: number,
    readonly scatter: Scatter | undefined,
    readonly buffer: ArrayBufferLike | undefined,
    readonly start: number,
    readonly end: number,
  ) {
    this.resizable = (buffer as { resizable?: boolean } | undefined)?.resizable === true;
    this.shared = buffer !== undefined && buffer[Symbol.toStringTag] === 'SharedArrayBuffer';
  }

  /** False once the memory has been transferred or shrunk. The calls below need it to be true. */
  intact(): boolean {
    return this.scatter === undefined ? reaches(this.bytes, this.length) : this.scatter.intact();
  }

  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void {
    if (this.scatter === undefined) copyBytes(this.bytes, offset, to, toOffset, length);
    else this.scatter.pack(offset, to, toOffset, length);
  }

  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    if (this.scatter === undefined) copyBytes(from, fromOffset, this.bytes, offset, length);
    else this.scatter.unpack(offset, from, fromOffset, length);
  }

  /** The unbroken run of memory that starts at `offset`, cut at `maxLength`. */
  spanAt(offset: number, maxLength: number): Span {
    if (this.scatter !== undefined) return this.scatter.spanAt(offset, maxLength);
    return { bytes: this.bytes, offset, length: Math.min(maxLength, this.length - offset) };
  }
}

export const NO_DATA: Convertor = new Convertor(NO_BYTES, 0, 1, undefined, undefined, 0, 0);

export function convertorOfParts(parts: readonly Uint8Array[]): Convertor {
  const runs = parts.length === 1 ? undefined : new Runs(parts);
  const convertor = new Convertor(
    runs === undefined ? parts[0] : NO_BYTES,
    asSize((runs ?? parts[0]).length),
    1,
    runs,
    undefined,
    0,
    0,
  );
  convertor.parts = parts;
  return convertor;
}

/** Throws if the memory has been transferred, and may if it has been shrunk. */
export function convertorOf(data: Data): Convertor {
  if (data instanceof Strided) {
    const { array, shape, end, byteLength } = data;
    const size = array.BYTES_PER_ELEMENT;
    return new Convertor(
      NO_BYTES,
      asSize(byteLength),
      size,
      new Vector(data),
      array.buffer,
      asSize(array.byteOffset + shape.offset * size),
      asSize(array.byteOffset + end * size),
    );
  }
  if (!ArrayBuffer.isView(data)) return convertorOfRange(data, 0, data.byteLength, 1);
  if (nameOfArray(data) === undefined)
    return convertorOfRange(data.buffer, data.byteOffset, data.byteLength, 1);
  const array = data as TypedArray;
  return convertorOfRange(
    bufferOfArray(array),
    byteOffsetOfArray(array),
    byteLengthOfArray(array),
    array.BYTES_PER_ELEMENT,
  );
}

function convertorOfRange(
  buffer: ArrayBufferLike,
  start: number,
  length: number,
  elementBytes: number,
): Convertor {
  const runs = length > MAX_VIEW_BYTES ? new Runs(viewsOf(buffer, start, length)) : undefined;
  const bytes = runs === undefined ? new Uint8Array(buffer, start, length) : NO_BYTES;
  return new Convertor(
    bytes,
    asSize(length),
    elementBytes,
    runs,
    buffer,
    asSize(start),
    asSize(start + length),
  );
}

export function isData(value: unknown): value is Data {
  return ArrayBuffer.isView(value) || value instanceof Strided || types.isAnyArrayBuffer(value);
}

/** The bytes as they are now, in a new buffer. */
export function snapshot(source: Convertor): ArrayBuffer {
  const buffer = new ArrayBuffer(source.length);
  for (const view of viewsOf(buffer, 0, source.length)) source.pack(view.byteOffset, view, 0, view.length);
  return buffer;
}

/** The same message, in memory of its own. */
export function duplicate(source: Convertor): Convertor {
  if (source.parts !== undefined) return convertorOfParts(source.parts.map((part) => new Uint8Array(part)));
  return convertorOf(snapshot(source));
}
