import { Random } from '../../../dist/btl/faults/random.js';
import { hawser } from '../../support/run.js';

export const programs = 'test/vprotocol/host/programs';

/** The arguments that run `program` with kills. `plan` gives, for each rank, the send at which each incarnation dies. */
export function doomed(plan, ...program) {
  return [`${programs}/doomed.js`, JSON.stringify(plan), ...program.map(String)];
}

/** Two ranks die, one of them twice, each within its first `sends`. */
export function randomPlan(seed, size, sends) {
  const random = new Random(seed);
  const plan = Array.from({ length: size }, () => []);
  const first = random.below(size);
  for (const rank of [first, first, (first + 1 + random.below(size - 1)) % size])
    plan[rank].push(1 + random.below(sends));
  return plan;
}

export function recovering(size, args, options) {
  return hawser(['run', '-n', String(size), '--recover', ...args], options);
}

export function restartsIn(stderr) {
  return stderr.match(/restarting it/g)?.length ?? 0;
}

export function lastLine(text) {
  return text.trimEnd().split('\n').at(-1);
}

/** The farm's master printed each tenth job once, and its workers' surviving accounts name the same takers. */
export function checkFarm(t, { status, stdout, stderr }, jobs) {
  if (!t.equal(status, 0, 'the farm ends well', { stderr })) return;
  const lines = stdout.trimEnd().split('\n');
  const accounts = JSON.parse(lines.pop());
  t.equal(lines.length, jobs / 10);
  t.same(lines.sort(), accounts.sort());
}

/** Checks a job with a `randomPlan` against the last line of a run without failures. */
export function checkSameBits(t, { status, stdout, stderr }, expected) {
  t.equal(status, 0, 'the job ends well', { stderr });
  t.equal(restartsIn(stderr), 3);
  t.match(expected, /ok, .*digest/);
  t.equal(lastLine(stdout), expected);
}
