// Patterns that send values.
import { isDeepStrictEqual } from 'node:util';
import { rank, size, withPool, world } from './api.js';
import { expect } from './slots.js';

const RECORD_BYTES = 64;

function record(id) {
  return {
    id,
    name: `particle-${id}`,
    mass: id + 0.5,
    alive: id % 2 === 0,
    position: [id + 0.25, 1.5, -2.5],
  };
}

function counting(Type, length, first) {
  const array = new Type(length);
  for (let index = 0; index < length; index++) array[index] = first + index;
  return array;
}

/** Each makes a value of about that many bytes. */
const makers = {
  number: (id) => id + 0.5,
  object: record,
  // Through a Buffer, since padEnd makes a rope.
  string: (id, bytes) => Buffer.from(String(id).padEnd(bytes, ' message')).toString(),
  records: (id, bytes) =>
    Array.from({ length: Math.ceil(bytes / RECORD_BYTES) }, (_, index) => record(id + index)),
  arrays: (id, bytes) => ({
    id,
    field: counting(Float64Array, Math.floor(bytes / 12), id),
    cells: counting(Int32Array, Math.floor(bytes / 12), id),
  }),
};

function prepare({ content, bytes, slots }) {
  const values = Array.from({ length: slots }, (_, id) => makers[content](id, bytes));
  return { values, received: [] };
}

function check({ values, received }) {
  expect(isDeepStrictEqual(received, values));
}

/** Rank 1 sends back what it received. */
const value = {
  prepare,
  blocking({ values, received }, steps) {
    for (let step = 0; step < steps; step++) {
      for (let tag = 0; tag < values.length; tag++) {
        if (rank === 0) world.sendValueSync(values[tag], 1, tag);
        received[tag] = world.recvValueSync(1 - rank, tag).value;
        if (rank !== 0) world.sendValueSync(received[tag], 0, tag);
      }
    }
  },
  async awaited({ values, received }, steps) {
    for (let step = 0; step < steps; step++) {
      for (let tag = 0; tag < values.length; tag++) {
        if (rank === 0) await world.sendValue(values[tag], 1, tag);
        received[tag] = (await world.recvValue(1 - rank, tag)).value;
        if (rank !== 0) await world.sendValue(received[tag], 0, tag);
      }
    }
  },
  check,
};

const tasks = { echo: (item) => item };

/** A step is one task, which gives back its item. */
function pooled(main) {
  return {
    prepare,
    async awaited({ values, received }, steps) {
      received[0] = await withPool(world, tasks, (pool) => main(pool, values[0], steps));
    },
    check(state) {
      if (rank === 0) check(state);
    },
  };
}

const map = pooled(async (pool, item, steps) => {
  const results = await pool.map('echo', Array(steps).fill(item));
  expect(results.length === steps);
  return results.at(-1);
});

const submit = pooled(async (pool, item, steps) => {
  let result;
  for (let step = 0; step < steps; step++) result = await pool.submit('echo', item);
  return result;
});

const heavier = (a, b) => (b.mass > a.mass ? b : a);

/** A slot holds this rank's value, and a list of it for every rank. `result` is of every rank's value. */
const COLLECTIVES = {
  bcastValue: {
    blocking: ({ own, root }) => world.bcastValueSync(own, root),
    awaited: ({ own, root }) => world.bcastValue(own, root),
    result: (all, root) => all[root],
  },
  gatherValue: {
    blocking: ({ own, root }) => world.gatherValueSync(own, root),
    awaited: ({ own, root }) => world.gatherValue(own, root),
    result: (all, root) => (rank === root ? all : undefined),
  },
  allgatherValue: {
    blocking: ({ own }) => world.allgatherValueSync(own),
    awaited: ({ own }) => world.allgatherValue(own),
    result: (all) => all,
  },
  alltoallValue: {
    blocking: ({ list }) => world.alltoallValueSync(list),
    awaited: ({ list }) => world.alltoallValue(list),
    result: (all) => all,
  },
  allreduceValue: {
    blocking: ({ own, op }) => world.allreduceValueSync(own, op),
    awaited: ({ own, op }) => world.allreduceValue(own, op),
    result: (all) => all.reduce(typeof all[0] === 'number' ? (a, b) => a + b : heavier),
  },
};

/** A run ends with a barrier, as those of collectives.js do. */
const collective = (call) => ({
  prepare({ content, slots: length, root }) {
    const make = makers[content];
    const op = content === 'number' ? 'sum' : heavier;
    const byRank = (valueOf) => Array.from({ length: size }, (_, other) => valueOf(other));
    const firstIds = Array.from({ length }, (_, slot) => size * slot);
    return {
      call,
      slots: firstIds.map((id) => ({ own: make(id + rank), list: byRank(() => make(id + rank)), op, root })),
      values: firstIds.map((id) =>
        call.result(
          byRank((other) => make(id + other)),
          root,
        ),
      ),
      received: [],
    };
  },
  blocking({ call, slots, received }, steps) {
    for (let step = 0; step < steps; step++) {
      for (let index = 0; index < slots.length; index++) received[index] = call.blocking(slots[index]);
    }
    world.barrierSync();
  },
  async awaited({ call, slots, received }, steps) {
    for (let step = 0; step < steps; step++) {
      for (let index = 0; index < slots.length; index++) received[index] = await call.awaited(slots[index]);
    }
    world.barrierSync();
  },
  check,
});

export const patterns = { value, map, submit };
for (const [name, call] of Object.entries(COLLECTIVES)) patterns[name] = collective(call);
