import t from 'tap';
import { runJob } from './support.js';

t.setTimeout(600_000);

t.test('a rank in a ring of 64 holds what it holds in a ring of 4', { timeout: 300_000 }, async (t) => {
  const ring = async (size) =>
    JSON.parse((await runJob(t, ['-n', size, 'test/launcher/programs/ring.js'])).stdout);
  const [small, large] = [await ring('4'), await ring('64')];
  t.same([small.token, large.token], [4, 64]);
  // A peer that has left by then has taken its descriptors with it.
  t.ok(
    large.descriptors <= small.descriptors + 8,
    `${small.descriptors} and ${large.descriptors} descriptors`,
  );
  t.ok(large.megabytes <= small.megabytes + 8, `${small.megabytes} and ${large.megabytes} MB`);
});
