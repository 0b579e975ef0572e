// Many ranks and many buffers, on the model adapter.
import t from 'tap';
import { modelAdapter, skipModel } from '../../support/model-adapter.js';
import { runOnFabric } from './checks.js';

const MIB = 2 ** 20;
const test = (name, body) => t.test(name, { skip: skipModel() }, body);

test('64 ranks, all to all', async (t) => {
  const model = modelAdapter(t, { hosts: 64, profile: 'bnxt_re' });
  await runOnFabric(t, model, 'all-to-all', { size: 64 });
  t.ok(model.counts().queuePairs >= 2 * 64 * 63);
});

test('a rank computes for 10 s while 48 send to it, and they reach another meanwhile', async (t) => {
  const model = modelAdapter(t, { hosts: 50, profile: 'mlx5-ib' });
  const { stderr } = await runOnFabric(t, model, 'flood', { size: 50 });
  t.equal(stderr, '');
  t.ok(model.counts().notReady > 0, 'it ran out of buffers');
  t.equal(model.counts().retriesExceeded, 0);
});

test('over 50,000 distinct long buffers, pinned memory levels off', async (t) => {
  const { ranks } = await runOnFabric(t, modelAdapter(t, { hosts: 2 }), 'distinct buffers');
  for (const { registrations, pinned, rss } of ranks) {
    t.ok(registrations >= 50_000, 'each was registered');
    // They are 3 GiB in all.
    t.ok(Math.max(...pinned) < 96 * MIB, `at most ${Math.max(...pinned)} bytes are pinned`);
    t.ok(rss < 512 * MIB, `${rss} bytes are resident`);
  }
});

test('a buffer that the program drops is freed and unpinned', async (t) => {
  await runOnFabric(t, modelAdapter(t, { hosts: 2 }), 'dead buffers', {
    env: { NODE_OPTIONS: '--expose-gc' },
  });
});
