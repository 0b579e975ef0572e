// A solver's step: halos, then the sum of one number.
import { rank, size, waitAll, waitAllSync, world } from './api.js';
import { halo, startHalos } from './messages.js';
import { checkSlots, expect, expectStamps } from './slots.js';

/** The sum over the ranks of rank + value. */
const sumOf = (value) => size * value + (size * (size - 1)) / 2;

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

export const patterns = { step: solverStep };
