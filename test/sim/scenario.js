// What a seed stands for: the rails, the faults, and the plan that each rank's random program follows.
import { CHANCES } from '../../dist/lib/settings/faults.js';
import { smRail, tcpRail, verbsRail } from './rails.js';
import { WAYS } from './replay-program.js';

const RAIL_SETS = [
  [smRail],
  [tcpRail],
  [verbsRail],
  [smRail, tcpRail],
  [tcpRail, tcpRail],
  [verbsRail, tcpRail],
  [verbsRail, verbsRail],
  [smRail, verbsRail, verbsRail, tcpRail, tcpRail],
];
const WEIGHTS = {
  ...{ isend: 4, burst: 1, send: 3, restart: 2, irecv: 4, recv: 3, await: 3, giveUp: 1 },
  ...{ probe: 2, cancel: 1, test: 2, wait: 3, sleep: 2, compute: 1 },
};

function varied(random, make, index) {
  const rail = make();
  const [put, get] = rail.put
    ? random.pick([
        [true, true],
        [true, true],
        [true, false],
        [false, true],
        [false, false],
      ])
    : [false, false];
  return make({
    ...{ put, get, device: `${rail.btl}${index}` },
    eagerLimit: random.pick([0, 64, rail.eagerLimit, rail.eagerLimit, 2048]),
    maxSendSize: random.pick([2048, 2048, 3001, 8192]),
    rdmaOffset: random.pick([0, 0, 500, 4096]),
    rdmaAlignment: random.pick([1, 8, 64, 1024]),
    minRdmaSize: random.pick([1024, 1024, 4096]),
    maxRdmaSize: random.pick([4096, 10_000, 65536]),
    latencyUs: rail.latencyUs * random.pick([1, 1, 10, 100]),
    bandwidthMBps: random.pick([10, 1000, rail.bandwidthMBps]),
    actualBandwidthMBps: random.chance(0.1) ? 5 : rail.ring ? random.pick([undefined, Infinity]) : undefined,
    queueBytes: random.pick([1, 5000, rail.queueBytes, 2 ** 20]),
    connectMs: rail.connectMs * random.pick([0, 1, 1, 100]),
    refusal: random.pick([0, 0, 0.3]),
    slippage: random.pick([0, 0.5]),
  });
}

function lengthsFor(random, rails) {
  const longest = random.pick([3000, 3000, 6000, 10_000, 10_000, 10_000, 20_000, 20_000, 50_000, 200_000]);
  const thresholds = rails.flatMap((rail) => [
    ...[rail.eagerLimit, rail.maxSendSize, 2 * rail.maxSendSize, 64 * rail.maxSendSize],
    ...[rail.rdmaOffset + rail.minRdmaSize, rail.rdmaOffset + rail.maxRdmaSize],
  ]);
  const near = thresholds.filter((length) => length < longest);
  const around = Array.from({ length: 5 }, () => Math.max(0, random.pick(near) + random.below(3) - 1));
  return [
    0,
    random.pick([1, 8]),
    random.pick([64, 448]),
    ...around,
    random.below(longest),
    random.below(longest),
    1000 * random.below(longest / 1000),
  ];
}

function faultsFor(random, seed, stormMs) {
  if (random.chance(0.5)) return undefined;
  const chances = CHANCES.map((name) => `${name}=${random.pick([0, 0.02, 0.05, 0.25])}`);
  const cuts = Array.from({ length: random.pick([0, 0, 0, 1, 2]) }, () => {
    const [start, duration] = [random.fraction(), random.fraction()].map((part) =>
      ((part * stormMs) / 2).toFixed(3),
    );
    return `${random.pick(['cut', 'mute'])}=${random.pick(['all', 'sm', 'tcp', 'verbs'])}@${start}ms+${duration}ms`;
  });
  return [`seed=${seed}`, ...chances, `max-delay=${random.pick([0.05, 5, 300])}ms`, ...cuts].join();
}

/** A stall matters most where a resend can overtake it on another rail. */
function stallsFor(random, rails) {
  const placing = rails.filter((rail) => rail.places).length;
  if (!random.chance(0.4 * placing)) return undefined;
  return { chance: random.pick([0.05, 0.5]), longestMs: random.pick([10, 10_000, 10_000]) };
}

