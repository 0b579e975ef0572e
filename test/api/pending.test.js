import t from 'tap';
import { root, run } from '../support/run.js';
import { reportsOf } from './job.js';

for (const flags of [[], ['--recover']]) {
  const alone = async (scene) => (await reportsOf('pending', scene, { ranks: 1, btl: 'self', flags }))[0];

  t.test(`every wait and test reports each Pending once, among messages and holes ${flags}`, async (t) => {
    t.strictSame(await reportsOf('pending', 'lists', { flags }), [9, 9]);
  });

  t.test(`null and undefined are inactive requests ${flags}`, async (t) => {
    t.equal(await alone('holes'), 7);
  });

  t.test(`a Pending is active until it has been awaited or reported ${flags}`, async (t) => {
    t.strictSame(await alone('activity'), ['nothing', 'inspected', 'unfinished']);
  });

  t.test(`a report settles the promise at once ${flags}`, async (t) => {
    t.equal(await alone('settling'), 'first');
  });

  t.test(`only a failure that nothing reported is an unhandled rejection ${flags}`, async (t) => {
    const once = ['HAWSER_INVALID_RANK'];
    t.strictSame(await alone('failures'), { ignored: once, second: once, passedOver: once });
  });

  t.test(`reported Pendings do not pile up while the event loop is kept waiting ${flags}`, async (t) => {
    const megabytes = await alone('growth');
    t.ok(megabytes < 2, `${megabytes} MB`);
  });
}

t.test('a reported Pending does not stand in the way of a checkpoint', async (t) => {
  t.strictSame(await reportsOf('pending', 'checkpointAfterReport', { flags: ['--recover'] }), ['ok', 'ok']);
});

for (const btl of ['sm', 'tcp']) {
  t.test(`test, waitSync and progress each finish a long collective on ${btl}`, async (t) => {
    t.strictSame(await reportsOf('pending', 'overlap', { btl, ranks: 3 }), [true, true, true]);
  });

  t.test(`progress connects, moves and times out on ${btl}, and is harmless outside a job`, async (t) => {
    const expected = ['HAWSER_TIMEOUT', true];
    t.strictSame(await reportsOf('pending', 'progressAlone', { btl }), [expected, expected]);
  });

  t.test(`a sparse exchange polls until its barrier finishes on ${btl}`, async (t) => {
    t.strictSame(await reportsOf('pending', 'sparseExchange', { btl, ranks: 4 }), [0, 0, 0, 0]);
  });

  t.test(`a sparse exchange on ${btl} replays poll for poll after a kill`, async (t) => {
    const options = { btl, ranks: 4, flags: ['--recover'], args: [2] };
    t.strictSame(await reportsOf('pending', 'sparseExchange', options), [0, 0, 1, 0]);
  });
}

t.test("Pendings leave V8's fast paths for all other promises on", async (t) => {
  const invalidated = async (last) => {
    const source = `const world = await (await import('hawser')).init(); await world.barrier().then(); ${last}`;
    const args = ['--trace-protector-invalidation', '--input-type=module', '-e', source];
    return (await run(process.execPath, args, { cwd: root })).stdout;
  };
  t.notMatch(await invalidated('await Promise.all([world.barrier()])'), /Promise(Species|Then|Resolve)/);
  t.match(await invalidated('Promise.resolve().constructor = Promise'), /PromiseSpecies/);
});
