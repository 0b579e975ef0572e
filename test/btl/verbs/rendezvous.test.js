// What a long message costs, counted by the model adapter.
import t from 'tap';
import { modelAdapter, skipModel } from '../../support/model-adapter.js';
import { expectChecks, program, runOnFabric } from './checks.js';

const MIB = 2 ** 20;
const test = (name, body) => t.test(name, { skip: skipModel() }, body);

test('1 MiB between the same two arrays is read in place, in either form', async (t) => {
  const model = modelAdapter(t, { hosts: 2 });
  const { ranks } = await runOnFabric(t, model, 'counted');
  for (const { rank, blocking, awaited } of ranks) {
    for (const each of [blocking, awaited]) {
      t.match(each, { readBytes: rank * MIB, writes: 0, registrations: 0 });
      t.ok(each.sendBytes < 1024, 'no part of it is sent');
    }
  }
  const { registrations, relaxedRegistrations } = model.counts();
  t.equal(relaxedRegistrations, registrations, 'all memory has relaxed ordering');
});

test('a receive ends while its sender computes', async (t) => {
  await runOnFabric(t, modelAdapter(t, { hosts: 2 }), 'sender computes');
});

test('--verbs-checksum 0 holds between two ranks that both say so', async (t) => {
  const result = await modelAdapter(t).run(process.execPath, [program('rail-quirks'), 'checksums']);
  expectChecks(t, result, 1);
});
