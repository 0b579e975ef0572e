// The rows of the wide benchmark. A row has:
//   setting     the job that runs it, of those in contenders.js
//   pattern     its loop, by the name that it has in hawser/, peer.c and peer.py
//   form        blocking or awaited; the peers have one form
//   kind        what groups.js sorts it by
//   content     element types as letters of Python's struct module, which the slots take in turn; or a kind of value
//   op, root    of a collective; for a section, the root is an axis
//   bytes       of one message, or of one rank's part in a collective
//   slots       buffers or values that a step goes through
//   width       messages in a burst
//   offset      where the views start in a large array, or OWN_ARRAYS
//   shape       of the array that a section is cut from; for indexed, its elements and its longest run; for a window, the first byte reached
//   note        what else the report says of its data
//   turnShare   the length of its turns, as a share of the usual
//   operations  what a step's time is divided by
//   firstSteps  if set, it times this many steps of a new job
//   drawn       whether the seed shapes it
//   quick       whether --quick runs it
import { createHash } from 'node:crypto';
import { ranksOf } from './contenders.js';

const KIB = 2 ** 10;
export const MIB = 2 ** 20;
export const MAX_BYTES = 8 * MIB;
/** Holds four halos each way, past the furthest offset. */
export const ARENA_BYTES = 8 * MAX_BYTES + 2 * MIB;

const SECTION_ARRAY_BYTES = 8 * MAX_BYTES;

const OWN_ARRAYS = -1;
const FORMS = ['blocking', 'awaited'];
const SHORT_TURN = 0.4;
const WINDOW = 64;
const HALOS = 4;
const ELEMENT_TYPES = ['d', 'd', 'f', 'i', 'B', 'q', 'h', 'dfi', 'Bdqh'];
const ELEMENT_BYTES = { d: 8, q: 8, f: 4, i: 4, h: 2, B: 1 };
/** Each row draws a size from one band, so that every seed covers the whole range. */
const BANDS = [
  [8, 8],
  [16, 56],
  [64, KIB],
  [KIB, 16 * KIB],
  [16 * KIB, 256 * KIB],
  [256 * KIB, 2 * MIB],
  [2 * MIB, MAX_BYTES],
];

/** Draws that depend on the seed and the key alone, so that a new row changes no other. */
function drawer(...key) {
  let drawn = 0;
  const fraction = () => createHash('sha256').update(`${key} ${drawn++}`).digest().readUInt32LE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return {
    below,
    oneOf: (choices) => choices[below(choices.length)],
    bytesIn: ([least, most]) => 8 * Math.floor((least * (most / least) ** fraction()) / 8),
  };
}

function row(fields) {
  const defaults = {
    form: 'blocking',
    content: 'd',
    op: 'sum',
    root: 0,
    slots: 1,
    width: 0,
    offset: OWN_ARRAYS,
    shape: [0, 0, 0],
    turnShare: 1,
    operations: 1,
  };
  const {
    setting,
    pattern,
    name = pattern,
    form,
    bytes,
    ...rest
  } = { ...defaults, drawn: false, quick: true, ...fields };
  return { id: `${setting}/${name}/${form}/${bytes}B`, setting, pattern, form, bytes, ...rest };
}

/** Up to nine buffers in turn, while they are small. */
function someSlots(bytes, draw) {
  return 1 + draw.below(Math.min(9, MIB / bytes));
}

function roundTrips(bytes, draw) {
  const slots = someSlots(bytes, draw);
  return { slots, operations: 2 * slots };
}

/** For each pattern of messages, the fields that follow from its size. */
const MESSAGES = {
  pingpong: roundTrips,
  wildcard: roundTrips,
  sendrecv(bytes, draw) {
    const slots = someSlots(bytes, draw);
    return { slots, operations: slots };
  },
  halo: () => ({ slots: HALOS }),
  persistent: () => ({ slots: HALOS }),
  burst(bytes) {
    const width = Math.min(WINDOW, Math.floor((2 * MAX_BYTES) / bytes));
    return { slots: width, width, operations: width };
  },
};

/** Other ways to learn that a message has come. */
const COMPLETIONS = { probe: roundTrips, test: MESSAGES.halo, waitAny: MESSAGES.halo };

/** One row for each band and form. Every third is quick, and `phase` says which. */
function family(seed, fields, bands, shape, phase, forms = FORMS) {
  return bands.flatMap((band, bandIndex) =>
    forms.map((form, formIndex) => {
      const draw = drawer(seed, fields.setting, fields.name ?? fields.pattern, form, band);
      const bytes = draw.bytesIn(band);
      const quick = (phase + bandIndex + formIndex) % 3 === 0;
      return row({ ...fields, form, bytes, drawn: true, quick, ...shape(bytes, draw) });
    }),
  );
}

