import { join } from 'node:path';
import t from 'tap';
import { reportsOf } from './job.js';

const DETACHED = 'HAWSER_BUFFER_DETACHED';

for (const btl of ['sm', 'tcp']) {
  t.test(
    `${btl}: a posted buffer that is transferred or shrunk gives an error, and no stray write`,
    async (t) => {
      const [sender, receiver] = await reportsOf('detach', 'all', { btl });
      t.equal(Object.keys(sender).length, 16);
      for (const name of Object.keys(sender)) {
        const { loser, loss, size, matched } = JSON.parse(name);
        const outcome = `${sender[name]} ${receiver[name]}`;
        // The message may have been copied already, and the program checks its bytes if so.
        const allowed = (loser === 0 ? size === 100 || matched : size === 100 && matched) ? ['ok ok'] : [];
        // A resizable buffer is copied as its send starts.
        if (loser === 0 && loss === 'shrunk') allowed.push(`${DETACHED} ok`);
        else allowed.push(loser === 0 ? `${DETACHED} ${DETACHED}` : `ok ${DETACHED}`);
        // On sm, the receiver may have finished alone.
        if (loser === 0 && btl === 'sm' && size > 100) allowed.push(`${DETACHED} ok`);
        t.ok(allowed.includes(outcome), `${name}: ${outcome}`);
      }
    },
  );

  t.test(
    `${btl}: a send whose buffer is lost while it queues fails its own receive, and no other`,
    async (t) => {
      const [{ outcomes }] = await reportsOf('detach', 'queued', { btl, args: [join(t.testdir(), 'lost')] });
      t.strictSame(outcomes[1], outcomes[0]);
      t.equal(outcomes[0].at(-1), `198 ${DETACHED}`);
    },
  );

  for (const victim of [0, 1]) {
    t.test(`${btl}: lost buffers fail the same calls when rank ${victim} replays`, async (t) => {
      const args = [join(t.testdir(), 'lost'), victim];
      const reports = await reportsOf('detach', 'queued', { btl, args, flags: ['--recover'] });
      t.equal(reports[victim].restarts, 1);
      t.strictSame(reports[victim].outcomes, reports[1 - victim].outcomes);
    });
  }

  t.test(`${btl}: a buffer that is shrunk and grown again gives the bytes as sent`, async (t) => {
    t.equal((await reportsOf('detach', 'regrown', { btl }))[1].length, 6);
  });
}
