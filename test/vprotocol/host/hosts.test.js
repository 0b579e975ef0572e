import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import t from 'tap';
import { skipHosts, testHosts } from '../../support/hosts.js';
import { checkFarm, programs } from './support.js';

const JOBS = 700;

/** Runs the farm on three hosts, and loses the master's once it is well under way. */
async function loseTheMaster(t, flags, checkpointEvery) {
  const rig = await testHosts(t, { names: ['a', 'b', 'c'], links: 1 });
  const farm = [`${programs}/farm.js`, JOBS, 'sync', checkpointEvery, 300].map(String);
  const job = rig.launch(['--recover', '--host', 'a,b,c', ...flags, ...farm]);
  while (!job.output.stdout.includes('job 300 '))
    await Promise.race([
      once(job.child.stdout, 'data'),
      job.finished.then(({ stderr }) => Promise.reject(new Error(stderr))),
    ]);
  await rig.a.lose();
  return job.finished;
}

t.test('a lost host', { skip: skipHosts() }, async (t) => {
  await t.test('its rank goes on elsewhere, from a shared checkpoint', async (t) => {
    const shared = t.testdir();
    const result = await loseTheMaster(t, ['--checkpoint-dir', shared], 200);
    checkFarm(t, result, JOBS);
    t.match(result.stderr, /rank 0/);
    t.same(readdirSync(shared), []);
  });

  await t.test('or from the start, if it has no checkpoint', async (t) => {
    checkFarm(t, await loseTheMaster(t, [], Infinity), JOBS);
  });

  await t.test('if its checkpoint went with it, the job ends and says what to do', async (t) => {
    const { status, stderr } = await loseTheMaster(t, [], 200);
    t.equal(status, 1);
    t.match(stderr, /HAWSER_UNRECOVERABLE: rank 0 cannot be recovered.*--checkpoint-dir/);
  });
});
