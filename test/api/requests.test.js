import t from 'tap';
import { reportsOf } from './job.js';

const alone = { ranks: 1, btl: 'self' };

for (const flags of [[], ['--recover']]) {
  t.test(`any order of calls on requests agrees with the model ${flags}`, async (t) => {
    const [seen] = await reportsOf('requests', 'random', { ...alone, flags, args: [1000] });
    for (const [situation, count] of Object.entries(seen)) t.ok(count > 0, `${situation}: ${count}`);
  });
}

t.test('a request that was over at its start does not starve the others', async (t) => {
  t.strictSame(await reportsOf('requests', 'busyList', alone), [[0, 1]]);
});

t.test('startAll starts none if one cannot start', async (t) => {
  t.strictSame(await reportsOf('requests', 'startAllOrNone', alone), [
    { codes: ['HAWSER_BUFFER_DETACHED', 'HAWSER_INVALID_ARGUMENT'], started: false },
  ]);
});
