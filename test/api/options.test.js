import t from 'tap';
import { reportsOf } from './job.js';

t.test('an option that a call does not know is an error that names it', async (t) => {
  const [outcomes] = await reportsOf('options', 'all', { ranks: 1, btl: 'self' });
  t.ok(Object.keys(outcomes).length > 90);
  for (const [call, outcome] of Object.entries(outcomes)) t.equal(outcome, 'HAWSER_INVALID_ARGUMENT', call);
});
