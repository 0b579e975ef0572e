// Jobs between two guests, over real RoCE packets on two links.
import t from 'tap';
import { skipGuests, softRocePair } from '../../support/soft-roce.js';
import { across, checkService, expectChecks, program } from './checks.js';

const LARGEST_PACKET = 4096;

t.test('between two guests', { skip: skipGuests() }, async (t) => {
  const { a, b } = await softRocePair(t);

  await t.test('links fail and return', async (t) => {
    await b.shell(`nft 'add table inet roce; add chain inet roce input { type filter hook input priority 0; }
      add rule inet roce input udp dport 4791 drop'`);
    const result = await a.hawser([...across('a,b'), '--verbs-ack-timeout', '15', program('link-faults')]);
    await b.shell('nft flush ruleset');
    expectChecks(t, result, 12);
    t.match(
      result.stderr,
      /rxe0 on a to rxe0 on b: the path test (ended with completion status 12 \(transport retry|has had no answer)/,
    );
    t.match(result.stderr, /rxe0 is down on b[^]*verbs\/rxe0 to rank 0 is up again/);
  });

  await t.test('a client and a server, with no launcher', async (t) => {
    await b.shell(`nft 'add table inet calls; add chain inet calls input { type filter hook input priority 0; }
      add rule inet calls input tcp flags == syn counter drop'`);
    const before = await b.rdmaPackets();
    const on = (guest) => (args) => guest.start(process.execPath, args);
    const [{ bytes }] = await checkService(t, on(a), '10.77.0.1', on(b));
    t.ok((await b.rdmaPackets()) - before >= bytes / LARGEST_PACKET, 'the devices counted the packets');
    t.match(
      await b.shell('nft list table inet calls; nft flush ruleset'),
      'packets 0 ',
      'nothing dialed back',
    );
  });

  await t.test('the example runs where GID tables and MTUs differ', async (t) => {
    // This leaves a link-local GID first, then a network that only b has, then a hole.
    await b.shell(`ip -4 address flush dev eth0
      for address in 10.99.0.2/24 10.98.0.2/24 10.77.0.2/24; do ip address add $address dev eth0; done
      until ibv_devinfo -v -d rxe0 | grep -q 'GID.  3'; do sleep 0.1; done
      ip address del 10.98.0.2/24 dev eth0
      ip link set eth0 mtu 1500
      nft 'add table ip mtu; add chain ip mtu input { type filter hook input priority 0; }
        add rule ip mtu input udp dport 4791 meta length > 1500 drop
        add rule ip mtu input udp dport 4791 ip daddr 10.77.0.2 meta length > 1024 counter'`);
    t.match(
      await a.shell('ibv_devinfo -v -d rxe0'),
      /active_mtu:\s+4096[^]*GID\[ {2}1\]:\s+::ffff:10.77.0.1/,
    );
    t.match(
      await b.shell('ibv_devinfo -v -d rxe0'),
      /active_mtu:\s+1024[^]*GID\[ {2}3\]:\s+::ffff:10.77.0.2/,
    );

    const spared = () => b.shell('cat /sys/class/infiniband/rxe1/ports/1/hw_counters/rcvd_pkts');
    const before = await spared();
    const heat = ['examples/heat.ts', '--size', '272', '--steps', '5'];
    const { status, stdout, stderr } = await a.hawser([
      ...across('a:2,b:2'),
      '--btl',
      'sm,verbs',
      '--iface',
      'rxe0',
      ...heat,
    ]);
    t.equal(status, 0, 'it succeeds', { stderr });
    t.match(stdout, 'heat: ok');
    t.match(
      await b.shell('nft list table ip mtu'),
      /counter packets [1-9]/,
      'in full packets of the smaller MTU',
    );
    t.equal(await spared(), before, '--iface keeps it off the other device');
  });
});
