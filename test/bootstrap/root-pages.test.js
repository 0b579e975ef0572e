import { randomBytes, randomInt } from 'node:crypto';
import t from 'tap';
import { createPoller } from '../../dist/lib/base/epoll.js';
import { Timers } from '../../dist/lib/base/timers.js';
import { Member } from '../../dist/lib/bootstrap/root/member.js';
import { PAGE_BYTES } from '../../dist/lib/bootstrap/root/protocol.js';
import { Root } from '../../dist/lib/bootstrap/root/root.js';

t.test('300 members get every card, in pages, and rank 0 is released last', async (t) => {
  const size = 300;
  const host = { poller: createPoller(), timers: new Timers(() => performance.now()), warn: () => {} };
  const address = `127.${randomInt(1, 255)}.${randomInt(256)}.1`;
  const place = { root: address, port: 7300, size, secret: randomBytes(16) };
  const patience = { joinMs: 120_000, giveUpMs: 120_000 };
  const cards = Array.from({ length: size }, (_, rank) => ({ card: `${rank}`.padEnd(400, '"') }));
  t.ok(size * 400 > 3 * PAGE_BYTES);

  const [got, released, failures] = [new Set(), [], []];
  const members = cards.map(
    (entries, rank) =>
      new Member(host, { ...place, rank }, patience, entries, {
        resolve: async () => [address],
        formed(all) {
          got.add(JSON.stringify(all));
          members[rank].leave();
        },
        released: () => released.push(rank),
        failed: (reason) => failures.push(reason),
      }),
  );
  const root = new Root(host, address, place, patience);
  while (released.length < size && failures.length === 0) {
    host.timers.run(performance.now());
    await host.poller.wait(1);
  }
  root.close(() => host.poller.close());
  host.timers.run(performance.now());

  t.strictSame(failures, []);
  t.ok(got.size === 1 && got.has(JSON.stringify(cards)));
  t.equal(released.at(-1), 0);
});
