import t from 'tap';
import { launchers } from '../support/launchers.js';
import { root } from '../support/run.js';

const node = process.execPath;
const bareRank = `${root}test/bootstrap/programs/pmi-bare-rank.js`;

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
  });
}
