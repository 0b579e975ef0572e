import t from 'tap';
import { ROUTES, scene } from './job.js';

for (const [route, ranks] of [
  ['direct', 2],
  ['direct', 3],
  ['message', 2],
]) {
  t.test(`${route}, ${ranks} ranks: no sum is lost between accumulates and Atomics`, async (t) => {
    const [wrong] = await scene('races', 'sums', { ...ROUTES[route], ranks });
    t.equal(wrong, 0);
  });
}
