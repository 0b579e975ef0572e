// What real adapters and fabrics do that soft-RoCE does not, on the model adapter.
import t from 'tap';
import { modelAdapter, skipModel, withLockLimit } from '../../support/model-adapter.js';
import { expectChecks, program, runOnFabric } from './checks.js';

const MIB = 2 ** 20;
const test = (name, body) => t.test(name, { skip: skipModel() }, body);
const pair = (t, description) => modelAdapter(t, { hosts: 2, ...description });
/** A path that passes nothing then fails soon. */
const IMPATIENT = ['--give-up', '3'];

async function expectQuiet(t, model, name, options) {
  const { ranks, stderr } = await runOnFabric(t, model, name, { flags: IMPATIENT, ...options });
  t.equal(stderr, '', 'no rail fails');
  return ranks;
}

async function expectRailCheck(t, model, name) {
  expectChecks(t, await model.run(process.execPath, [program('rail-quirks'), name]), 1);
}

test('partitions', async (t) => {
  await t.test('a full member is used, wherever each table has it', async (t) => {
    const model = pair(t, { quirks: ['limitedPkey'] });
    await expectQuiet(t, model, 'all-to-all');
    t.match(
      [0, 1].map((rank) => model.counts({ rank }).last),
      [{ pkeyIndex: 1 }, { pkeyIndex: 2 }],
    );
    t.equal(model.counts().droppedByPkey, 0);
  });

  await t.test('--verbs-pkey picks one, or says that the port lacks it', async (t) => {
    const model = pair(t, { pkeys: [0xffff, 0x8001, 0x8002] });
    await expectQuiet(t, model, 'all-to-all', { flags: ['--verbs-pkey', '0x8002'] });
    t.equal(model.counts().last.pkeyIndex, 2);
    const job = ['run', '-n', '2', '--btl', 'verbs', '--verbs-pkey', '7', program('fabric-jobs')];
    t.match(await model.hawser(job), {
      status: 1,
      stderr: 'model0 is not in the partition 0x7 of --verbs-pkey',
    });
  });
});

test('classes of traffic', async (t) => {
  await t.test("the site's traffic class is the default", async (t) => {
    const model = pair(t, { quirks: ['trafficClass'] });
    await expectQuiet(t, model, 'all-to-all');
    t.match(model.counts(), { droppedByClass: 0, last: { trafficClass: 106 } });
  });

  await t.test('settings give the class and the service level', async (t) => {
    const model = pair(t, { link: 'roce', quirks: ['serviceLevel'] });
    const flags = ['--verbs-traffic-class', '96', '--verbs-service-level', '3'];
    await expectQuiet(t, model, 'all-to-all', { flags });
    t.match(model.counts(), { droppedByClass: 0, last: { trafficClass: 96, serviceLevel: 3 } });
  });
});

test('patience', async (t) => {
  await t.test('a path that stalls for seconds keeps its queue pairs and its reads', async (t) => {
    const model = pair(t);
    await expectQuiet(t, model, 'stall', { flags: [] });
    const { droppedByLink, retriesExceeded, last } = model.counts();
    t.ok(droppedByLink > 0, 'the stall fired');
    t.strictSame([retriesExceeded, last.timeout], [0, 18]);
  });

  await t.test('traffic leaves a silent rail, and returns to the same queue pairs', async (t) => {
    const model = pair(t, { devices: 2 });
    await runOnFabric(t, model, 'silence', { flags: ['--verbs-ack-timeout', '19'] });
    t.ok(model.counts().droppedByLink > 0, 'the cut fired');
  });
});

test('peers that compute', async (t) => {
  await t.test('one is probed once', async (t) => {
    const ranks = await expectQuiet(t, pair(t), 'probes');
    t.equal(ranks.find(({ sends }) => sends).sends, 2, 'the message and one probe');
  });

  await t.test('ten that complete no send leave the way to another open', async (t) => {
    const model = modelAdapter(t, { hosts: 12 });
    await runOnFabric(t, model, 'starve', { size: 12, flags: ['--verbs-ack-timeout', '19'] });
    t.ok(model.counts().droppedByLink > 0, 'their sends were held up');
  });
});

