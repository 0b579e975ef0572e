//   HAWSER_TEST_LAPS   more jobs with random kills
import { readdirSync } from 'node:fs';
import t from 'tap';
import { root } from '../support/run.js';
import { doomed, randomPlan, restartsIn } from '../vprotocol/host/support.js';
import { folderFor, job } from './support.js';

const LAPS = Number(process.env.HAWSER_TEST_LAPS ?? 3);
const STEPS = 6;

async function recover(t, args, ranks, restarts, before = []) {
  const folder = folderFor(t);
  const { status, stderr, reports } = await job(folder, 'replays', args, {
    ranks,
    flags: ['--recover'],
    before,
  });
  t.equal(status, 0, 'the job ends well', { stderr });
  t.equal(restartsIn(stderr), restarts);
  return { reports, files: readdirSync(folder) };
}

for (let seed = 1; seed <= LAPS; seed++) {
  t.test(
    `ranks that are killed as they read and replace one file finish with the right one: ${seed}`,
    async (t) => {
      const [program, plan] = doomed(randomPlan(seed, 4, 60));
      const outcome = await recover(t, ['count', STEPS], 4, 3, [`${root}${program}`, plan]);
      t.same(outcome, { reports: new Array(4).fill(STEPS), files: ['field.npy'] });
    },
  );
}

t.test('a replay has the same outcomes, and writes nothing again', async (t) => {
  const { reports } = await recover(t, ['outcomes'], 2, 2);
  for (const { errors, ...rest } of reports) {
    t.match(errors, [
      /^ok$/,
      /^HAWSER_STORAGE EFBIG: rank 1/,
      /^HAWSER_STORAGE ENOENT/,
      /^HAWSER_STORAGE ENOENT/,
    ]);
    t.same(rest, { sameFile: true, files: ['field.npy', 'witness.npy'] });
  }
});

t.test('a rename that was not logged still counts', async (t) => {
  t.same(await recover(t, ['renamed'], 2, 1), { reports: [5, 5], files: ['field.npy'] });
});

t.test('a replay never reads a file that something else has changed', async (t) => {
  const { status, stderr } = await job(folderFor(t), 'replays', ['changed'], {
    ranks: 2,
    flags: ['--recover'],
  });
  t.equal(status, 1);
  t.match(stderr, /HAWSER_UNRECOVERABLE: .*field.npy has changed or gone/);
});
