import { LocalRank } from '../runtime/local-rank.js';
import { loadTransports } from '../runtime/transports.js';
import { examineHost } from './host.js';
import { RailTester } from './rail-test.js';
import { RANK_MARKER, type RankResult } from './report.js';

const LONGEST_SLEEP_MS = 20;

/** One rank of `hawser info --host`. It tests its rails to every later rank, and answers the earlier ones. */
export async function examineAsRank(): Promise<void> {
  const host = await examineHost();
  await loadTransports();
  const rank = new LocalRank();
  const { bootstrap, btls, cards, poller, timers } = rank;
  const tester = new RailTester(timers.now);

  const fence = (step: () => void): void => {
    let passed = false;
    bootstrap.fence((error) => {
      if (error !== undefined) throw error;
      passed = true;
    });
    while (!passed) step();
  };
  const awaitEvents = (): void => {
    const idle = !tester.timing && btls.every((btl) => btl.poll() === 0 && btl.arm());
    poller.wait(idle ? LONGEST_SLEEP_MS : 0);
    for (const btl of btls) btl.disarm();
    for (const btl of btls) btl.poll();
    timers.run(timers.now());
  };

  cards.publish(Object.fromEntries(btls.map(({ name, address }) => [name, address])), false);
  fence(() => poller.wait(Infinity));
  for (const btl of btls) btl.start(tester);
  for (let peer = bootstrap.rank + 1; peer < bootstrap.size; peer++) {
    for (const rail of btls.flatMap((btl) => btl.railsTo(peer))) tester.add(rail);
  }
  while (!tester.advance()) awaitEvents();
  fence(() => {
    tester.advance();
    awaitEvents();
  });
  const result: RankResult = { rank: bootstrap.rank, host, rails: tester.results() };
  tester.close();
  console.log(RANK_MARKER + JSON.stringify(result));
  rank.close();
}
