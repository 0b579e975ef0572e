import t from 'tap';
import { reportsOf } from './job.js';

t.test('sendrecv is safe for any overlap of any two kinds of data', async (t) => {
  t.strictSame(await reportsOf('overlap', 'sendrecv', { ranks: 3 }), [16, 16, 16]);
});

t.test('so is every collective', async (t) => {
  t.strictSame(await reportsOf('overlap', 'collectives', { ranks: 3 }), [10, 10, 10]);
});
