// The buffers of a turn. A message's last byte is a stamp, which changes at every step. The rest is a pattern that
// tells its sender and slot. Both go through byte views, so that the harness costs the same for every element type.
import { rank } from './api.js';

export const [arenaBytes, maxBytes] = process.argv.slice(4).map(Number);
export const TYPES = {
  d: Float64Array,
  f: Float32Array,
  q: BigInt64Array,
  i: Int32Array,
  h: Int16Array,
  B: Uint8Array,
};
const PERIOD = 251;
export const UNWRITTEN = 255;
const CACHE_LINE = 64;

const arena = new ArrayBuffer(arenaBytes);
const cycle = Buffer.alloc(
  maxBytes + PERIOD,
  Uint8Array.from({ length: PERIOD }, (_, index) => index),
);

export function expect(isRight) {
  if (!isRight) throw new Error(`rank ${rank} received wrong data`);
}

export function patternOf(sender, index, bytes) {
  return new Uint8Array(cycle.buffer, (31 * sender + 7 * index) % PERIOD, bytes);
}

/** Reads a byte of every cache line, short of the stamp. */
export function read(bytes) {
  let sum = 0;
  for (let index = 0, end = bytes.length - 1; index < end; index += CACHE_LINE)
    sum = (sum + bytes[index]) | 0;
  return sum;
}

export const bytesOf = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);

/** Both are Buffers. */
export function expectRepeats(bytes, period) {
  const head = Math.min(bytes.length, period.length);
  expect(bytes.subarray(0, head).equals(period.subarray(0, head)));
  expect(bytes.subarray(head).equals(bytes.subarray(0, bytes.length - head)));
}

/** Gives a function that makes the turn's next buffer, as an array of its own or as a view. */
export function allocator({ offset }) {
  let at = offset;
  return (letter, bytes) => {
    const Type = TYPES[letter];
    const length = bytes / Type.BYTES_PER_ELEMENT;
    if (offset < 0) return new Type(length);
    const view = new Type(arena, at, length);
    at += 8 * Math.ceil(bytes / 8);
    return view;
  };
}

/** @param route For a slot's index: its `dest` and `source`, and the `origin` of its bytes if that is another rank. */
export function makeSlots(turn, route) {
  const allocate = allocator(turn);
  return Array.from({ length: turn.slots }, (_, tag) => {
    const { dest, source, origin = source } = route(tag);
    const letter = turn.content[tag % turn.content.length];
    const [data, into] = [allocate(letter, turn.bytes), allocate(letter, turn.bytes)];
    const [sent, received] = [data, into].map(
      (array) => new Uint8Array(array.buffer, array.byteOffset, turn.bytes),
    );
    sent.set(patternOf(rank, tag, turn.bytes));
    received.fill(UNWRITTEN);
    const expected = patternOf(origin, tag, turn.bytes);
    return {
      data,
      into,
      sent,
      received,
      expected,
      sum: read(expected),
      last: turn.bytes - 1,
      dest,
      source,
      tag,
    };
  });
}

export function checkSlots({ slots }) {
  for (const { received, expected, last } of slots)
    expect(Buffer.compare(received.subarray(0, last), expected.subarray(0, last)) === 0);
}

export function stampAll(slots, step) {
  for (const slot of slots) slot.sent[slot.last] = step & 127;
}

export function expectStamps(slots, step) {
  for (const slot of slots) expect(slot.received[slot.last] === (step & 127));
}
