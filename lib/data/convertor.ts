import { types } from 'node:util';
import type { Span } from '../../btl/btl.js';
import { addressOf } from '../base/alloc.js';
import { asSize, copyBytes, MAX_VIEW_BYTES, NO_BYTES, viewsOf } from '../base/bytes.js';
import { reaches } from '../base/reaches.js';
import { overlapsItself, runsOf } from './layout.js';
import { Runs, type Scatter } from './scatter.js';
import { Section } from './section.js';
import { SectionRuns } from './section-runs.js';
import {
  bufferOfArray,
  byteLengthOfArray,
  byteOffsetOfArray,
  nameOfArray,
  type TypedArray,
} from './typed-array.js';

/** What can be sent, or received into. */
export type Data = TypedArray | DataView | ArrayBuffer | SharedArrayBuffer | Section;

/** The most parts that an envelope can list. */
export const MAX_PARTS = 240;

/** A message's bytes, wherever they lie. Offsets count from its start. One class keeps the message path to one shape. */
export class Convertor {
  /** Separate arrays sent as one message. A receive with no buffer gets them apart again. */
  parts: readonly Uint8Array[] | undefined = undefined;
  private knownAddress: number | undefined = undefined;

  /**
   * @param bytes Starts with the message, unless that is scattered.
   * @param typeName The class of a typed array, or of a section's.
   * @param buffer The program's, in which the message lies from `start` to `end`.
   * @param resizable Shrinking the buffer and growing it again would zero the bytes, and leave no other trace.
   */
  constructor(
    readonly bytes: Uint8Array,
    readonly length: number,
    readonly elementBytes: number,
    readonly typeName: string | undefined,
    readonly scatter: Scatter | undefined,
    readonly buffer: ArrayBufferLike | undefined,
    readonly start: number,
    readonly end: number,
    readonly resizable: boolean,
    readonly shared: boolean,
  ) {}

  /** False if some of its runs overlap, so that what it received would depend on the order of writing. */
  get writable(): boolean {
    const layout = this.scatter?.layout;
    return layout === undefined || !overlapsItself(layout);
  }

  /** False once the memory has been transferred or shrunk. The calls below need it to be true. */
  intact(): boolean {
    return this.scatter === undefined ? reaches(this.bytes, this.length) : this.scatter.intact();
  }

  /** Of its lowest byte, or 0 if it is empty. For a section, this and the next are the whole section's. */
  address(): number {
    return (this.knownAddress ??=
      this.length === 0 ? 0 : (this.scatter?.address() ?? addressOf(this.bytes, 0, 1)));
  }

  /** The `layout` that csrc/pack takes, good while this is held. 0 for contiguous data. */
  layoutAddress(): number {
    return this.scatter === undefined ? 0 : this.scatter.layoutAddress();
  }

  /** A range of the message, on the same memory. */
  slice(offset: number, length: number): Convertor {
    if (length === this.length) return this;
    const { elementBytes, typeName, buffer, scatter, start } = this;
    if (buffer !== undefined && scatter?.layout === undefined)
      return convertorOfRange(buffer, start + offset, length, elementBytes, typeName);
    if (length === 0) return NO_DATA;
    const size = asSize(length);
    const bytes = scatter === undefined ? this.bytes.subarray(offset, offset + size) : NO_BYTES;
    return new Convertor(
      bytes,
      size,
      elementBytes,
      typeName,
      scatter?.slice(offset, size),
      buffer,
      start,
      this.end,
      this.resizable,
      this.shared,
    );
  }

  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void {
    if (this.scatter === undefined) copyBytes(this.bytes, offset, to, toOffset, length);
    else this.scatter.pack(offset, to, toOffset, length);
  }

  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    if (this.scatter === undefined) copyBytes(from, fromOffset, this.bytes, offset, length);
    else this.scatter.unpack(offset, from, fromOffset, length);
  }

  /** Whether its runs are this long on average, and so worth taking one at a time. */
  runsAverage(bytes: number): boolean {
    return this.scatter === undefined || this.scatter.meanRunBytes >= bytes;
  }

  /** The unbroken run of memory that starts at `offset`, cut at `maxLength`. */
  spanAt(offset: number, maxLength: number): Span {
    if (this.scatter !== undefined) return this.scatter.spanAt(offset, maxLength);
    return { bytes: this.bytes, offset, length: Math.min(maxLength, this.length - offset) };
  }
}