test('separate fabrics with one subnet prefix', async (t) => {
  const devices = (...fabrics) => fabrics.map((fabric) => ({ fabric }));

  await t.test('a port that is down shifts no other pair', async (t) => {
    const hosts = { a: { devices: [{ up: false }, {}] }, b: { devices: 2 } };
    const model = modelAdapter(t, { quirks: ['separateFabrics'], hosts });
    t.match(await expectQuiet(t, model, 'all-to-all'), [{ carriers: ['model1'] }, { carriers: ['model1'] }]);
    t.equal(model.counts().droppedByAddress, 0);
  });

  await t.test('ports that are cabled crosswise are paired again', async (t) => {
    const hosts = { a: { devices: devices('x', 'y') }, b: { devices: devices('y', 'x') } };
    const model = modelAdapter(t, { hosts, timeoutDivisor: 200 });
    await runOnFabric(t, model, 'all-to-all');
    t.ok(model.counts().droppedByAddress > 0, 'the first pairs failed');
  });

  await t.test('a pair that never works is tried ever less often', async (t) => {
    const hosts = { a: { devices: devices('x', 'y') }, b: { devices: devices('x', 'z') } };
    const model = modelAdapter(t, { hosts, timeoutDivisor: 2000 });
    const { ranks } = await runOnFabric(t, model, 'for a while');
    const tries = model.counts({ where: 'a/model1' }).queuePairs / 2;
    // The wait doubles from 50 ms.
    const most = Math.ceil(Math.log2(ranks[0].ms / 50)) + 2;
    t.ok(tries >= 2 && tries <= most, `${tries} tries, of at most ${most}`);
  });
});

test('a completion queue that cannot be resized serves many peers', async (t) => {
  const model = modelAdapter(t, { hosts: 8, quirks: ['noResizeCq'] });
  await expectQuiet(t, model, 'all-to-all', { size: 8, flags: ['--verbs-receive-buffers', '4'] });
  t.equal(model.counts().calls.resize_cq, 0);
  t.ok(model.counts({ rank: 0 }).calls.create_cq > 1, 'the first queue was too small');
});

test('a closed queue pair gives back the shared buffer that it holds', async (t) => {
  const model = modelAdapter(t, { quirks: ['lateFlush'] });
  await expectRailCheck(t, model, 'closed connections');
  t.ok(model.counts().lateFlushes >= 20);
});

test('no path test meets a queue pair that is not ready', (t) =>
  expectRailCheck(t, modelAdapter(t, {}), 'a held answer'));

test('a late put lands nowhere, though its key is issued again', async (t) => {
  for (const name of ['a cancelled put', 'an abandoned key'])
    await expectRailCheck(t, modelAdapter(t, { quirks: ['reusedKeys', 'noWindows'] }), name);
});

test('an adapter with no shared receive queue', async (t) => {
  const model = modelAdapter(t, { hosts: 4, quirks: ['noSrq'] });
  await expectQuiet(t, model, 'all-to-all', { size: 4 });
  await expectQuiet(t, model, 'one-way');
  t.match(model.counts(), { notReady: 0, calls: { create_srq: 0, post_recv: /^[1-9]/ } });
});

test('an adapter that claims memory windows and has none', async (t) => {
  const model = pair(t, { quirks: ['falseWindows'] });
  t.match((await model.hawser(['info'])).stdout, /memory windows\W+(no|false)/i);
  await expectRailCheck(t, model, 'no windows');
});

test('packets', async (t) => {
  await t.test('none is empty', async (t) => {
    const model = pair(t, { quirks: ['noEmptyMessages'] });
    await expectQuiet(t, model, 'one-way');
    t.equal(model.counts().refusedEmpty, 0);
  });

  await t.test('a switch with too small an MTU fails the path test, and no message', async (t) => {
    const model = pair(t, { quirks: ['smallSwitch'], timeoutDivisor: 100 });
    const { ranks, stderr } = await runOnFabric(t, model, 'for a while', { btl: 'verbs,tcp' });
    t.match(stderr, /the path test [^\n]*though a packet shorter than its 4096 bytes came through/);
    t.strictSame(
      ranks.map(({ carriers }) => carriers),
      [['tcp'], ['tcp']],
    );
  });
});

test('queues and pages fit the locked-memory limit', async (t) => {
  for (const quirks of [['lockedQueues'], ['lockedQueues', 'largePages']]) {
    const model = modelAdapter(t, { hosts: 20, quirks });
    await expectQuiet(t, model, 'late peers', { size: 20, flags: [], prefix: withLockLimit(8 * MIB) });
    const { mostPinnedBytes } = model.counts({ rank: 0 });
    t.ok(mostPinnedBytes > 6 * MIB, `${mostPinnedBytes} bytes were locked`);
  }
});
