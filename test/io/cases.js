// Seeded arrays, and the boxes in which ranks write and read them.
import { Random } from '../../dist/btl/faults/random.js';
import { pattern } from '../support/pattern.js';

/** By NumPy's kind and size. */
export const CLASSES = {
  ...{ i1: 'Int8Array', u1: 'Uint8Array', i2: 'Int16Array', u2: 'Uint16Array' },
  ...{ i4: 'Int32Array', u4: 'Uint32Array', i8: 'BigInt64Array', u8: 'BigUint64Array' },
  ...{ f2: 'Float16Array', f4: 'Float32Array', f8: 'Float64Array' },
  ...{ b1: 'Uint8Array', c8: 'Float32Array', c16: 'Float64Array' },
};
const HOLDERS = ['plain', 'plain', 'halo', 'strided', 'shared', 'resizable'];

export const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
export const isComplex = (code) => code[0] === 'c';
const bytesOf = (code) => Number(code.slice(1));

/** Some are large enough for several tiles, and for runs that need no trading. */
function shapeOf(random, code, large) {
  const shape = Array.from({ length: random.below(5) }, () =>
    random.chance(0.04) ? 0 : 1 + random.below(9),
  );
  if (!large) return shape;
  const scale = ((3 + 9 * random.fraction()) * 2 ** 20) / bytesOf(code);
  const weights = Array.from({ length: 1 + random.below(4) }, () => 0.1 + random.fraction() ** 2);
  const total = weights.reduce((a, b) => a + b);
  return weights.map((weight) => Math.ceil(scale ** (weight / total)));
}

/** Cuts a box again and again, anywhere, so that boxes are uneven, need not line up, and may be empty. */
function tile(random, box, count) {
  if (count === 1) return [box];
  if (box.size.length === 0) return [box];
  const axis = random.chance(0.3) ? 0 : random.below(box.size.length);
  const [cut, first] = [random.below(box.size[axis] + 1), 1 + random.below(count - 1)];
  const rest = {
    start: box.start.with(axis, box.start[axis] + cut),
    size: box.size.with(axis, box.size[axis] - cut),
  };
  return [
    ...tile(random, { ...box, size: box.size.with(axis, cut) }, first),
    ...tile(random, rest, count - first),
  ];
}

function tiling(random, shape, ranks) {
  const boxes = tile(random, { start: shape.map(() => 0), size: shape }, ranks);
  return boxes.map(() => 0).map(() => boxes.splice(random.below(boxes.length), 1)[0]);
}

function anyBox(random, shape) {
  const size = shape.map((extent) => (random.chance(0.4) ? extent : random.below(extent + 1)));
  return { start: shape.map((extent, axis) => random.below(extent - size[axis] + 1)), size };
}

/** @param direction 'write' or 'read', for the ranks. */
export function casesOf(direction, seed, count, hasHalves) {
  const random = new Random(direction, seed);
  const codes = Object.keys(CLASSES)
    .slice(0, direction === 'write' ? -3 : undefined)
    .filter((code) => hasHalves || code !== 'f2');
  return Array.from({ length: count }, (_, id) => {
    const code = codes[id % codes.length];
    const saved = shapeOf(random, code, random.chance(0.15));
    const shape = isComplex(code) ? [...saved, 2] : saved;
    // A box of no dimensions cannot be empty, so one rank writes such an array.
    const ranks = shape.length === 0 && direction === 'write' ? 1 : 1 + random.below(8);
    const tiled = direction === 'write' || (shape.length > 0 && random.chance(0.5));
    const boxes = tiled
      ? tiling(random, shape, ranks)
      : Array.from({ length: ranks }, () => anyBox(random, shape));
    return {
      ...{ id, code, saved, shape, file: `${direction}-${id}.npy` },
      ...{ version: 1 + random.below(3), endian: random.pick(['<', '>']), order: random.pick(['C', 'F']) },
      ranks: boxes.map((box) => ({
        box,
        holder: random.pick(HOLDERS),
        form: random.pick(['Sync', 'await', 'waitSync']),
      })),
    };
  });
}

/** The whole array, row-major and little-endian. */
export function contentsOf({ id, code, saved }) {
  const bytes = pattern(product(saved) * bytesOf(code), id);
  return code === 'b1' ? bytes.map((byte) => byte & 1) : bytes;
}

/** Copies out a box's rows, one by one. */
export function cutOut(bytes, { shape, start, size }, elementBytes) {
  const rows = [];
  const visit = (axis, index) => {
    const first = index * (shape[axis] ?? 1) + (start[axis] ?? 0);
    if (axis >= shape.length - 1)
      rows.push(bytes.subarray(first * elementBytes, (first + (size[axis] ?? 1)) * elementBytes));
    else for (let step = 0; step < size[axis]; step++) visit(axis + 1, first + step);
  };
  visit(0, 0);
  return Buffer.concat(rows);
}
