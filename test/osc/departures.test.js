import t from 'tap';
import { ROUTES, scene } from './job.js';

const LEFT = 'HAWSER_PEER_LEFT';

for (const [route, options] of Object.entries(ROUTES)) {
  for (const how of ['finalize', 'exit']) {
    const play = (name, ranks) => scene('departures', name, { ...options, ranks, args: [how] });

    t.test(`${route}, ${how}: a holder that leaves breaks that lock alone`, async (t) => {
      for (const { later, ...outcomes } of (await play('holder', 3)).slice(0, 2)) {
        t.match(later, /^HAWSER_PEER_LEFT: .*rank 2 left while it held the lock on rank 0/);
        t.strictSame(outcomes, {
          ...{ waiters: [LEFT, LEFT], laterSync: LEFT },
          ...{ released: 'ok', otherPart: 'ok', access: 'ok' },
        });
      }
    });

    t.test(`${route}, ${how}: a waiter that leaves gives up its place`, async (t) => {
      const [behind, holder, leaver] = await play('waiter', 3);
      t.strictSame([...behind, ...holder], ['ok', 'ok', 'ok', 'ok']);
      if (how === 'finalize') t.equal(leaver, 'HAWSER_FINALIZED');
    });

    t.test(`${route}, ${how}: whatever needs a target that has left fails`, async (t) => {
      const reports = await play('target', 3);
      t.equal(reports[0].held, 'ok');
      for (const [rank, { refused, living, got, kept }] of reports.slice(0, 2).entries()) {
        for (const [call, outcome] of Object.entries(refused))
          t.equal(outcome, LEFT, `rank ${rank}: ${call}`);
        t.strictSame({ living, got, kept }, { living: 'ok', got: 1 - rank, kept: rank });
      }
    });

    t.test(`${route}, ${how}: an origin may leave with accesses under way`, async (t) => {
      t.strictSame((await play('origin', 2))[0], { flushed: 7, strays: false, own: 'ok' });
    });
  }
}
