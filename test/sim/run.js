// Runs random jobs: `node test/sim/run.js FIRST-LAST` for many seeds, `node test/sim/run.js SEED` to replay one.
// With `--kills`, the jobs run under recovery and their ranks are killed. With `--windows`, they make one-sided accesses.
import { inspect, parseArgs } from 'node:util';
import { jobFor } from './seed.js';
import { Slab } from './slab.js';
import { traceFrames } from './wire.js';

const COUNTERS = [
  'eagerSends',
  'rendezvousSends',
  'puts',
  'gets',
  'retransmits',
  'checksumFailures',
  'duplicates',
  'failovers',
];
const MAX_FAILURES = 10;

const { values, positionals } = parseArgs({
  options: { kills: { type: 'boolean' }, windows: { type: 'boolean' }, trace: { type: 'boolean' } },
  allowPositionals: true,
});
const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(positionals.join(' ')) ?? [];
if (first === undefined) {
  console.error('usage: node test/sim/run.js [--kills] [--windows] FIRST-LAST | SEED [--trace]');
  process.exit(2);
}

if (first !== last) Error.stackTraceLimit = 0;
const totals = { seeds: 0, failed: 0, steps: 0 };
const add = (name, count) => (totals[name] = (totals[name] ?? 0) + count);
for (let seed = Number(first); seed <= Number(last) && totals.failed < MAX_FAILURES; seed++) {
  const { scenario, sim, run } = jobFor(seed, values);
  if (first === last) console.error(inspect(scenario, { depth: 3, compact: 2, breakLength: 120 }));
  if (values.trace) traceFrames(sim, console.error);
  try {
    await run();
  } catch (error) {
    totals.failed++;
    console.error(`seed ${seed} failed: ${first === last ? inspect(error) : String(error).split('\n')[0]}`);
  }
  Slab.recycleAll();
  add('seeds', 1);
  add('steps', sim.steps);
  for (const counter of COUNTERS) add(counter, sim.total(counter));
  for (const [name, count] of Object.entries({
    ...sim.network.counts,
    ...(values.windows && sim.network.windowCounts),
    ...sim.counts,
    ...sim.injected,
  }))
    if (!COUNTERS.includes(name)) add(name, count);
}
console.log(JSON.stringify(totals));
process.exitCode = totals.failed > 0 ? 1 : 0;
