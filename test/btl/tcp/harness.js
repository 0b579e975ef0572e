// Bare tcp transports in one process, on loopback, with a clock that a test can move forward.
import { tcpModule } from '../../../dist/btl/tcp/index.js';
import { Rank } from '../sm/harness.js';

export function openRank(t, rank, cards, { env, ...options } = {}) {
  const opened = new Rank(rank, cards, {
    module: tcpModule,
    env: { HAWSER_SINGLE_HOST: '1', ...env },
    ...options,
  });
  opened.btl.host.sink.placeOf ??= () => undefined;
  opened.card.addresses = { tcp: opened.btl.address };
  let skippedMs = 0;
  opened.timers.now = () => performance.now() + skippedMs;
  opened.skip = (ms) => (skippedMs += ms);
  t.teardown(() => opened.close());
  return opened;
}

export function openPair(t, options) {
  const cards = [];
  return [openRank(t, 0, cards, options), openRank(t, 1, cards, options), cards];
}

/** Runs the ranks until `condition` holds. */
export function until(ranks, condition) {
  while (!condition()) {
    for (const rank of ranks) rank.progress();
    ranks[0].poller.wait(0.2);
  }
}

/** Sends frame `id` as soon as the rail takes it, and waits for it to arrive. */
export function carry(from, to, peer, id, payload) {
  until([from, to], () => from.send(peer, id, payload));
  until([from, to], () => to.frames.at(-1)?.header[0] === id);
  return to.frames.pop();
}

export function news(rank) {
  return rank.events.filter((event) => event !== 'ready');
}