/** One row for each band, in forms that alternate. Two neighbours are quick. There are many such rows, so turns are short. */
function sparseFamily(seed, fields, bands, shape, phase) {
  const firstForm = drawer(seed, fields.setting, fields.name ?? fields.pattern).below(2);
  return bands.flatMap((band, index) => {
    const quick = [0, 1].includes(index - (phase % (bands.length - 1)));
    const forms = [FORMS[(firstForm + index) % 2]];
    return family(seed, { turnShare: SHORT_TURN, ...fields }, [band], shape, 0, forms).map((row) => ({
      ...row,
      quick,
    }));
  });
}

/** Long arrays made afresh for each turn would have the collector run inside it. */
function someOffset(bytes, draw) {
  return bytes <= 16 * KIB && draw.below(3) === 0 ? OWN_ARRAYS : 8 * draw.below(MIB / 8);
}

function messageRows(seed, setting, patterns, bands) {
  return patterns.flatMap((pattern, index) => {
    const shape = (bytes, draw) => ({
      content: draw.oneOf(ELEMENT_TYPES),
      offset: someOffset(bytes, draw),
      ...(MESSAGES[pattern] ?? COMPLETIONS[pattern])(bytes, draw),
    });
    const forms = pattern === 'test' ? ['blocking'] : FORMS;
    return family(seed, { setting, pattern, kind: 'message' }, bands, shape, index, forms);
  });
}

/** A number and a small object have no size to draw, so theirs is nominal. */
const VALUES = {
  number: [[8, 8]],
  object: [[64, 64]],
  string: [BANDS[1], BANDS[3], BANDS[4]],
  records: [[256, 2 * KIB], [2 * KIB, 16 * KIB], BANDS[4]],
  arrays: BANDS.slice(2),
};

function valueRows(seed, setting) {
  return Object.entries(VALUES).flatMap(([content, bands], index) => {
    const fields = { setting, pattern: 'value', name: `value-${content}`, kind: 'value', content };
    return family(seed, fields, bands, roundTrips, 2 * index);
  });
}

function poolRows(seed, setting) {
  const tasks = [
    ['map', 'number', VALUES.number],
    ['map', 'object', VALUES.object],
    ['map', 'arrays', [BANDS[3], BANDS[5]]],
    ['submit', 'object', VALUES.object],
  ];
  return tasks.flatMap(([pattern, content, bands], index) => {
    const fields = { setting, pattern, name: `pool-${pattern}-${content}`, kind: 'value', content };
    return family(seed, fields, bands, () => ({}), index, ['awaited']);
  });
}

/** The largest buffer of a call that is `cut` has a part for each rank. Such a call has a v form too, with uneven parts. */
const COLLECTIVES = {
  bcast: { rooted: true },
  reduce: { rooted: true, reduces: true },
  allreduce: { reduces: true },
  reduceScatter: { reduces: true, cut: true },
  scan: { reduces: true },
  exscan: { reduces: true },
  gather: { rooted: true, cut: true },
  scatter: { rooted: true, cut: true },
  allgather: { cut: true },
  alltoall: { cut: true },
};

function collectiveShape({ rooted, reduces, cut }, ranks) {
  return (bytes, draw) => {
    const whole = cut ? ranks * bytes : bytes;
    const content = draw.oneOf(ELEMENT_TYPES);
    const op = reduces
      ? draw.oneOf(['sum', 'sum', 'sum', 'min', 'max', /[df]/.test(content) ? 'sum' : 'bxor'])
      : 'sum';
    const root = rooted ? draw.below(ranks) : 0;
    const slots = 1 + draw.below(whole > 256 * KIB ? 2 : 4);
    const note = [reduces && op, rooted && `root ${root}`].filter(Boolean).join(', ');
    return { content, op, root, slots, operations: slots, offset: someOffset(whole, draw), note };
  };
}

