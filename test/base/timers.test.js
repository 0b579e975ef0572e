import t from 'tap';
import { Timers } from '../../dist/lib/base/timers.js';

t.test('a timer fires once, at its latest deadline, and may restart itself or stop another', async (t) => {
  let now = 0;
  const fired = [];
  const timers = new Timers(() => now);
  const note = (name, then) => timers.create(() => (fired.push(`${name}@${now}`), then?.()));
  const moved = note('moved');
  const repeating = note('repeating', () => now < 6 && repeating.start(3));
  const stopper = note('stopper', () => stopped.stop());
  const stopped = note('stopped');
  moved.start(1);
  moved.start(5);
  repeating.start(3);
  stopper.start(4);
  stopped.start(4);

  while (timers.nextDeadline !== Infinity) timers.run((now = timers.nextDeadline));
  t.same(fired, ['repeating@3', 'stopper@4', 'moved@5', 'repeating@6']);
});
