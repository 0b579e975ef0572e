// What a seed stands for, and what must hold at the end of its job.
import assert from 'node:assert/strict';
import { Random } from '../../../dist/btl/faults/random.js';
import { CHANCES } from '../../../dist/lib/settings/faults.js';
import { scenarioFor } from '../../sim/scenario.js';
import { Program, WAYS } from './program.js';
import { KillSimulation } from './simulation.js';

function planFor(random, seed) {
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

/** The surviving histories must be those of one run without failures. */
function check(states, storages) {
  const byRoute = (list) => {
    const routes = {};
    for (const { source, dest, tag, first, length } of states.flatMap((state) => state[list])) {
      (routes[`${source} to ${dest}, tag ${tag}`] ??= []).push(`${first} x ${length}`);
    }
    return routes;
  };
  assert.deepEqual(byRoute('received'), byRoute('sent'), 'a rank holds what its sender never sent');
  for (const [rank, { seen, gathered }] of states.entries()) {
    assert.equal(gathered, states[0].gathered, 'ranks disagree on a collective');
    for (const [index, hash] of storages[rank].printed) {
      assert.equal(hash, seen[index], `rank ${rank} printed what its history does not hold`);
    }
  }
}

export function jobFor(seed) {
  const random = new Random(seed, 'kills');
  const { rails, credit, faults, ranksPerHost, size, firstSequence } = scenarioFor(random, seed);
  const plan = planFor(random, seed);
  const options = {
    ...{ seed, credit, firstSequence, size: Math.min(size + random.below(2), 4) },
    // Only a handshake keeps a new process from sending to a peer that has not heard of it.
    rails: rails.map((rail) => ({ ...rail, connectMs: rail.connectMs || 0.01 })),
    hostOf: (rank) => (ranksPerHost === size ? 0 : Math.floor(rank / ranksPerHost)),
    faults: random.chance(0.25) ? faults : undefined,
    logMemory: random.pick([0, 2 ** 17, Infinity, Infinity]),
    kills: killsFor(random),
  };
  const sim = new KillSimulation(options);
  if (sim.faults) sim.clock.at(500, () => CHANCES.forEach((fault) => (sim.faults[fault] = 0)));
  const run = async () =>
    check(await sim.run((world, self) => new Program(world, self, plan).run()), sim.storages);
  return { scenario: { ...options, plan }, sim, run };
}