function collectiveRows(seed, setting, turnShare = SHORT_TURN) {
  const ranks = ranksOf(setting);
  const fields = { setting, kind: 'collective', turnShare };
  const calls = Object.entries(COLLECTIVES).flatMap(([pattern, call], index) => {
    const limit = MAX_BYTES / (call.cut ? ranks : 1);
    const bands = BANDS.filter(([least]) => least < limit).map(([least, most]) => [
      least,
      Math.min(most, limit),
    ]);
    const shape = collectiveShape(call, ranks);
    const uneven = { ...fields, pattern: `${pattern}v` };
    return [
      ...sparseFamily(seed, { ...fields, pattern }, bands, shape, index),
      ...(call.cut ? sparseFamily(seed, uneven, [BANDS[2], BANDS[4]], shape, index) : []),
    ];
  });
  return [...FORMS.map((form) => row({ ...fields, pattern: 'barrier', form, bytes: 0 })), ...calls];
}

function allreduceRows(seed) {
  const fields = { setting: 'sm', pattern: 'allreduce', name: 'allreduce-3K', kind: 'allreduce' };
  const bands = [0, 1, 2, 3].map((quarter) => [2 * KIB + 512 * quarter, 2 * KIB + 512 * (quarter + 1)]);
  return family(seed, fields, bands, collectiveShape(COLLECTIVES.allreduce, 2), 0);
}

function valueCollectiveRows(seed) {
  const shape = (bytes, draw) => {
    const slots = 2 + draw.below(3);
    return { slots, operations: slots, root: draw.below(2) };
  };
  return ['bcast', 'gather', 'allgather', 'alltoall', 'allreduce'].flatMap((call) =>
    ['number', 'object'].flatMap((content, index) => {
      const fields = {
        setting: 'sm',
        pattern: `${call}Value`,
        name: `value-${call}-${content}`,
        kind: 'value-collective',
        content,
        turnShare: SHORT_TURN,
      };
      return family(seed, fields, VALUES[content], shape, 2 * index);
    }),
  );
}

/** A 3-D array with ghost cells, as near a cube as memory allows, whose face across `axis` has about `count` cells. */
function gridShape(axis, count, width) {
  const multiple = 8 / width;
  const columns = multiple * Math.floor(Math.max(1, Math.sqrt(count) / multiple));
  const face = [Math.floor(count / columns), columns];
  const [a, b] = face.map((inner) => inner + 2);
  const depth = Math.max(4, Math.min(a, Math.floor(SECTION_ARRAY_BYTES / (a * b * width))));
  return { shape: [a, b].toSpliced(axis, 0, depth), root: axis, count: face[0] * face[1] };
}

const face = (axis) => ({
  pattern: 'face',
  name: `face-${'xyz'[axis]}`,
  cut: (count, width) => gridShape(axis, count, width),
});

/** `cut` gives a row's shape, from the count and the width of its elements. */
const SECTIONS = [
  {
    pattern: 'column',
    cut: (count, width, draw) => ({
      shape: [count, Math.min(4 + draw.below(1021), Math.floor(SECTION_ARRAY_BYTES / (count * width))), 1],
    }),
  },
  ...[0, 1, 2].map(face),
  { pattern: 'indexed', cut: (count, width, draw) => ({ shape: [count, draw.oneOf([1, 3, 8, 40]), 1] }) },
  { pattern: 'exchangeHalo', cut: (count, width, draw) => gridShape(draw.below(3), count, width) },
];

function sectionRows(seed, setting) {
  return SECTIONS.flatMap(({ cut, ...names }, index) => {
    const shape = (bytes, draw) => {
      // Millions of narrow elements would take the harness longer to check than the row to run.
      const content = draw.oneOf(bytes > 256 * KIB ? 'ddf' : 'dddffiqhB');
      const width = ELEMENT_BYTES[content];
      const { count = bytes / width, ...fields } = cut(bytes / width, width, draw);
      const note =
        names.pattern === 'indexed'
          ? `runs to ${fields.shape[1]}`
          : fields.shape.filter((extent) => extent > 1).join('x');
      return { content, bytes: count * width, offset: 8 * draw.below(MIB / 8), note, ...fields };
    };
    return sparseFamily(seed, { setting, kind: 'section', ...names }, BANDS, shape, index);
  });
}

/** The element types that each family of accesses draws from. */
const ACCESSES = [
  { pattern: 'put', types: ELEMENT_TYPES },
  { pattern: 'get', types: ELEMENT_TYPES },
  { pattern: 'accumulate', name: 'accumulate-float', types: ['d', 'd', 'f', 'df'] },
  { pattern: 'accumulate', name: 'accumulate-integer', types: ['q', 'q', 'i', 'i', 'h', 'B', 'qi'] },
];

