// What each collective should do, worked out in one process with plain loops.

import * as ownSections from '../../../dist/lib/data/section.js';

export const TYPES = [
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
  ...(globalThis.Float16Array ? [globalThis.Float16Array] : []),
];

export const isBig = (Type) => Type.name.startsWith('Big');
export const elementOf = (Type, number) => (isBig(Type) ? BigInt(number) : number);
const like = (element, number) => (typeof element === 'bigint' ? BigInt(number) : Number(number));

export const OPS = {
  sum: (a, b) => a + b,
  prod: (a, b) => a * b,
  min: (a, b) => (typeof a === 'bigint' ? (a < b ? a : b) : Math.min(a, b)),
  max: (a, b) => (typeof a === 'bigint' ? (a < b ? b : a) : Math.max(a, b)),
  band: (a, b) => a & b,
  bor: (a, b) => a | b,
  bxor: (a, b) => a ^ b,
  land: (a, b) => like(a, Number(a) !== 0 && Number(b) !== 0),
  lor: (a, b) => like(a, Number(a) !== 0 || Number(b) !== 0),
  lxor: (a, b) => like(a, (Number(a) !== 0) !== (Number(b) !== 0)),
};

/** Composes maps x -> mx + c mod 11, each stored as 11m + c. It is associative, and does not commute. */
export function compose(a, b) {
  const [f, g] = [Number(a), Number(b)];
  const [m, n] = [Math.floor(f / 11), Math.floor(g / 11)];
  return like(a, 11 * ((m * n) % 11) + ((m * (g % 11) + (f % 11)) % 11));
}

export function opsFor(Type) {
  return Object.keys(OPS).filter((name) => !(Type.name.startsWith('Float') && name.startsWith('b')));
}

/** The result of `op` on two arrays, as a typed array would store it. */
export function combine(op, left, right) {
  const wraps = op === 'prod' && left.BYTES_PER_ELEMENT === 4 && !(left instanceof Float32Array);
  const apply = wraps ? Math.imul : (OPS[op] ?? compose);
  return left.map((element, index) => apply(element, right[index]));
}

