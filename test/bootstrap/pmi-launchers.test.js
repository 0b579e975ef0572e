import t from 'tap';
import { launchers } from '../support/launchers.js';
import { root } from '../support/run.js';
import { inSlurm, skipWithoutSlurm } from '../support/slurm.js';

const node = process.execPath;
const bareRank = `${root}test/bootstrap/programs/pmi-bare-rank.js`;
const endings = `${root}test/bootstrap/programs/pmi-endings.js`;
const heat = ['--import', 'hawser/register', 'examples/heat.ts', '--size', '32', '--steps', '20'];

for (const { name, protocol, skip, launch } of launchers) {
  t.test(name, { skip: skip() }, async (t) => {
    await t.test('carries long cards and the secret, and a child is no rank', async (t) => {
      const { status, stdout, stderr } = await launch(3, [node, bareRank, 'parent']);
      t.equal(status, 0, stderr);
      const ranks = stdout.match(/{.*?}/g).map((line) => JSON.parse(line));
      const { secret } = ranks[0];
      t.match(secret, /^[0-9a-f]{64}$/);
      const shared = { name: protocol, size: 3, secret, hostMap: [0, 0, 0], singleHost: '1', child: 'alone' };
      t.strictSame(
        ranks.sort((a, b) => a.rank - b.rank),
        [0, 1, 2].map((rank) => ({ ...shared, rank })),
      );
    });

    if (protocol === 'pmix') {
      await t.test('finds the cards where only the server holds them', async (t) => {
        const env = { PMIX_MCA_gds: 'hash' };
        const { status, stdout, stderr } = await launch(3, [node, bareRank, 'parent'], { env });
        t.equal(status, 0, stderr);
        t.equal(stdout.match(/"hostMap":\[0,0,0\],"singleHost":"1"/g).length, 3);
      });
    }

    await t.test('runs the heat example, which is TypeScript', async (t) => {
      const env = { HAWSER_BTL: protocol === 'pmi' ? 'tcp' : '' };
      const { status, stdout, stderr } = await launch(4, [node, ...heat], { env });
      t.equal(status, 0, stderr);
      t.match(stdout, /on 2 x 2 ranks[^]*heat: ok/);
    });

    await t.test('abort() ends the job', async (t) => {
      const { status } = await launch(3, [node, endings, 'abort']);
      // Slurm kills the step, and reports that.
      if (name.startsWith('srun')) t.ok(status > 0);
      else t.equal(status, 7);
    });

    await t.test('an exception ends the job, and is printed', async (t) => {
      const { status, stderr } = await launch(3, [node, endings, 'throw']);
      t.ok(status > 0);
      t.match(stderr, 'Error: rank 1 fails as asked');
    });

    await t.test('after an early exit its sends arrive, and waiting for more is an error', async (t) => {
      const { status, stdout, stderr } = await launch(3, [node, endings, 'leave']);
      t.equal(status, 0, stderr);
      t.match(stdout, 'rank 0 has 41, then HAWSER_PEER_LEFT');
      t.match(stdout, 'rank 2 has 41, then HAWSER_PEER_LEFT');
    });
  });
}

t.test('inside Slurm', { skip: skipWithoutSlurm() }, async (t) => {
  await t.test('plain srun is refused, with the command to use', async (t) => {
    const { status, stdout, stderr } = await inSlurm(['srun', '-n', '2', node, ...heat]);
    t.equal(status, 1);
    t.equal(stdout, '');
    t.match(stderr, 'srun --mpi=pmi2 -n 2 node PROGRAM');
  });

  await t.test("a program run in an allocation's own shell is one rank", async (t) => {
    const { status, stdout } = await inSlurm(['salloc', '-n', '4', node, ...heat]);
    t.equal(status, 0);
    t.match(stdout, 'on 1 x 1 ranks');
  });

  await t.test('--recover says what to use', async (t) => {
    const env = { HAWSER_RECOVER: '1' };
    const { status, stderr } = await inSlurm(['srun', '--mpi=pmi2', '-n', '2', node, ...heat], { env });
    t.ok(status > 0);
    t.match(stderr, 'use "hawser run --recover PROGRAM"');
  });
});
