import t from 'tap';
import { hawser, root } from '../support/run.js';

for (const flags of [[], ['--spin', '0', '--btl', 'tcp', '--recover']]) {
  t.test(`time spent waiting is counted, and the program's own is not ${flags.join(' ')}`, async (t) => {
    const program = `${root}test/diagnostics/programs/waits.js`;
    const { status, stdout, stderr } = await hawser(['run', '-n', '2', '--stats', ...flags, program]);
    t.equal(status, 0, stderr);
    const spent = JSON.parse(stdout);
    for (const name of ['sync', 'awaited', 'collective']) {
      const { waitMs, elapsedMs } = spent[name];
      t.ok(waitMs > elapsedMs / 3 && waitMs < elapsedMs + 1, `${name}: ${waitMs} of ${elapsedMs} ms`);
    }
    t.equal(spent.computing.waitMs, 0);
    t.equal(spent.sleeping.waitMs, 0);
    const { waitMs, elapsedMs } = spent.overlapping;
    t.ok(elapsedMs - waitMs >= 149, `computing with a promise pending: ${waitMs} of ${elapsedMs} ms`);

    const row = /rank +elapsed ms +waiting ms +waiting %\n +0 +([\d,]+) +([\d,]+) +\d+\n +1 .*\n +all /.exec(
      stderr,
    );
    const [elapsed, waiting] = row.slice(1).map((text) => Number(text.replaceAll(',', '')));
    t.ok(waiting >= spent.sync.waitMs + spent.awaited.waitMs && waiting < elapsed);
  });
}
