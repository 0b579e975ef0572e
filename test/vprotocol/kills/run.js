// Runs random jobs with kills: `node test/vprotocol/kills/run.js FIRST-LAST`, or one SEED to see it in full.
import { inspect } from 'node:util';
import { jobFor } from './seed.js';

const MAX_FAILURES = 10;

const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(process.argv.slice(2).join(' ')) ?? [];
if (first === undefined) {
  console.error('usage: node test/vprotocol/kills/run.js FIRST-LAST | SEED');
  process.exit(2);
}

const totals = { seeds: 0, failed: 0 };
for (let seed = Number(first); seed <= Number(last) && totals.failed < MAX_FAILURES; seed++) {
  const { scenario, sim, run } = jobFor(seed);
  if (first === last) console.error(inspect(scenario, { depth: 2, compact: 2, breakLength: 120 }));
  await run().catch((error) => {
    totals.failed++;
    console.error(`seed ${seed} failed: ${first === last ? inspect(error) : String(error).split('\n')[0]}`);
  });
  totals.seeds++;
  for (const [name, count] of Object.entries({ steps: sim.steps, ...sim.counts })) {
    totals[name] = (totals[name] ?? 0) + count;
  }
}
console.log(JSON.stringify(totals));
process.exitCode = totals.failed > 0 ? 1 : 0;
