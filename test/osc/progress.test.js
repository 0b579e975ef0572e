import t from 'tap';
import { skipHosts } from '../support/hosts.js';
import { ROUTES, scene, sceneOn } from './job.js';

const WAYS_OF_WAITING = 14;

function checkServed(t, served) {
  t.equal(Object.keys(served).length, WAYS_OF_WAITING);
  for (const [way, right] of Object.entries(served)) t.ok(right, way);
}

t.test(
  'within a host, accesses complete and a lock changes hands while the target is in a busy loop',
  async (t) => {
    const [last] = await scene('progress', 'busy', { ...ROUTES.direct, ranks: 3 });
    t.equal(last, 8, 'each origin added 4');
  },
);

t.test('messages are served however the target waits', async (t) => {
  checkServed(t, (await scene('progress', 'waiting', ROUTES.message)).at(-1));
});

t.test(
  'and while it waits in shared memory with another rank of its host',
  { skip: skipHosts() },
  async (t) => {
    checkServed(t, (await sceneOn(t, 'a:2,b', 'progress', 'waiting')).at(-1));
  },
);