function updatesOf(content) {
  // With AVX, Open MPI's sums of 8 and 16 bits saturate where they should wrap, and so fail the check.
  if (/[hB]/.test(content)) return ['max', 'bxor'];
  return ['sum', 'sum', 'sum', 'max', /[df]/.test(content) ? 'sum' : 'bxor'];
}

function windowRows(seed, setting) {
  const fields = { setting, kind: 'access', turnShare: SHORT_TURN };
  const placed = (bytes, draw) => {
    const slots = someSlots(bytes, draw);
    return {
      slots,
      operations: slots,
      offset: someOffset(bytes, draw),
      shape: [8 * draw.below(MIB / 8), 0, 0],
    };
  };
  const copies = ACCESSES.flatMap(({ types, ...names }, index) => {
    const shape = (bytes, draw) => {
      const content = draw.oneOf(types);
      const op = names.pattern === 'accumulate' && draw.oneOf(updatesOf(content));
      return { content, ...placed(bytes, draw), ...(op && { op, note: op }) };
    };
    return family(seed, { ...fields, ...names }, BANDS, shape, index);
  });
  const counters = [...'dfqi'].flatMap((content, index) => {
    const names = { pattern: 'fetchAndOp', name: `fetchAndOp-${content}`, content };
    const shape = (bytes, draw) => ({
      ...placed(bytes, draw),
      bytes: ELEMENT_BYTES[content],
      offset: OWN_ARRAYS,
    });
    return family(seed, { ...fields, ...names }, [BANDS[0]], shape, index);
  });
  return [...copies, ...counters];
}

export function pingPongRow(setting, bytes, content = 'd') {
  const offset = bytes > 16 * KIB ? 0 : OWN_ARRAYS;
  return row({
    setting,
    pattern: 'pingpong',
    name: 'latency',
    kind: 'latency',
    bytes,
    content,
    offset,
    operations: 2,
  });
}

/** Windows of messages from one buffer into one buffer, as in the OSU Micro-Benchmarks. */
export function streamRow(setting, bytes, content = 'd') {
  const burst = { pattern: 'burst', width: WINDOW, operations: WINDOW };
  return row({ setting, ...burst, name: 'stream', kind: 'stream', bytes, content, offset: 0 });
}

function headlineRows(setting) {
  const rate = row({ setting, pattern: 'burst', name: 'rate', kind: 'rate', bytes: 8, ...MESSAGES.burst(8) });
  return [pingPongRow(setting, 8), rate, streamRow(setting, MIB)];
}

function recoverRows(seed) {
  const latency = { setting: 'recover', pattern: 'pingpong', name: 'latency', kind: 'latency', bytes: 8 };
  return [
    ...FORMS.map((form) => row({ ...latency, form, operations: 2 })),
    // Longer messages would measure the disk that the log spills to.
    ...messageRows(seed, 'recover', Object.keys(MESSAGES), [BANDS[0], BANDS[2]]),
  ];
}

function coldRows() {
  return FORMS.flatMap((form) => {
    const cold = (firstSteps, fields) => {
      const name = `${fields.pattern}-${firstSteps}`;
      return row({
        setting: 'cold',
        kind: name,
        name,
        form,
        firstSteps,
        quick: form === 'blocking' || firstSteps === 1000,
        ...fields,
      });
    };
    return [
      cold(500, { pattern: 'pingpong', bytes: MIB, operations: 2 }),
      ...[1000, 10_000, 100_000].map((steps) => cold(steps, { pattern: 'step', bytes: 512, slots: HALOS })),
    ];
  });
}

export function drawRows(seed) {
  return [
    ...['sm', 'tcp'].flatMap((btl) => [
      ...messageRows(seed, btl, Object.keys(MESSAGES), BANDS),
      ...messageRows(seed, btl, Object.keys(COMPLETIONS), [BANDS[0], BANDS[2], BANDS[4]]),
      ...headlineRows(btl),
      ...valueRows(seed, btl),
      ...poolRows(seed, btl),
      ...collectiveRows(seed, btl),
      ...sectionRows(seed, btl),
      ...(btl === 'sm' ? [...allreduceRows(seed), ...valueCollectiveRows(seed)] : []),
    ]),
    ...['sm-window', 'tcp-window'].flatMap((setting) => windowRows(seed, setting)),
    ...messageRows(seed, 'crowded', ['halo', 'persistent'], BANDS.slice(0, -1)),
    ...poolRows(seed, 'crowded'),
    // Where ranks share CPUs, a turn must span several of the scheduler's slices.
    ...collectiveRows(seed, 'six', 0.75),
    ...recoverRows(seed),
    ...coldRows(),
  ];
}