export function randomOf(seed) {
  let state = seed | 1;
  return (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
}

const BLANK = 77;

/** Makes the arrays of one call. They start one element into their buffers, and floats stay exact. */
class Maker {
  constructor(spec, size) {
    Object.assign(this, spec, { size, random: randomOf(spec.seed), root: spec.root % size });
    this.Type = TYPES[spec.type % TYPES.length];
    this.op = spec.op < 0 ? 'compose' : opsFor(this.Type)[spec.op % opsFor(this.Type).length];
    this.operator = spec.op < 0 ? compose : this.op;
    this.length = Math.ceil(spec.bytes / this.Type.BYTES_PER_ELEMENT);
  }

  each(make) {
    return Array.from({ length: this.size }, (_, rank) => make(rank));
  }

  blank(length) {
    return new this.Type(length + 1).subarray(1).fill(elementOf(this.Type, BLANK));
  }

  filled(length) {
    const draw = () => {
      if (this.op === 'compose') return 11 + this.random(110);
      if (this.op === 'prod' || this.op.startsWith('l')) return this.random(7) - 2;
      return this.Type.name === 'Float16Array' ? this.random(40) - 15 : this.random(400) - 150;
    };
    // A period that is prime shows a misplaced block as well as fresh numbers would, and is quicker to make.
    const period = this.Type.from({ length: Math.min(length, 1009) }, () => elementOf(this.Type, draw()));
    const array = this.blank(length);
    for (let at = 0; at < length; at += period.length) array.set(period.subarray(0, length - at), at);
    return array;
  }

  counts() {
    const uneven = () => (this.random(3) === 0 ? 0 : this.random(2 * this.length + 1));
    return this.each(() => (this.layout === 'none' ? this.length : uneven()));
  }

  /** With 'offsets' the parts lie in reverse order, with gaps. */
  cut(counts) {
    const scattered = this.layout === 'offsets';
    const offsets = [];
    let extent = 0;
    for (const rank of scattered ? [...counts.keys()].reverse() : counts.keys()) {
      offsets[rank] = extent + (scattered ? 2 : 0);
      extent = offsets[rank] + counts[rank];
    }
    const layout = {
      none: undefined,
      counts: { counts: Int32Array.from(counts) },
      offsets: { counts, offsets },
    };
    const part = (whole, rank) => whole.subarray(offsets[rank], offsets[rank] + counts[rank]);
    return { extent, part, layout: layout[this.layout] };
  }

  prefixes(inputs) {
    const totals = [inputs[0].slice()];
    for (const input of inputs.slice(1)) totals.push(combine(this.op, totals.at(-1), input));
    return totals;
  }
}

function reduction(m, expectedAt, ...rest) {
  const inputs = m.each(() => m.filled(m.length));
  const prefixes = m.prefixes(inputs);
  return m.each((rank) => {
    const into = m.inPlace ? inputs[rank] : m.blank(m.length);
    return {
      args: [inputs[rank], into, m.operator, ...rest],
      into,
      expected: expectedAt(prefixes, rank) ?? into.slice(),
    };
  });
}

function gathering(m, hasWhole, argsOf) {
  const counts = m.counts();
  const { extent, part, layout } = m.cut(counts);
  const inputs = counts.map((count) => m.filled(count));
  const expected = m.blank(extent);
  inputs.forEach((input, rank) => part(expected, rank).set(input));
  return m.each((rank) => {
    if (!hasWhole(rank))
      return { args: [inputs[rank], undefined, m.root], into: inputs[rank], expected: part(expected, rank) };
    const into = m.blank(extent);
    if (m.inPlace) part(into, rank).set(inputs[rank]);
    return { args: [m.inPlace ? part(into, rank) : inputs[rank], into, ...argsOf(layout)], into, expected };
  });
}

const MODELS = {
  bcast(m) {
    const expected = m.filled(m.length);
    return m.each((rank) => {
      const into = rank === m.root ? expected.slice() : m.blank(m.length);
      return { args: [into, m.root], into, expected };
    });
  },
  allreduce: (m) => reduction(m, (prefixes) => prefixes.at(-1)),
  reduce: (m) => reduction(m, (prefixes, rank) => (rank === m.root ? prefixes.at(-1) : undefined), m.root),
  scan: (m) => reduction(m, (prefixes, rank) => prefixes[rank]),
  exscan: (m) => reduction(m, (prefixes, rank) => prefixes[rank - 1]),
  reduceScatter(m) {
    const counts = m.counts();
    const { extent, part, layout } = m.cut(counts);
    const inputs = m.each(() => m.filled(extent));
    const total = m.prefixes(inputs).at(-1);
    return inputs.map((data, rank) => {
      const into = m.inPlace ? data : m.blank(counts[rank]);
      return {
        args: [data, into, m.operator, layout],
        into: into.subarray(0, counts[rank]),
        expected: part(total, rank),
      };
    });
  },
  gather: (m) =>
    gathering(
      m,
      (rank) => rank === m.root,
      (layout) => [m.root, layout],
    ),
  allgather: (m) =>
    gathering(
      m,
      () => true,
      (layout) => [layout],
    ),
  scatter(m) {
    const counts = m.counts();
    const { extent, part, layout } = m.cut(counts);
    const data = m.filled(extent);
    return m.each((rank) => {
      const into = m.inPlace && rank === m.root ? part(data, rank) : m.blank(counts[rank]);
      const args = rank === m.root ? [data, into, m.root, layout] : [undefined, into, m.root];
      return { args, into, expected: part(data, rank).slice() };
    });
  },
  alltoall(m) {
    const counts = m.each(() => m.counts());
    const sends = counts.map((row) => m.cut(row));
    const recvs = m.each((rank) => m.cut(counts.map((row) => row[rank])));
    const inputs = m.each((rank) => m.filled(Math.max(sends[rank].extent, recvs[rank].extent)));
    return m.each((rank) => {
      const into = m.inPlace ? inputs[rank] : m.blank(recvs[rank].extent);
      const expected = into.slice();
      inputs.forEach((input, source) =>
        recvs[rank].part(expected, source).set(sends[source].part(input, rank)),
      );
      const layouts = sends[rank].layout && { send: sends[rank].layout, recv: recvs[rank].layout };
      return { args: [inputs[rank], into, layouts], into, expected };
    });
  },
};

export const CALLS = Object.keys(MODELS);
const MOVERS = ['bcast', 'gather', 'scatter', 'allgather', 'alltoall'];

/** A section of a wider array, with the elements of `array`. */
function sectionFor(array, kind, { indexed, strided, subarray }) {
  const { length } = array;
  const run = length % 3 === 0 ? 3 : 1;
  const placeOf = [
    (index) => 1 + 2 * index,
    (index) => (run + 1) * Math.floor(index / run) + (index % run) + 1,
    (index) => 2 * (length - index) - 1,
  ][kind];
  const wide = new array.constructor(2 * length + 1).fill(elementOf(array.constructor, BLANK));
  array.forEach((element, index) => (wide[placeOf(index)] = element));
  const section = [
    () => strided(wide, { offset: 1, blocks: length, blockLength: 1, stride: 2 }),
    () => subarray(wide, { shape: [length / run, run + 1], start: [0, 1], size: [length / run, run] }),
    () => indexed(wide, { offsets: Float64Array.from(array, (_, index) => placeOf(index)) }),
  ][kind]();
  return { section, wide };
}

/** The same call with some of its arrays as sections, whose gaps must stay as they are. */
function withSections({ args, into, expected }, random, makers) {
  const outcome = { into, expected };
  const replace = (argument) => {
    const kind = random(4);
    if (!ArrayBuffer.isView(argument) || kind === 3) return argument;
    const { section, wide } = sectionFor(argument, kind, makers);
    if (argument === into)
      Object.assign(outcome, { into: wide, expected: sectionFor(expected, kind, makers).wide });
    return section;
  };
  return { args: args.map(replace), ...outcome };
}

/** For each rank: the call's `args`, the array `into` that it writes, and what is `expected` there. */
export function planOf(spec, size, makers = ownSections) {
  const maker = new Maker(spec, size);
  const plans = MODELS[spec.call](maker);
  const sections = spec.sections && !spec.inPlace && MOVERS.includes(spec.call);
  return sections ? plans.map((plan) => withSections(plan, maker.random, makers)) : plans;
}

export function bytesOf(array) {
  return Buffer.from(array.buffer, array.byteOffset, array.byteLength);
}

export function checkOutcome(spec, rank, { into, expected }) {
  if (bytesOf(into).equals(bytesOf(expected))) return;
  const at = into.findIndex((element, index) => !Object.is(element, expected[index]));
  throw new Error(`rank ${rank}, ${JSON.stringify(spec)}: element ${at} is ${into[at]}, not ${expected[at]}`);
}
