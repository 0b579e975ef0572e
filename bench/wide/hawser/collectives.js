// Patterns with collective calls.
import { rank, size, waitAll, waitAllSync, world } from './api.js';
import { halo, startHalos } from './messages.js';
import { arrayAt, checkSlots, expect, expectStamps } from './slots.js';

/** The sum over the ranks of rank + value. */
const sumOf = (value) => size * value + (size * (size - 1)) / 2;

const allreduce = {
  prepare(turn) {
    const [data, into] = [arrayAt(turn, 0, 'd'), arrayAt(turn, 1, 'd').fill(-1)];
    for (let index = 0; index < data.length; index++) data[index] = rank + index;
    return { data, into };
  },
  blocking({ data, into }, steps) {
    for (let step = 0; step < steps; step++) {
      data[0] = rank + step;
      world.allreduceSync(data, into, 'sum');
      expect(into[0] === sumOf(step));
    }
  },
  async awaited({ data, into }, steps) {
    for (let step = 0; step < steps; step++) {
      data[0] = rank + step;
      await world.allreduce(data, into, 'sum');
      expect(into[0] === sumOf(step));
    }
  },
  check({ into }) {
    for (let index = 1; index < into.length; index++) expect(into[index] === sumOf(index));
  },
};

/** A solver's step: halos, then the sum of one number. */
const solverStep = {
  prepare: (turn) => ({ ...halo.prepare(turn), part: new Float64Array(1), sum: new Float64Array(1) }),
  blocking({ slots, part, sum }, steps) {
    for (let step = 0; step < steps; step++) {
      waitAllSync(startHalos(slots, step));
      expectStamps(slots, step);
      part[0] = rank + step;
      world.allreduceSync(part, sum, 'sum');
      expect(sum[0] === sumOf(step));
    }
  },
  async awaited({ slots, part, sum }, steps) {
    for (let step = 0; step < steps; step++) {
      await waitAll(startHalos(slots, step));
      expectStamps(slots, step);
      part[0] = rank + step;
      await world.allreduce(part, sum, 'sum');
      expect(sum[0] === sumOf(step));
    }
  },
  check: checkSlots,
};

export const patterns = { allreduce, step: solverStep };
