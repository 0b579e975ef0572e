// Patterns of collective calls on arrays.
//
// A part of a buffer repeats a period of small whole numbers, which tells its sender, its slot and whom it is for. The
// period of a result is the operator applied to its senders' periods. A part's first 8 bytes are its stamp: each step
// puts another 8 bytes of the period there, and the last step its first. Stamps go through Int32Arrays, whatever the type.
import { rank, size, world } from './api.js';
import { allocator, bytesOf, expect, expectRepeats, TYPES, UNWRITTEN } from './slots.js';

/** In words of 8 bytes. It also bounds the numbers, so that six of them sum within a byte. */
const PERIOD = 41;
const OPERATORS = { sum: (a, b) => a + b, min: Math.min, max: Math.max, bxor: (a, b) => a ^ b };
const RANKS = [...Array(size).keys()];

const fromRoot = (from, to, root) => from === root;
const toRoot = (from, to, root) => to === root;

/**
 * `reaches` says whose data goes to whom, by default everyone's to everyone. A call that `splits` sends each rank a part
 * of its own, and one that `collects` keeps the senders' parts apart.
 */
const CALLS = {
  barrier: { reaches: () => false, blocking: () => world.barrierSync(), awaited: () => world.barrier() },
  bcast: {
    reaches: (from, to, root) => from === root && to !== root,
    blocking: ({ data, into, root }) => world.bcastSync(rank === root ? data : into, root),
    awaited: ({ data, into, root }) => world.bcast(rank === root ? data : into, root),
  },
  reduce: {
    reaches: toRoot,
    blocking: ({ data, into, op, root }) =>
      world.reduceSync(data, rank === root ? into : undefined, op, root),
    awaited: ({ data, into, op, root }) => world.reduce(data, rank === root ? into : undefined, op, root),
  },
  allreduce: {
    blocking: ({ data, into, op }) => world.allreduceSync(data, into, op),
    awaited: ({ data, into, op }) => world.allreduce(data, into, op),
  },
  reduceScatter: {
    splits: true,
    blocking: ({ data, into, op, layout }) => world.reduceScatterSync(data, into, op, layout),
    awaited: ({ data, into, op, layout }) => world.reduceScatter(data, into, op, layout),
  },
  scan: {
    reaches: (from, to) => from <= to,
    blocking: ({ data, into, op }) => world.scanSync(data, into, op),
    awaited: ({ data, into, op }) => world.scan(data, into, op),
  },
  exscan: {
    reaches: (from, to) => from < to,
    blocking: ({ data, into, op }) => world.exscanSync(data, into, op),
    awaited: ({ data, into, op }) => world.exscan(data, into, op),
  },
  gather: {
    reaches: toRoot,
    collects: true,
    blocking: ({ data, into, root, layout }) =>
      world.gatherSync(data, rank === root ? into : undefined, root, layout),
    awaited: ({ data, into, root, layout }) =>
      world.gather(data, rank === root ? into : undefined, root, layout),
  },
  scatter: {
    reaches: fromRoot,
    splits: true,
    blocking: ({ data, into, root, layout }) =>
      world.scatterSync(rank === root ? data : undefined, into, root, layout),
    awaited: ({ data, into, root, layout }) =>
      world.scatter(rank === root ? data : undefined, into, root, layout),
  },
  allgather: {
    collects: true,
    blocking: ({ data, into, layout }) => world.allgatherSync(data, into, layout),
    awaited: ({ data, into, layout }) => world.allgather(data, into, layout),
  },
  alltoall: {
    splits: true,
    collects: true,
    blocking: ({ data, into, layout }) => world.alltoallSync(data, into, layout),
    awaited: ({ data, into, layout }) => world.alltoall(data, into, layout),
  },
};

function periodOf(letter, op, senders, key) {
  const Type = TYPES[letter];
  const period = new Type((8 * PERIOD) / Type.BYTES_PER_ELEMENT);
  for (let index = 0; index < period.length; index++) {
    const value = senders
      .map((from) => (31 * from + 7 * key + index) % PERIOD)
      .reduce((a, b) => OPERATORS[op](a, b));
    period[index] = letter === 'q' ? BigInt(value) : value;
  }
  return new Int32Array(period.buffer);
}

