// Kills ranks of real jobs from outside, at random times, and checks every result: `node test/vprotocol/host/soak.js [KILLS]`.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { cli, hawser, start } from '../../support/run.js';
import { checkFarm, lastLine, programs, restartsIn } from './support.js';

const wanted = Number(process.argv[2] ?? 500);
const KILLS_A_JOB = 25;
const FARM_JOBS = 30_000;
const pick = (choices) => choices[Math.floor(Math.random() * choices.length)];
const asserts = { equal: (a, b) => (assert.equal(a, b), true), same: assert.deepEqual };

const heat = ['examples/heat.ts', '--size', '128', '--steps', '4000', '--picture', '/dev/null'];
const cg = ['examples/cg.ts', 'W'];
const sameBitsAs = async (program) => {
  const expected = lastLine((await hawser(['run', '-n', '3', ...program])).stdout);
  assert.match(expected, /ok, .*digest/);
  return ({ stdout }) => assert.equal(lastLine(stdout), expected);
};
const [checkHeat, checkCg] = [await sameBitsAs(heat), await sameBitsAs(cg)];
const farm = (...args) => [
  [`${programs}/farm.js`, `${FARM_JOBS}`, ...args],
  (result) => checkFarm(asserts, result, FARM_JOBS),
];
const jobs = [
  farm('sync', '200'),
  [[...heat, '--checkpoint-every', '20'], checkHeat],
  farm('async'),
  [[...cg, '--checkpoint-every', '1'], checkCg],
  farm('async', '500'),
];

/** The job's ranks, found among the launcher's descendants. */
function ranksUnder(pid) {
  try {
    if (/(^|\0)HAWSER_RANK=/.test(readFileSync(`/proc/${pid}/environ`, 'latin1'))) return [pid];
    return readFileSync(`/proc/${pid}/task/${pid}/children`, 'latin1')
      .split(' ')
      .filter(Boolean)
      .map(Number)
      .flatMap(ranksUnder);
  } catch {
    return [];
  }
}

async function harass({ child }) {
  for (let left = KILLS_A_JOB; left > 0 && child.exitCode === null;) {
    await sleep(Math.random() * pick([100, 1000, 2000]));
    const ranks = ranksUnder(child.pid);
    for (const pid of pick([ranks, [pick(ranks)], [pick(ranks)], [pick(ranks)]]).filter(Boolean)) {
      try {
        process.kill(pid, 'SIGKILL');
        left--;
      } catch {
        // It has just ended.
      }
    }
  }
}

for (let round = 0, kills = 0; kills < wanted; round++) {
  const [program, check] = jobs[round % jobs.length];
  const args = [
    'run',
    '-n',
    '3',
    '--recover',
    '--max-restarts',
    '100',
    '--btl',
    ['sm', 'tcp'][round % 2],
    ...program,
  ];
  const job = start(process.execPath, [cli, ...args], { timeoutMs: 600_000 });
  const [result] = await Promise.all([job.finished, harass(job)]);
  assert.equal(result.status, 0, `hawser ${args.join(' ')}\n${result.stderr}`);
  check(result);
  kills += restartsIn(result.stderr);
  console.log(`${kills} kills survived: ${args.slice(7).join(' ')}`);
}
