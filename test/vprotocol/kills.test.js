import t from 'tap';
import { run } from '../support/run.js';

t.test('1,000 random jobs survive their kills', async (t) => {
  const { status, stdout, stderr } = await run(process.execPath, ['test/vprotocol/kills/run.js', '1-1000'], {
    timeoutMs: 550_000,
  });
  t.equal(stderr, '');
  t.equal(status, 0);
  const totals = JSON.parse(stdout);
  t.equal(totals.seeds, 1000);
  for (const moment of [
    'step',
    'several',
    'all',
    'replay',
    'logging',
    'checkpoint',
    'finalize',
    'restores',
  ]) {
    t.ok(totals[moment] > 100, `${moment}: ${totals[moment]}`);
  }
});
