import assert from 'node:assert/strict';
import { Random } from '../../dist/btl/faults/random.js';
import { CHANCES } from '../../dist/lib/settings/faults.js';
import { runFencedEpochs } from './fenced-program.js';
import { watchInvariants } from './invariants.js';
import { Ledger } from './ledger.js';
import { MatchingProgram } from './matching-program.js';
import { checkHistories, ReplayProgram } from './replay-program.js';
import { killScenarioFor, scenarioFor } from './scenario.js';
import { Simulation } from './simulation.js';
import { WindowLedger, WindowProgram } from './window-program.js';
import { fencedScenarioFor, windowScenarioFor } from './window-scenario.js';

/** How long a job may take beyond its faults and its computing. */
const CALM_MS = 120_000;

async function runMatching(sim, scenario, seed) {
  const { plan } = scenario;
  const ledger = new Ledger(sim.size);
  await sim.run((comm, self) =>
    new MatchingProgram(comm, self, { ledger, plan, random: new Random(seed, comm.rank) }).run(),
  );
  ledger.check();
  checkQuiet(sim, scenario);
}

async function runWindows(sim, scenario) {
  const { plan, strayChance } = scenario;
  const { network, random } = sim;
  if (strayChance > 0)
    network.onAccess = () =>
      random.chance(strayChance) ? { strayMs: random.pick([0, 0.01, 1, 100]) } : undefined;
  const ledger = new WindowLedger();
  await sim.run((comm, self) => new WindowProgram(comm, self, { ledger, plan }).run());
  if (!plan.leaves) ledger.check();
  checkQuiet(sim, scenario);
}

function checkQuiet(sim, { faults, stalls, outages }) {
  if (faults || stalls || outages.length > 0) return;
  assert.equal(sim.total('checksumFailures'), 0, 'a checksum failed with no fault');
  assert.deepEqual(
    sim.ranks.flatMap(({ warnings }) => warnings),
    [],
    'a warning with no fault',
  );
}

async function runReplay(sim, { plan }) {
  const states = await sim.run((world, self) => new ReplayProgram(world, self, plan).run());
  checkHistories(states, sim.recovery.storages);
}

function runFenced(sim, { plan }) {
  return sim.run((world, self) => runFencedEpochs(world, self, plan));
}

function kindOf({ kills, windows }) {
  if (windows) return kills ? [fencedScenarioFor, runFenced] : [windowScenarioFor, runWindows];
  return kills ? [killScenarioFor, runReplay] : [scenarioFor, runMatching];
}

/** Builds the job that a seed stands for, with or without `kills` and `windows`. `run` throws if anything goes wrong in it. */
export function jobFor(seed, options = {}) {
  const [choose, runJob] = kindOf(options);
  const scenario = choose(new Random(seed, 'scenario'), seed);
  const { stormMs, stalls, outages, ranksPerHost } = scenario;
  const hostOf = (rank) => Math.floor(rank / ranksPerHost);
  const sim = new Simulation({ ...scenario, seed, hostOf, limitMs: stormMs + CALM_MS });
  const { clock, network } = sim;
  for (const outage of outages)
    clock.at(outage.startMs, () => clock.after(outage.durationMs, network.cut(outage)));
  network.stalls = stalls;
  clock.at(stormMs, () => {
    network.stalls = undefined;
    if (sim.faults) for (const fault of CHANCES) sim.faults[fault] = 0;
  });

  async function run() {
    watchInvariants(sim);
    await runJob(sim, scenario, seed);
    assert.equal(sim.total('malformed'), 0, 'an honest frame was taken for malformed');
  }
  return { scenario, sim, run };
}
