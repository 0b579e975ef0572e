// Patterns of point-to-point calls on buffers.
import {
  ANY_SOURCE,
  ANY_TAG,
  rank,
  size,
  startAll,
  testAll,
  waitAll,
  waitAllSync,
  waitAny,
  waitAnySync,
  world,
} from './api.js';
import { checkSlots, expect, expectStamps, makeSlots, read, stampAll } from './slots.js';

const [left, right] = [(rank + size - 1) % size, (rank + 1) % size];
const rightwards = () => ({ dest: right, source: left });
const bothWays = (tag) => (tag % 2 === 0 ? rightwards() : { dest: left, source: right });

/** Each rank reads what it received and sends that same buffer on, so that its bytes really move between caches. */
function pingPong(isWild) {
  return {
    prepare(turn) {
      const slots = makeSlots(turn, () => ({ ...rightwards(), origin: 0 }));
      if (rank === 0) for (const slot of slots) slot.received.set(slot.sent);
      return { slots, isWild };
    },
    blocking: pingPongSync,
    awaited: pingPongAwaited,
    check: checkSlots,
  };
}

function stampBall(slot, step) {
  slot.received[slot.last] = (step + rank) & 127;
  return slot.into;
}

function readBall(slot, step, isWild, status) {
  expect(slot.received[slot.last] === ((step + left) & 127) && read(slot.received) === slot.sum);
  if (isWild) expect(status.source === left && status.tag === slot.tag);
}

function pingPongSync({ slots, isWild }, steps) {
  const source = isWild ? ANY_SOURCE : left;
  for (let step = 0; step < steps; step++) {
    for (const slot of slots) {
      if (rank === 0) world.sendSync(stampBall(slot, step), right, slot.tag);
      readBall(slot, step, isWild, world.recvSync(slot.into, source, isWild ? ANY_TAG : slot.tag));
      if (rank !== 0) world.sendSync(stampBall(slot, step), right, slot.tag);
    }
  }
}

async function pingPongAwaited({ slots, isWild }, steps) {
  const source = isWild ? ANY_SOURCE : left;
  for (let step = 0; step < steps; step++) {
    // An array's iterator would be allocated, since it lives across an await.
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index];
      if (rank === 0) await world.send(stampBall(slot, step), right, slot.tag);
      readBall(slot, step, isWild, await world.recv(slot.into, source, isWild ? ANY_TAG : slot.tag));
      if (rank !== 0) await world.send(stampBall(slot, step), right, slot.tag);
    }
  }
}

/** A ping-pong whose receiver first asks what has come. */
const probe = {
  ...pingPong(true),
  blocking({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      for (const slot of slots) {
        if (rank === 0) world.sendSync(stampBall(slot, step), right, slot.tag);
        const { source, tag } = world.probeSync();
        readBall(slot, step, true, world.recvSync(slot.into, source, tag));
        if (rank !== 0) world.sendSync(stampBall(slot, step), right, slot.tag);
      }
    }
  },
  async awaited({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      for (let index = 0; index < slots.length; index++) {
        const slot = slots[index];
        if (rank === 0) await world.send(stampBall(slot, step), right, slot.tag);
        const { source, tag } = await world.probe();
        readBall(slot, step, true, await world.recv(slot.into, source, tag));
        if (rank !== 0) await world.send(stampBall(slot, step), right, slot.tag);
      }
    }
  },
};

const sendrecv = {
  prepare: (turn) => ({ slots: makeSlots(turn, rightwards) }),
  blocking({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      stampAll(slots, step);
      for (const { data, into, tag } of slots) world.sendrecvSync(data, right, into, left, tag, tag);
      expectStamps(slots, step);
    }
  },
  async awaited({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      stampAll(slots, step);
      for (let tag = 0; tag < slots.length; tag++)
        await world.sendrecv(slots[tag].data, right, slots[tag].into, left, tag, tag);
      expectStamps(slots, step);
    }
  },
  check: checkSlots,
};

export function startHalos(slots, step) {
  stampAll(slots, step);
  const requests = [];
  for (const { into, source, tag } of slots) requests.push(world.irecv(into, source, tag));
  for (const { data, dest, tag } of slots) requests.push(world.isend(data, dest, tag));
  return requests;
}

export const halo = {
  prepare: (turn) => ({ slots: makeSlots(turn, bothWays) }),
  blocking({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      waitAllSync(startHalos(slots, step));
      expectStamps(slots, step);
    }
  },
  async awaited({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      await waitAll(startHalos(slots, step));
      expectStamps(slots, step);
    }
  },
  check: checkSlots,
};

const test = {
  prepare: halo.prepare,
  blocking({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      const requests = startHalos(slots, step);
      while (testAll(requests) === undefined);
      expectStamps(slots, step);
    }
  },
  check: checkSlots,
};

const oneByOne = {
  ...halo,
  blocking({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      const requests = startHalos(slots, step);
      for (let done = 0; done < requests.length; done++) waitAnySync(requests);
      expectStamps(slots, step);
    }
  },
  async awaited({ slots }, steps) {
    for (let step = 0; step < steps; step++) {
      const requests = startHalos(slots, step);
      for (let done = 0; done < requests.length; done++) await waitAny(requests);
      expectStamps(slots, step);
    }
  },
};

const persistent = {
  prepare(turn) {
    const slots = makeSlots(turn, bothWays);
    const requests = [
      ...slots.map(({ into, source, tag }) => world.recvInit(into, source, tag)),
      ...slots.map(({ data, dest, tag }) => world.sendInit(data, dest, tag)),
    ];
    return { slots, requests };
  },
  blocking({ slots, requests }, steps) {
    for (let step = 0; step < steps; step++) {
      stampAll(slots, step);
      startAll(requests);
      waitAllSync(requests);
      expectStamps(slots, step);
    }
  },
  async awaited({ slots, requests }, steps) {
    for (let step = 0; step < steps; step++) {
      stampAll(slots, step);
      startAll(requests);
      await waitAll(requests);
      expectStamps(slots, step);
    }
  },
  check: checkSlots,
};

const ack = new Int32Array(1);

function startBurst({ slots, window }, step) {
  if (rank !== 0) return window.map(({ into }) => world.irecv(into, 0, 0));
  stampAll(slots, step);
  return window.map(({ data }) => world.isend(data, 1, 0));
}

/** Rank 0 sends a window of messages, and rank 1 answers it. */
const burst = {
  prepare(turn) {
    const slots = makeSlots(turn, rightwards);
    return { slots, window: Array.from({ length: turn.width }, (_, index) => slots[index % slots.length]) };
  },
  blocking(state, steps) {
    for (let step = 0; step < steps; step++) {
      waitAllSync(startBurst(state, step));
      if (rank === 0) {
        world.recvSync(ack, 1, 1);
      } else {
        expectStamps(state.slots, step);
        world.sendSync(ack, 0, 1);
      }
    }
  },
  async awaited(state, steps) {
    for (let step = 0; step < steps; step++) {
      await waitAll(startBurst(state, step));
      if (rank === 0) {
        await world.recv(ack, 1, 1);
      } else {
        expectStamps(state.slots, step);
        await world.send(ack, 0, 1);
      }
    }
  },
  check(state) {
    if (rank !== 0) checkSlots(state);
  },
};

export const patterns = {
  pingpong: pingPong(false),
  wildcard: pingPong(true),
  sendrecv,
  halo,
  persistent,
  burst,
  probe,
  test,
  waitAny: oneByOne,
};
