// Kills jobs at random moments, and checks that each resumes to the right result.
//   node test/resume/random-kills.js KILLS [FIRST_SEED]
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Random } from '../../dist/btl/faults/random.js';
import { allGone } from '../launcher/support.js';
import { cli, start } from '../support/run.js';
import { namesIn, resume, resuming, walk } from './support.js';
import { expectedWalk } from './walk.js';

const RANKS = 3;
/** Kills come in runs on one folder, so that some meet an empty one and some meet what earlier kills left. */
const KILLS_A_FOLDER = 5;

function kill(pid) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    // The end of one process has ended the rest.
    if (error.code !== 'ESRCH') throw error;
  }
}

/** Gives the last step that any rank was told is saved, and whether any was inside checkpointJob. */
async function runAndKill(random, base) {
  const path = `${base}/notes`;
  writeFileSync(path, '');
  const notes = (pattern) => readFileSync(path, 'utf8').match(pattern) ?? [];
  const flags = random.chance(0.4) ? ['--recover'] : [];
  const job = start(process.execPath, [
    cli,
    ...resuming(RANKS, `${base}/saved`, ...flags, ...walk(Infinity), '--notes', path),
  ]);
  const awaited = random.chance(0.25) ? /started/g : /saving/g;
  while (notes(awaited).length < RANKS) {
    assert.equal(job.child.exitCode, null, job.output.stderr);
    await setTimeout(1);
  }
  await setTimeout(random.below(150));
  const ranks = notes(/\d+(?= started)/g).map(Number);
  const everyone = [...ranks, job.child.pid];
  // Under --recover, one rank's death does not end the job.
  random.pick([everyone, [job.child.pid], flags.length > 0 ? everyone : [random.pick(ranks)]]).forEach(kill);
  const inside = notes(/saving/g).length > notes(/saved/g).length;
  const { status, signal, stderr } = await job.finished;
  assert.ok(signal === 'SIGKILL' || status === 137, stderr);
  await allGone(ranks);
  return { inside, told: Math.max(0, ...notes(/(?<=saved )\d+/g)) };
}

/** Gives how many of the kills came inside checkpointJob. */
export async function killAtRandom(kills, firstSeed = 1) {
  const base = mkdtempSync(`${tmpdir()}/hawser-kills-`);
  const saved = `${base}/saved`;
  let [insides, reached] = [0, 0];
  for (let seed = firstSeed; seed < firstSeed + kills; seed++) {
    const { inside, told } = await runAndKill(new Random(seed), base);
    insides += inside;
    const { status, stdout, stderr } = await resume(RANKS, saved, ...walk());
    const where = `seed ${seed}, in ${saved}`;
    assert.deepEqual({ status, stderr }, { status: 0, stderr: '' }, `${where}: ${stderr}`);
    const from = Number(/from (\d+)/.exec(stdout)[1]);
    const least = Math.max(told, reached);
    assert.ok(
      from === least || from === least + 1,
      `${where}: step ${least} was saved, but it resumed from ${from}`,
    );
    assert.equal(stdout, expectedWalk(RANKS, from, (reached = from + 1)), where);
    assert.equal(namesIn(saved).length, Math.min(reached, 2), `${where}: what the kill left is cleared away`);
    if (seed % KILLS_A_FOLDER > 0) continue;
    rmSync(saved, { recursive: true, force: true });
    reached = 0;
  }
  rmSync(base, { recursive: true, force: true });
  return insides;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [kills = 200, firstSeed] = process.argv.slice(2).map(Number);
  const insides = await killAtRandom(kills, firstSeed);
  console.log(`${kills} kills, ${insides} of them inside checkpointJob: each resumed to the right result`);
}
