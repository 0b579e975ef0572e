import t from 'tap';
import { ROUTES, scene } from './job.js';

const DETACHED = 'HAWSER_BUFFER_DETACHED';

for (const [route, options] of Object.entries(ROUTES)) {
  t.test(`${route}: an access whose buffer is lost has either finished, or fails its flush`, async (t) => {
    const [accesses] = await scene('detach', 'accesses', options);
    const outcomesOf = (test) => [...new Set(accesses.filter(test).map(({ outcome }) => outcome))].sort();
    t.strictSame(
      outcomesOf(() => true),
      route === 'direct' ? ['ok'] : [DETACHED, 'ok'],
    );
    if (route === 'direct') return;
    t.strictSame(
      outcomesOf(({ access }) => access === 'get'),
      [DETACHED],
      'no get can have finished',
    );
    t.ok(outcomesOf(({ access }) => access === 'put').includes(DETACHED), 'a put was caught under way');
  });

  t.test(`${route}: trying to transfer a part does not take it from the window`, async (t) => {
    t.strictSame(await scene('detach', 'parts', options), ['intact', 'intact']);
  });
}
