// Jobs between two guests, one of whose ports is down at the start.
import t from 'tap';
import { skipGuests, softRocePair } from '../../support/soft-roce.js';
import { across, program } from './checks.js';

t.test('between two guests', { skip: skipGuests() }, async (t) => {
  const { a, b } = await softRocePair(t);

  async function startsWithPortDown(t, meanwhile) {
    await b.shell('ip link set eth1 down');
    t.match(await b.shell('cat /sys/class/infiniband/rxe1/ports/1/state'), 'DOWN');
    const { status, stderr } = await a.hawser([...across('a,b'), program('late-port'), meanwhile]);
    t.equal(status, 0, 'it succeeds', { stderr });
    t.match(stderr, /^plugging in\n/, 'nothing is said while the port is down');
  }

  await t.test('a port that is down at the start joins the other once it is up', (t) =>
    startsWithPortDown(t, 'rxe0'),
  );

  await t.test('and takes over from tcp, if it is the only one', async (t) => {
    await Promise.all([a, b].map((guest) => guest.shell('rdma link delete rxe0')));
    await startsWithPortDown(t, 'eth0');
  });

  await t.test('with no other rail, the job gives up and names the port', async (t) => {
    await b.shell('ip link set eth1 down');
    const { status, stderr } = await a.hawser([
      ...across('a,b'),
      '--btl',
      'verbs',
      '--give-up',
      '2',
      program('late-port'),
      'rxe1',
    ]);
    t.equal(status, 1);
    t.match(stderr, /no rail to rank \d has been up for 2 s .*rxe1 is down on b/);
  });
});
