// What `hawser info` says of adapters, on the model.
import t from 'tap';

import { modelAdapter, skipModel } from '../../support/model-adapter.js';

const test = (name, body) => t.test(name, { skip: skipModel() }, body);
/** Keeps the environment, which has the model in it. */
const RSH = `sh -c 'exec sh -c "$1"'`;
const BETWEEN = ['info', '--host', 'a,b', '--rsh', RSH, '--btl', 'verbs'];

test('it shows what was chosen, and why', async (t) => {
  const info = async (profile) => (await modelAdapter(t, { devices: 3, profile }).hawser(['info'])).stdout;
  const infiniBand = await info('mlx5-ib');
  t.match(infiniBand, /partitions +0x8012 \(full member\), 0x7fff \(limited member\)/);
  t.match(
    infiniBand,
    /verbs mlx5_0[^]*use +in use, as the fastest and nearest[^]*verbs mlx5_2[^]*use +standby/,
  );
  t.match(await info('mlx5-roce'), /traffic class +106, from sysfs/);
  t.match(await info('irdma'), /for each peer, since the adapter has no shared receive queues/);
});

test('it tests and times RDMA on every rail, and names a port that reaches nothing', async (t) => {
  const devices = (...fabrics) => ({ devices: fabrics.map((fabric) => ({ fabric })) });
  const model = modelAdapter(t, {
    hosts: { a: devices('x', 'y'), b: devices('x', 'z') },
    timeoutDivisor: 100,
  });
  const { status, stdout } = await model.hawser(BETWEEN);
  t.equal(status, 0);
  t.match(
    stdout,
    /model0 to model0 +ok, round trip [\d.]+ us; RDMA of 1 MiB: write [\d.]+ MB\/s, read [\d.]+ MB/,
  );
  t.match(stdout, /model0 to model1 +no path, and none needed/);
  t.match(stdout, /model1 to model1 +FAILED[^]*verbs model1 from .* fails: .*path test/);
  t.ok(model.counts({ where: 'model0' }).readBytes >= 2 ** 20);
});
