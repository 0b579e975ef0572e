// Bytes that say which message they belong to, and where in it.
import { Random } from '../../btl/faults/random.js';
import type { Data } from '../data/convertor.js';
import type { Section } from '../data/section.js';

export type Bytes = Exclude<Data, Section>;

// A prime, so that a fragment put at the wrong offset never holds the right bytes.
const PERIOD = 65521;
const random = new Random('pattern');
const cycle = Uint8Array.from({ length: PERIOD }, () => random.below(256));
const twice = Buffer.concat([cycle, cycle]);

function chunkOf(id: number, length: number): Buffer {
  const start = (id * 7919) % PERIOD;
  return twice.subarray(start, start + Math.min(PERIOD, length));
}

export function bytesOf(data: Bytes): Uint8Array {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

/** Fills `data` with the bytes of message `id`, and returns it. */
export function fillPattern<T extends Bytes>(data: T, id: number): T {
  const bytes = bytesOf(data);
  for (let at = 0; at < bytes.length; at += PERIOD) bytes.set(chunkOf(id, bytes.length - at), at);
  return data;
}

export function pattern(length: number, id: number): Uint8Array {
  return fillPattern(new Uint8Array(length), id);
}

/** Throws unless `data` holds the bytes of message `id`. */
export function checkPattern(data: Bytes, id: number, label: string = `message ${id}`): void {
  const bytes = bytesOf(data);
  for (let at = 0; at < bytes.length; at += PERIOD) {
    const expected = chunkOf(id, bytes.length - at);
    if (expected.equals(bytes.subarray(at, at + PERIOD))) continue;
    const wrong = at + expected.findIndex((byte, index) => byte !== bytes[at + index]);
    throw new Error(`${label}: byte ${wrong} of ${bytes.length} is wrong`);
  }
}
