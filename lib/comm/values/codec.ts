// A value becomes a list of byte arrays: its serialised head, then its large typed arrays, uncopied.
import { constants } from 'node:buffer';
import { Deserializer, Serializer } from 'node:v8';
import { HawserError, messageOf } from '../../base/errors.js';
import { Parts, snapshot } from '../../data/convertor.js';
import type { Collective } from '../coll/collective.js';
import { bytesOf } from '../coll/element.js';

export type Encoded = readonly Uint8Array[];

/** A shorter array is cheaper to copy into the head than to send beside it. */
const MIN_APART_BYTES = 8 * 1024;

/** V8's format starts with 0xff, so this first byte marks a bare number, which skips the serialiser. */
const NUMBER = 0;
const NUMBER_BYTES = 9;

const VIEWS = [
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

class ValueSerializer extends Serializer {
  readonly apart: Uint8Array[] = [];
  declare _setTreatArrayBufferViewsAsHostObjects: (flag: boolean) => void;

  /** V8 calls this once for each view, and keeps later references to it as references. */
  _writeHostObject(view: object): void {
    if (!ArrayBuffer.isView(view)) throw new Error(`a ${view.constructor.name} cannot leave its process`);
    const { buffer, byteOffset, byteLength } = view;
    this.writeUint32(
      VIEWS.indexOf(Buffer.isBuffer(view) ? 'Buffer' : (view as DataView)[Symbol.toStringTag]),
    );
    // On Node 20, wide elements can fill more bytes than one Uint8Array holds.
    const pieces = byteLength < MIN_APART_BYTES ? 0 : Math.ceil(byteLength / constants.MAX_LENGTH);
    this.writeUint32(pieces);
    if (pieces === 0) {
      this.writeUint32(byteLength);
      return this.writeRawBytes(bytesOf(view));
    }
    for (let start = 0; start < byteLength; start += constants.MAX_LENGTH) {
      this.apart.push(
        new Uint8Array(buffer, byteOffset + start, Math.min(constants.MAX_LENGTH, byteLength - start)),
      );
    }
  }
}

class ValueDeserializer extends Deserializer {
  private taken: number = 1;

  constructor(private readonly encoded: Encoded) {
    super(encoded[0]);
  }

  _readHostObject(): ArrayBufferView {
    const name = VIEWS[this.readUint32()];
    const buffer = this.readBuffer(this.readUint32());
    return name === 'Buffer' ? Buffer.from(buffer) : new globalThis[name as 'DataView'](buffer);
  }

  private readBuffer(pieces: number): ArrayBufferLike {
    if (pieces === 0) return new Uint8Array(this.readRawBytes(this.readUint32())).buffer;
    const arrays = this.encoded.slice(this.taken, (this.taken += pieces));
    return pieces === 1 ? arrays[0].buffer : snapshot(new Parts(arrays));
  }
}

export function encode(value: unknown): Uint8Array[] {
  if (typeof value === 'number') {
    const head = Buffer.alloc(NUMBER_BYTES, NUMBER);
    head.writeDoubleLE(value, 1);
    return [head];
  }
  const serializer = new ValueSerializer();
  serializer._setTreatArrayBufferViewsAsHostObjects(true);
  try {
    serializer.writeHeader();
    serializer.writeValue(value);
    return [serializer.releaseBuffer(), ...serializer.apart];
  } catch (cause) {
    throw new HawserError('HAWSER_INVALID_ARGUMENT', `the value cannot be serialised: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/** Each array after the head must fill its buffer, which the value takes over. The head may be padded. */
export function decode(encoded: Encoded): unknown {
  const [head] = encoded;
  if (head[0] === NUMBER) return Buffer.prototype.readDoubleLE.call(head, 1);
  const deserializer = new ValueDeserializer(encoded);
  try {
    deserializer.readHeader();
    return deserializer.readValue();
  } catch (cause) {
    const message = `a value cannot be read; do all ranks run one version of Node? (${messageOf(cause)})`;
    throw new HawserError('HAWSER_TYPE_MISMATCH', message, { cause });
  }
}

/** The value as another rank would receive it, sharing no memory with the original. */
export function decodeCopy(encoded: Encoded): unknown {
  return decode(encoded.map((bytes, index) => (index === 0 ? bytes : new Uint8Array(bytes))));
}

/** For a collective, which may send the value's arrays in a later round. */
export function encodeWatched(collective: Collective, value: unknown): Encoded {
  const encoded = encode(value);
  for (const bytes of encoded.slice(1)) collective.watch(bytes);
  return encoded;
}

export function byteLengthOf(encoded: Encoded): number {
  return encoded.reduce((total, bytes) => total + bytes.length, 0);
}
