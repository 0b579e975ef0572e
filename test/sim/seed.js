import assert from 'node:assert/strict';
import { Random } from '../../dist/btl/faults/random.js';
import { CHANCES } from '../../dist/lib/settings/faults.js';
import { Ledger } from './ledger.js';
import { RandomProgram } from './program.js';
import { scenarioFor } from './scenario.js';
import { Simulation } from './simulation.js';
import { watchInvariants } from './invariants.js';

/** How long a job may take beyond its faults and its computing. */
const CALM_MS = 120_000;

/** Builds the job that a seed stands for. `run` throws if anything goes wrong in it. */
export function jobFor(seed) {
  const scenario = scenarioFor(new Random(seed, 'scenario'), seed);
  const { plan, stormMs, outages, ranksPerHost } = scenario;
  const hostOf = (rank) => Math.floor(rank / ranksPerHost);
  const sim = new Simulation({ ...scenario, seed, hostOf, limitMs: stormMs + CALM_MS });
  const { clock, network } = sim;
  for (const outage of outages)
    clock.at(outage.startMs, () => clock.after(outage.durationMs, network.cut(outage)));
  if (sim.faults) clock.at(stormMs, () => CHANCES.forEach((fault) => (sim.faults[fault] = 0)));

  async function run() {
    const ledger = new Ledger(sim.size);
    watchInvariants(sim);
    await sim.run((comm, self) =>
      new RandomProgram(comm, self, { ledger, plan, random: new Random(seed, comm.rank) }).run(),
    );
    ledger.check();
    assert.equal(sim.total('malformed'), 0, 'an honest frame was taken for malformed');
    if (!scenario.faults && outages.length === 0) {
      assert.equal(sim.total('checksumFailures'), 0, 'a checksum failed with no fault');
      assert.deepEqual(
        sim.ranks.flatMap(({ warnings }) => warnings),
        [],
        'a warning with no fault',
      );
    }
  }
  return { scenario, sim, run };
}