/** An array of parts that lie end to end. Those with no period are not used on this rank. */
function makeBuffer(allocate, letter, parts) {
  const array = allocate(
    letter,
    parts.reduce((sum, { bytes }) => sum + bytes, 0),
  );
  let at = array.byteOffset;
  const placed = parts.map(({ bytes, period }) => {
    const words = new Int32Array(array.buffer, at, bytes / 4);
    at += bytes;
    return { words, period };
  });
  return {
    array,
    parts: placed.filter(({ period }) => period !== undefined),
    layout: { counts: parts.map(({ bytes }) => bytes / array.BYTES_PER_ELEMENT) },
  };
}

function makeSlot({ reaches = () => true, splits, collects }, isUneven, turn, allocate, slot) {
  const { op, root } = turn;
  const letter = turn.content[slot % turn.content.length];
  const part = (from, to, senders) => {
    const halves = isUneven ? [1, 3, 2][((collects ? from : 0) + (splits ? 2 * to : 0)) % 3] : 2;
    const period =
      senders.length > 0 ? periodOf(letter, op, senders, size * slot + (splits ? to : 0)) : undefined;
    return { bytes: 8 * Math.ceil((turn.bytes * halves) / 16), period };
  };
  const self = RANKS.some((to) => reaches(rank, to, root)) ? [rank] : [];
  const senders = RANKS.filter((from) => reaches(from, rank, root));
  const sent = makeBuffer(
    allocate,
    letter,
    (splits ? RANKS : [0]).map((to) => part(rank, to, self)),
  );
  const received = makeBuffer(
    allocate,
    letter,
    collects
      ? RANKS.map((from) => part(from, rank, senders.includes(from) ? [from] : []))
      : [part(0, rank, senders)],
  );
  for (const { words, period } of sent.parts) bytesOf(words).fill(bytesOf(period));
  for (const { words } of received.parts) bytesOf(words).fill(UNWRITTEN);
  const layout =
    splits && collects ? { send: sent.layout, recv: received.layout } : (splits ? sent : received).layout;
  return {
    data: sent.array,
    into: received.array,
    op,
    root,
    layout: isUneven ? layout : undefined,
    sent: sent.parts,
    received: received.parts,
  };
}

function stamp({ sent }, at) {
  for (let index = 0; index < sent.length; index++) {
    const { words, period } = sent[index];
    words[0] = period[at];
    words[1] = period[at + 1];
  }
}

function expectStamps({ received }, at) {
  for (let index = 0; index < received.length; index++) {
    const { words, period } = received[index];
    expect(words[0] === period[at] && words[1] === period[at + 1]);
  }
}

// A run ends with a barrier, or a rank that needs nothing from the others would stop the clock before they are done.
function blocking({ slots, call }, steps) {
  for (let left = steps - 1; left >= 0; left--) {
    const at = 2 * (left % PERIOD);
    for (const slot of slots) {
      stamp(slot, at);
      call.blocking(slot);
      expectStamps(slot, at);
    }
  }
  world.barrierSync();
}

async function awaited({ slots, call }, steps) {
  for (let left = steps - 1; left >= 0; left--) {
    const at = 2 * (left % PERIOD);
    for (let index = 0; index < slots.length; index++) {
      stamp(slots[index], at);
      await call.awaited(slots[index]);
      expectStamps(slots[index], at);
    }
  }
  world.barrierSync();
}

function check({ slots }) {
  for (const { words, period } of slots.flatMap(({ received }) => received))
    expectRepeats(bytesOf(words), bytesOf(period));
}

function patternOf(call, isUneven) {
  const prepare = (turn) => {
    const allocate = allocator(turn);
    const slots = Array.from({ length: turn.slots }, (_, slot) =>
      makeSlot(call, isUneven, turn, allocate, slot),
    );
    return { slots, call: { blocking: call.blocking, awaited: call.awaited } };
  };
  return { prepare, blocking, awaited, check };
}

export const patterns = {};
for (const [name, call] of Object.entries(CALLS)) {
  patterns[name] = patternOf(call, false);
  if (call.splits || call.collects) patterns[`${name}v`] = patternOf(call, true);
}