function outagesFor(random, rails, size, stormMs) {
  const networks = rails.filter((rail) => rail.needsAck);
  return Array.from({ length: networks.length && random.pick([0, 0, 1, 2, 5]) }, () => ({
    device: random.pick(networks).device,
    between: random.chance(0.5) ? [random.below(size), random.below(size)] : undefined,
    detectMs: random.pick([0, 1, 700, Infinity]),
    startMs: (random.fraction() ** 4 * stormMs) / 2,
    durationMs: (random.fraction() ** 2 * stormMs) / 2,
  }));
}

export function scenarioFor(random, seed) {
  const size = random.pick([1, 2, 2, 2, 2, 3, 3, 3, 4, 6]);
  const rails = random.pick(RAIL_SETS).map((make, index) => varied(random, make, index));
  const stormMs = random.pick([1, 20, 20, 500, 5000, 20_000]);
  const weights = Object.entries(WEIGHTS).map(([name, weight]) => [
    name,
    weight * random.pick([0, 1, 1, 1, 3]),
  ]);
  return {
    size,
    rails,
    ranksPerHost: rails.every((rail) => rail.local) ? size : random.pick([1, 2]),
    credit: random.pick([0, 1000, 10_000, 10_000, 2 ** 21, 2 ** 21, 2 ** 21]),
    /** Faults stop at this time. */
    stormMs,
    faults: faultsFor(random, seed, stormMs),
    outages: outagesFor(random, rails, size, stormMs),
    stalls: stallsFor(random, rails),
    firstSequence: random.pick([0, 2 ** 31, 2 ** 32]) - random.below(20),
    plan: {
      actions: random.pick([5, 20, 50]),
      weights: { ...Object.fromEntries(weights), isend: WEIGHTS.isend },
      lengths: lengthsFor(random, rails),
      computeMs: random.pick([[0.1], [0.1, 10], [0.1, 10, 10, 200_000]]),
      linger: random.chance(0.6),
    },
  };
}

function replayPlanFor(random, seed) {
  const lengths = [1, 2, 16, 40, ...random.pick([[], [300, 700], [300, 700], [300, 3000], [700, 20_000]])];
  const bareTimers = random.chance(0.3);
  // An abort signal runs on a timer too, and two chains of timers race.
  const ways = WAYS.filter((way) => random.chance(0.5) && !(bareTimers && way === 'abort'));
  return {
    ...{ seed, lengths, longest: lengths.at(-1), bareTimers },
    ways: random.chance(0.1) ? ['named'] : ['recv', ...ways],
    phases: random.pick([1, 2, 4]),
    tasks: random.pick([1, 1, 2, 3]),
    rounds: random.pick([1, 2]),
    messages: random.pick([2, 4, 7]),
    collectives: random.chance(0.3),
    collectiveLength: random.pick([1, 500]),
    checkpointChance: random.pick([0, 0.5, 1]),
  };
}

function killsFor(random) {
  const sometimes = (chance) => random.pick([0, chance]);
  return {
    most: random.pick([1, 2, 4, 8]),
    step: random.pick([0.0005, 0.002, 0.01]),
    ...{
      replay: sometimes(0.02),
      logging: sometimes(0.005),
      checkpoint: sometimes(0.15),
      finalize: sometimes(0.3),
    },
  };
}

export function killScenarioFor(random, seed) {
  const { rails, credit, faults, stalls, ranksPerHost, size, firstSequence } = scenarioFor(random, seed);
  return {
    size: Math.min(size + random.below(2), 4),
    // Only a handshake keeps a new process from sending to a peer that has not heard of it.
    rails: rails.map((rail) => ({ ...rail, connectMs: rail.connectMs || 0.01 })),
    ranksPerHost: ranksPerHost === size ? Infinity : ranksPerHost,
    ...{ credit, firstSequence, stalls, stormMs: 500, outages: [] },
    faults: random.chance(0.25) ? faults : undefined,
    recovery: { logMemory: random.pick([0, 2 ** 17, Infinity, Infinity]) },
    kills: killsFor(random),
    plan: replayPlanFor(random, seed),
  };
}
