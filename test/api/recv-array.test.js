import t from 'tap';
import { job, reportsOf } from './job.js';

const alone = { ranks: 1, btl: 'self' };

for (const options of [{ btl: 'sm' }, { btl: 'tcp' }, { flags: ['--recover'] }]) {
  t.test(`any class and length arrives in a buffer of its own: ${Object.values(options)}`, async (t) => {
    const { reports, stderr } = await job('recv-array', 'types', options);
    t.strictSame({ reports, stderr }, { reports: [70, 0], stderr: '' });
  });
}

t.test('receives that wait together each take one whole message', async (t) => {
  t.strictSame(await reportsOf('recv-array', 'racing', alone), [[5, 50_000, 1]]);
});

for (const flags of [[], ['--recover']]) {
  t.test(`errors name their cause, and a bad call or giving up takes no message ${flags}`, async (t) => {
    t.strictSame(await reportsOf('recv-array', 'errors', { ...alone, flags }), [['enough', 9]]);
  });
}
