import t from 'tap';
import { Slab } from '../../dist/lib/base/slab.js';

t.test('memory is reused only once the last array taken is given back', async (t) => {
  for (const length of [100, 30_000, 500_000]) {
    const slab = new Slab();
    const [first, second] = [1, 2].map((byte) => slab.take(length).fill(byte));
    slab.giveBack(first);
    const third = slab.take(length).fill(3);
    t.ok(second.every((byte) => byte === 2));
    slab.giveBack(third);
    slab.giveBack(third);
    const [fourth, fifth] = [4, 5].map((byte) => slab.take(length).fill(byte));
    t.same([third[0], second[0], fourth[0], fifth[0]], [4, 2, 4, 5]);
  }
});
