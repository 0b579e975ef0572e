import t from 'tap';
import { WaitClock } from '../../dist/lib/engine/wait-clock.js';

const POLL_MS = 0.0001;

/** Spins as `Progress.spin` does, on a clock that only polls advance. */
function spinAll(lengths) {
  let [now, readings] = [0, 0];
  const clock = new WaitClock(() => (readings++, now));
  for (const polls of lengths) {
    for (let poll = 0; poll < polls; poll++, now += POLL_MS)
      if (poll === clock.sampleAt || poll % 32 === 31) clock.spinning(poll);
    if (polls > 1) clock.spun(polls);
    now += 5;
  }
  return { polls: Math.round(clock.totalMs / POLL_MS), readings };
}

t.test('spins of any length add up, without their first polls or the time between them', async (t) => {
  const lengths = Array.from({ length: 600 }, (_, index) => 1 + ((index * 37) % 200));
  t.equal(
    spinAll(lengths).polls,
    lengths.reduce((sum, polls) => sum + polls - 1, 0),
  );
});

t.test('few short spins read the clock', async (t) => {
  t.strictSame(spinAll(Array(3100).fill(10)), { polls: 3100 * 9, readings: 200 });
});
