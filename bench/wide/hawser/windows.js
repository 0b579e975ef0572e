// Patterns in which rank 0 reaches into rank 1's part of a window, and flushes after each access. Rank 1 waits in a barrier.
//
// Puts and gets move the bytes of slots.js. An update adds terms to zeros. They are powers of two, so that a
// Float32Array's sums are exact until they stop growing.
import { rank, world } from './api.js';
import { allocator, bytesOf, expect, expectRepeats, maxBytes, patternOf, TYPES, UNWRITTEN } from './slots.js';

const TARGET = 1;
const TERMS = [1, 2, 4, 8, 16];
const FLOAT32_WHOLE_NUMBERS = 2 ** 24;

/** By element type. Each lasts as long as the job. */
const windows = {};

const elementOf = (letter, value) => (letter === 'q' ? BigInt(value) : value);

/** `count` updates of zero by each of `terms`, as an array of the slot's type. */
function updated({ letter }, op, terms, count) {
  const sums = letter === 'f' ? Math.min(count, FLOAT32_WHOLE_NUMBERS) : count;
  const times = { sum: sums, max: 1, bxor: count % 2 }[op];
  return TYPES[letter].from(terms, (term) => elementOf(letter, times * term));
}

/** A slot's `bytes` are those of its `array` on rank 0, and those that it reaches on the target. */
function makeSlots(turn) {
  const allocate = allocator(turn);
  return Array.from({ length: turn.slots }, (_, index) => {
    const letter = turn.content[index % turn.content.length];
    const width = TYPES[letter].BYTES_PER_ELEMENT;
    const window = (windows[letter] ??= world.windowSync(TYPES[letter], (2 * maxBytes) / width));
    const offset = (turn.shape[0] + 8 * index * Math.ceil(turn.bytes / 8)) / width;
    const array =
      rank === TARGET
        ? window.local.subarray(offset, offset + turn.bytes / width)
        : allocate(letter, turn.bytes);
    const expected = patternOf(0, index, turn.bytes);
    const [one, before] = [1, 0].map((value) => elementOf(letter, value));
    const last = turn.bytes - 1;
    return { window, offset, array, bytes: bytesOf(array), last, expected, letter, op: turn.op, one, before };
  });
}

/** A pattern whose loops run on rank 0. Its `check` gets each slot, and the count of steps so far. */
function accessing({ fill, blocking, awaited, check }) {
  return {
    prepare(turn) {
      if (world.window === undefined) return undefined;
      const slots = makeSlots(turn);
      slots.forEach(fill);
      return { slots, count: 0 };
    },
    blocking(state, steps) {
      state.count += steps;
      if (rank !== TARGET) blocking(state.slots, steps);
      world.barrierSync();
    },
    async awaited(state, steps) {
      state.count += steps;
      if (rank !== TARGET) await awaited(state.slots, steps);
      await world.barrier();
    },
    check(state) {
      // An even count of xors would look like none.
      if (state.count % 2 === 0) {
        state.count++;
        if (rank !== TARGET) blocking(state.slots, 1);
        world.barrierSync();
      }
      for (const slot of state.slots) check(slot, state.count);
    },
  };
}

/** The last step's stamp is the pattern's own byte. */
function startPut({ window, array, offset, bytes, expected, last }, left) {
  bytes[last] = expected[last] + left;
  window.put(array, TARGET, offset);
}

const put = accessing({
  fill: ({ bytes, expected }) => (rank === TARGET ? bytes.fill(UNWRITTEN) : bytes.set(expected)),
  blocking(slots, steps) {
    for (let left = steps - 1; left >= 0; left--) {
      for (const slot of slots) {
        startPut(slot, left);
        slot.window.flushSync(TARGET);
      }
    }
  },
  async awaited(slots, steps) {
    for (let left = steps - 1; left >= 0; left--) {
      for (let index = 0; index < slots.length; index++) {
        startPut(slots[index], left);
        await slots[index].window.flush(TARGET);
      }
    }
  },
  check: ({ bytes, expected }) => expect(bytes.equals(expected)),
});

function startGet({ window, array, offset, bytes, last }) {
  bytes[last] = UNWRITTEN;
  window.get(array, TARGET, offset);
}

const expectGot = ({ bytes, expected, last }) => expect(bytes[last] === expected[last]);

const get = accessing({
  fill: ({ bytes, expected }) => (rank === TARGET ? bytes.set(expected) : bytes.fill(UNWRITTEN)),
  blocking(slots, steps) {
    for (let step = 0; step < steps; step++) {
      for (const slot of slots) {
        startGet(slot);
        slot.window.flushSync(TARGET);
        expectGot(slot);
      }
    }
  },
  async awaited(slots, steps) {
    for (let step = 0; step < steps; step++) {
      for (let index = 0; index < slots.length; index++) {
        startGet(slots[index]);
        await slots[index].window.flush(TARGET);
        expectGot(slots[index]);
      }
    }
  },
  check: ({ bytes, expected }) => expect(bytes.equals(expected)),
});

const accumulate = accessing({
  fill: (slot) => slot.bytes.fill(rank === TARGET ? 0 : bytesOf(updated(slot, 'sum', TERMS, 1))),
  blocking(slots, steps) {
    for (let step = 0; step < steps; step++) {
      for (const { window, array, offset, op } of slots) {
        window.accumulate(array, TARGET, offset, op);
        window.flushSync(TARGET);
      }
    }
  },
  async awaited(slots, steps) {
    for (let step = 0; step < steps; step++) {
      for (let index = 0; index < slots.length; index++) {
        const { window, array, offset, op } = slots[index];
        window.accumulate(array, TARGET, offset, op);
        await window.flush(TARGET);
      }
    }
  },
  check(slot, count) {
    if (rank === TARGET) expectRepeats(slot.bytes, bytesOf(updated(slot, slot.op, TERMS, count)));
  },
});

// A program needs no flush after fetchAndOp. It is here because MPI's does.
const fetchAndOp = accessing({
  fill: ({ bytes }) => bytes.fill(0),
  blocking(slots, steps) {
    for (let step = 0; step < steps; step++) {
      for (const slot of slots) {
        slot.before = slot.window.fetchAndOpSync(slot.one, TARGET, slot.offset, 'sum');
        slot.window.flushSync(TARGET);
      }
    }
  },
  async awaited(slots, steps) {
    for (let step = 0; step < steps; step++) {
      for (let index = 0; index < slots.length; index++) {
        const slot = slots[index];
        slot.before = await slot.window.fetchAndOp(slot.one, TARGET, slot.offset, 'sum');
        await slot.window.flush(TARGET);
      }
    }
  },
  check(slot, count) {
    if (rank === TARGET) expect(slot.array[0] === updated(slot, 'sum', [1], count)[0]);
    else expect(slot.before === updated(slot, 'sum', [1], count - 1)[0]);
  },
});

export const patterns = { put, get, accumulate, fetchAndOp };
