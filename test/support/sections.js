// A model of sections. A cut names a call and its argument, the elements that it needs, and `places`: those that it takes, in order.
import fc from 'fast-check';

export const ARRAY_TYPES = [
  ...[Uint8Array, Int16Array, Float32Array, Float64Array, BigInt64Array],
  ...(globalThis.Float16Array ? [globalThis.Float16Array] : []),
];

export const range = (start, length) => Array.from({ length }, (_, index) => start + index);

export function stridedCut({ offset, blocks, blockLength, gap }) {
  const stride = blockLength + gap;
  return {
    call: 'strided',
    argument: { offset, blocks, blockLength, stride },
    elements: offset + blocks * stride,
    places: range(0, blocks).flatMap((block) => range(offset + block * stride, blockLength)),
  };
}

/** Each axis is the cells before the box, in it, and after it. */
export function boxCut(axes) {
  const shape = axes.map(([before, size, after]) => before + size + after);
  return {
    call: 'subarray',
    argument: { shape, start: axes.map(([before]) => before), size: axes.map(([, size]) => size) },
    elements: shape.reduce((product, extent) => product * extent),
    places: axes.reduce(
      (outer, [before, size], axis) => outer.flatMap((at) => range(at * shape[axis] + before, size)),
      [0],
    ),
  };
}

/** Each run is an offset and a length. */
export function listCut(runs) {
  const lengths = runs.map(([, length]) => length);
  return {
    call: 'indexed',
    argument: {
      offsets: Uint32Array.from(runs, ([offset]) => offset),
      lengths: lengths.every((length) => length === 1) ? undefined : lengths,
    },
    elements: runs.reduce((most, [offset, length]) => Math.max(most, offset + length), 0),
    places: runs.flatMap(([offset, length]) => range(offset, length)),
  };
}

const margin = fc.constantFrom(0, 0, 1, 2);
const side = fc.oneof({ weight: 20, arbitrary: fc.integer({ min: 1, max: 6 }) }, fc.constantFrom(0, 23));
const lengthRules = fc.constantFrom(fc.constant(1), fc.constant(3), fc.nat(20));

const listsApart = lengthRules
  .chain((length) => fc.array(fc.tuple(margin, length), { maxLength: 30, size: 'max' }))
  .chain((steps) => {
    let end = 0;
    const runs = steps.map(([gap, length]) => [(end += gap + length) - length, length]);
    return fc.oneof(fc.constant(runs), fc.shuffledSubarray(runs, { minLength: runs.length }));
  });

/** Those that can be received into. */
export const writableCuts = fc.oneof(
  fc.record({ offset: fc.nat(5), blocks: fc.nat(9), blockLength: fc.nat(20), gap: margin }).map(stridedCut),
  fc.array(fc.tuple(margin, side, margin), { minLength: 1, maxLength: 4 }).map(boxCut),
  listsApart.map(listCut),
);

export const cuts = fc.oneof(
  { weight: 3, arbitrary: writableCuts },
  lengthRules.chain((length) => fc.array(fc.tuple(fc.nat(60), length))).map(listCut),
);

/** Where each byte of a cut lies in its array's buffer. */
export function bytePlaces({ places }, { byteOffset, BYTES_PER_ELEMENT: width }) {
  const bytes = new Uint32Array(places.length * width);
  for (let at = 0; at < bytes.length; at++)
    bytes[at] = byteOffset + places[Math.floor(at / width)] * width + (at % width);
  return bytes;
}

/** Each gives a buffer of at least that many bytes. */
export const MEMORIES = {
  plain: (bytes) => new ArrayBuffer(bytes),
  resizable: (bytes) => new ArrayBuffer(bytes, { maxByteLength: 2 * bytes }),
  shared: (bytes) => new SharedArrayBuffer(bytes),
  wasm: (bytes) => new WebAssembly.Memory({ initial: Math.ceil(bytes / 2 ** 16) }).buffer,
};

/** An array for a cut, in the middle of its buffer. With `filled`, no byte of that is zero. */
export function arrayFor({ elements }, Type, memory, filled) {
  const buffer = MEMORIES[memory](16 + elements * Type.BYTES_PER_ELEMENT);
  const bytes = new Uint8Array(buffer);
  if (filled) for (let at = 0; at < bytes.length; at++) bytes[at] = 1 + (at % 251);
  return new Type(buffer, 8, elements);
}

/** What the buffer of `target` holds once it has taken `source`'s bytes at `from`, at its own `to`. */
export function afterCopy(source, from, target, to) {
  const bytes = new Uint8Array(source.buffer);
  const expected = new Uint8Array(target.buffer.byteLength);
  for (let at = 0; at < from.length; at++) expected[to[at]] = bytes[from[at]];
  return expected;
}
