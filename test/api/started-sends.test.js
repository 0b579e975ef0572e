import t from 'tap';
import { reportsOf } from './job.js';

async function arrives(t, btl, starter, bursts, flags = []) {
  const args = [t.testdir(), starter, ...bursts];
  const reports = await reportsOf('started-sends', 'bursts', { btl, args, flags });
  t.same(
    reports[1],
    bursts.map((burst) => parseInt(burst)),
  );
}

for (const starter of ['isend', 'startAll']) {
  for (const btl of ['sm', 'tcp']) {
    t.test(`${btl}: what ${starter} starts arrives while the sender computes`, (t) =>
      arrives(t, btl, starter, ['1x8', '10x8', '1x8', '1x8', '300x100', '3x20001', '2x0']),
    );
  }

  for (const burst of ['80x300001', '3000x8001']) {
    t.test(`tcp: so does more than the sockets hold, by ${starter} of ${burst} bytes`, (t) =>
      arrives(t, 'tcp', starter, [burst], ['--credit', '32M']),
    );
  }
}

t.test('tcp starts its thread only when a burst needs it', async (t) => {
  const [sender] = await reportsOf('started-sends', 'threads', { btl: 'tcp' });
  t.same(sender, { afterLoneSends: 0, afterBurst: 1 });
});