export const NO_DATA: Convertor = new Convertor(
  NO_BYTES,
  0,
  1,
  undefined,
  undefined,
  undefined,
  0,
  0,
  false,
  false,
);

export function convertorOfParts(parts: readonly Uint8Array[]): Convertor {
  const runs = parts.length === 1 ? undefined : new Runs(parts);
  const convertor = new Convertor(
    runs === undefined ? parts[0] : NO_BYTES,
    asSize((runs ?? parts[0]).length),
    1,
    undefined,
    runs,
    undefined,
    0,
    0,
    false,
    false,
  );
  convertor.parts = parts;
  return convertor;
}

/** Throws if the memory has been transferred, and may if it has been shrunk. */
export function convertorOf(data: Data): Convertor {
  if (data instanceof Section) {
    const extent = extentOf(data, bufferOfArray(data.array), byteOffsetOfArray(data.array));
    return data.layout === undefined ? extent : convertorOfRuns(data, extent, 0);
  }
  if (!ArrayBuffer.isView(data)) return convertorOfRange(data, 0, data.byteLength, 1, undefined);
  const typeName = nameOfArray(data);
  if (typeName === undefined)
    return convertorOfRange(data.buffer, data.byteOffset, data.byteLength, 1, undefined);
  const array = data as TypedArray;
  return convertorOfRange(
    bufferOfArray(array),
    byteOffsetOfArray(array),
    byteLengthOfArray(array),
    array.BYTES_PER_ELEMENT,
    typeName,
  );
}

/** As `convertorOf`, but quicker, given the intact convertor of the section's array. */
export function convertorWithin(section: Section, whole: Convertor): Convertor {
  if (section.layout === undefined) return extentOf(section, whole.buffer!, whole.start);
  return convertorOfRuns(section, whole, asSize(section.start * section.elementBytes));
}

function extentOf(
  { array, start, end, elementBytes }: Section,
  buffer: ArrayBufferLike,
  arrayStart: number,
): Convertor {
  return convertorOfRange(
    buffer,
    arrayStart + start * elementBytes,
    (end - start) * elementBytes,
    elementBytes,
    nameOfArray(array),
  );
}

function convertorOfRuns(section: Section, extent: Convertor, base: number): Convertor {
  const { byteLength, elementBytes } = section;
  const layout = section.layout!;
  const start = extent.start + base;
  return new Convertor(
    NO_BYTES,
    byteLength,
    elementBytes,
    extent.typeName,
    new SectionRuns(layout, asSize(Math.floor(byteLength / runsOf(layout))), extent, base, 0, byteLength),
    extent.buffer,
    asSize(start),
    asSize(start + (section.end - section.start) * elementBytes),
    extent.resizable,
    extent.shared,
  );
}

function convertorOfRange(
  buffer: ArrayBufferLike,
  start: number,
  length: number,
  elementBytes: number,
  typeName: string | undefined,
): Convertor {
  const runs = length > MAX_VIEW_BYTES ? new Runs(viewsOf(buffer, start, length)) : undefined;
  const bytes = runs === undefined ? new Uint8Array(buffer, start, length) : NO_BYTES;
  return new Convertor(
    bytes,
    asSize(length),
    elementBytes,
    typeName,
    runs,
    buffer,
    asSize(start),
    asSize(start + length),
    (buffer as { resizable?: boolean }).resizable === true,
    buffer[Symbol.toStringTag] === 'SharedArrayBuffer',
  );
}

export function isData(value: unknown): value is Data {
  return ArrayBuffer.isView(value) || value instanceof Section || types.isAnyArrayBuffer(value);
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

/** For a piece of a section that is read as soon as it is packed. It stays in the nearest cache. */
export const BOUNCE: Uint8Array = new Uint8Array(2 ** 14);

/** Copies a range of one message to another, which it does not overlap. */
export function copyBetween(
  from: Convertor,
  fromOffset: number,
  to: Convertor,
  toOffset: number,
  length: number,
): void {
  if (to.scatter === undefined) return from.pack(fromOffset, to.bytes, toOffset, length);
  if (from.scatter === undefined) return to.unpack(toOffset, from.bytes, fromOffset, length);
  for (let done = 0; done < length; done += BOUNCE.length) {
    const size = Math.min(BOUNCE.length, length - done);
    from.pack(fromOffset + done, BOUNCE, 0, size);
    to.unpack(toOffset + done, BOUNCE, 0, size);
  }
}
