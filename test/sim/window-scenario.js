// What a seed stands for when its job uses windows. The rails and faults are chosen as for any other.
import { TYPES } from '../osc/reference.js';
import { Limit } from '../osc/wire.js';
import { killScenarioFor, scenarioFor } from './scenario.js';

const WEIGHTS = {
  put: 4,
  get: 4,
  accumulate: 4,
  fetch: 3,
  ticket: 1,
  flush: 1,
  lockEpoch: 3,
  sleep: 1,
  compute: 1,
};
const SHORT_BYTES = 64;
/** As on real rails, a full batch is eager, and so is the data of some long accesses. */
const ROOMY = { eagerLimit: 65536, maxSendSize: 65536 };

/** A type that every Node has, so that a seed means the same on each, and lengths in its elements. */
function accessesFor(random, longestBytes) {
  const Type = random.pick(TYPES.filter(({ name }) => name !== 'Float16Array'));
  const elements = (bytes) => Math.floor(bytes / Type.BYTES_PER_ELEMENT);
  const longest = elements(longestBytes);
  const limits = [SHORT_BYTES, Limit.InlineBytes, Limit.BatchBytes, Limit.PieceBytes].map(elements);
  const around = limits.filter((limit) => limit < longest).map((limit) => limit + random.below(3) - 1);
  return {
    Type,
    longest,
    lengths: [0, 1, 1, 3, ...around, random.below(Math.min(longest, 300)), random.below(longest), longest],
  };
}

export function windowScenarioFor(random, seed) {
  const { plan, ...scenario } = scenarioFor(random, seed);
  const inPieces = scenario.size === 2 && random.chance(0.06);
  const weights = Object.entries(WEIGHTS).map(([name, weight]) => [name, weight * random.pick([0, 1, 1, 3])]);
  return {
    ...scenario,
    rails: random.chance(0.3) ? scenario.rails.map((rail) => ({ ...rail, ...ROOMY })) : scenario.rails,
    synchronousSends: random.chance(0.1),
    sharedMemory: random.chance(0.5),
    /** That an RDMA request fails, and yet arrives. */
    strayChance: random.pick([0, 0, 0.1]),
    boards: random.chance(0.3),
    plan: {
      ...accessesFor(random, inPieces ? 600_000 : random.pick([200, 200, 3000, 3000, 20_000, 40_000])),
      ...{ seed, computeMs: plan.computeMs },
      phases: inPieces ? 1 : random.pick([1, 2, 4]),
      tasks: random.pick([1, 1, 2]),
      actions: inPieces ? 8 : random.pick([4, 12, 25]),
      weights: { ...Object.fromEntries(weights), put: WEIGHTS.put },
      leaves: random.chance(0.3),
      /** A put that lands this late would still be seen. */
      lingerMs: random.pick([0, 400]),
    },
  };
}

export function fencedScenarioFor(random, seed) {
  const scenario = killScenarioFor(random, seed);
  return {
    ...scenario,
    plan: {
      ...accessesFor(random, random.pick([200, 200, 3000, 3000, 40_000])),
      ...{ seed, checkpointChance: scenario.plan.checkpointChance },
      epochs: random.pick([1, 3, 6]),
      accesses: random.pick([1, 4]),
      /** In every third epoch from this one, a second window is made and freed. */
      briefAt: random.below(6),
    },
  };
}
