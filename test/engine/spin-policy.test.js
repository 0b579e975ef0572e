import t from 'tap';
import { SpinPolicy } from '../../dist/lib/engine/spin-policy.js';

/** A machine on which a yield runs another task for `otherMs()`, if that is more than 0. */
function machine({ spinMs, otherMs = () => 0 }) {
  const counts = { now: 0, yields: 0, preemptions: 0 };
  const policy = new SpinPolicy(spinMs, () => counts.now, {
    yieldCpu() {
      counts.yields++;
      counts.now += 0.001 + otherMs();
      if (otherMs() > 0) counts.preemptions++;
    },
    preemptions: () => counts.preemptions,
  });
  /** How long a wait for nothing polls before it sleeps. */
  const spin = () => {
    const start = counts.now;
    do counts.now += 0.001;
    while (policy.keepSpinning(counts.now - start, counts.now));
    return counts.now - start;
  };
  return { policy, spin, counts };
}

t.test('a free CPU is polled for 2 ms, or as long as was asked', async (t) => {
  t.equal(Math.round(machine({}).spin()), 2);
  t.equal(Math.round(machine({ spinMs: 7 }).spin()), 7);
  t.notOk(machine({ spinMs: 0 }).policy.cpuIsFree);
});

t.test('a shared CPU is yielded at the first vain poll, until it is free again', async (t) => {
  let otherMs = 0.002;
  const { policy, spin, counts } = machine({ otherMs: () => otherMs });
  spin();
  t.notOk(policy.cpuIsFree);
  const before = counts.yields;
  t.ok(policy.keepSpinning(0, counts.now));
  t.equal(counts.yields, before + 1);
  otherMs = 0;
  spin();
  t.ok(policy.cpuIsFree);
});

t.test("one long step of another rank's is not taken for a hog", async (t) => {
  const steps = [3, 0.002];
  const { policy, counts } = machine({ otherMs: () => steps[Math.min(counts.yields - 1, 1)] });
  policy.giveWay(counts.now);
  t.ok(policy.keepSpinning(0.1, counts.now));
  t.equal(counts.yields, 2);
});

t.test('beside a task that never yields back, a rank sleeps where it would have yielded', async (t) => {
  const { spin, counts } = machine({ otherMs: () => 3 });
  spin();
  spin();
  const before = counts.yields;
  t.ok(spin() < 0.05);
  t.equal(counts.yields, before);
});
