import t from 'tap';
import { reportsOf } from './job.js';

const DETACHED = 'HAWSER_BUFFER_DETACHED';

for (const btl of ['sm', 'tcp']) {
  t.test(
    `${btl}: a posted buffer that is transferred or shrunk gives an error, never wrong data`,
    async (t) => {
      const [sender, receiver] = await reportsOf('detach', 'all', { btl });
      t.equal(Object.keys(sender).length, 16);
      for (const name of Object.keys(sender)) {
        const { loser, size, matched } = JSON.parse(name);
        const outcome = `${sender[name]} ${receiver[name]}`;
        // A short message may have been copied already, and the program checks its bytes if so.
        const allowed = size === 100 && (loser === 0 || matched) ? ['ok ok'] : [];
        allowed.push(loser === 0 ? `${DETACHED} ${DETACHED}` : `ok ${DETACHED}`);
        t.ok(allowed.includes(outcome), `${name}: ${outcome}`);
      }
    },
  );
}
