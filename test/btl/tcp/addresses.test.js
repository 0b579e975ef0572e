// Jobs on hosts whose addresses would mislead.
import t from 'tap';
import { skipHosts, testHosts } from '../../support/hosts.js';
import { cli, root, run } from '../../support/run.js';

const skip = skipHosts();
const PROGRAM = `${root}test/btl/tcp/programs/everyone.js`;

/** For a job that must succeed without a word. */
async function reportsOf(t, finished) {
  const { status, stdout, stderr } = await finished;
  t.same({ status, stderr }, { status: 0, stderr: '' });
  return stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const launch = (rig, hosts, ...flags) => rig.launch(['--host', hosts, ...flags, PROGRAM]).finished;

async function assertRails(t, finished, expected) {
  for (const { rails } of await reportsOf(t, finished)) t.same(rails, expected);
}

const onBoth = (rig, scriptFor) => Promise.all([rig.a.shell(scriptFor(1, 2)), rig.b.shell(scriptFor(2, 1))]);

/** An interface that is up and leads nowhere. */
const deadEnd = (name, cidr) => `
  ip link add ${name} type veth peer name ${name}-end
  ip link set ${name} up; ip link set ${name}-end up
  ip address add ${cidr} dev ${name}
  until ip link show ${name} | grep -q 'state UP'; do sleep 0.02; done`;

t.test('one job uses sm within a host, and tcp between hosts', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 1, families: [4, 6] });
  await assertRails(t, launch(rig, 'a:2,b:2'), ['net0', 'sm']);
  await assertRails(t, launch(rig, 'a:2,b:2', '--btl', 'tcp'), ['lo', 'net0']);
});

t.test('container bridges and black holes need no flags', { skip }, async (t) => {
  const rig = await testHosts(t);
  await onBoth(rig, (own) => deadEnd('docker0', '172.17.0.1/16') + deadEnd('lab', `10.5${own}.0.1/24`));
  await rig.b.cut(0);
  await assertRails(t, launch(rig, 'a,b'), ['net1']);
  t.ok((await rig.b.repair(0)) > 0);
});

t.test('an interface whose first address is a black hole is reached by its second', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 1, families: [4, 6] });
  await rig.b.filter(0, 'meta nfproto ipv4 meta l4proto tcp counter drop');
  await assertRails(t, launch(rig, 'a,b'), ['net0']);
  t.ok((await rig.b.repair(0)) > 0);
});

t.test('hosts on different subnets talk through a router', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 1 });
  await rig.hub.shell(`
    for host in 1 2; do ip address add 10.6$host.0.254/24 dev link0; done
    echo 1 >/proc/sys/net/ipv4/ip_forward`);
  await onBoth(
    rig,
    (own) => `
    ip -4 address flush dev net0; ip address add 10.6${own}.0.1/24 dev net0
    ip route add default via 10.6${own}.0.254`,
  );
  await assertRails(t, launch(rig, 'a,b'), ['net0']);
});

t.test('only IPv6, only link-local IPv6, and no IPv6', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 1, families: [6] });
  await onBoth(rig, () => 'ip -4 address flush dev lo');
  await assertRails(t, launch(rig, 'a:2,b:2', '--btl', 'tcp'), ['lo', 'net0']);

  await onBoth(rig, (own) => `ip address flush dev net0; ip address add fe80::${own}/64 dev net0 nodad`);
  await assertRails(t, launch(rig, 'a,b'), ['net0']);

  await onBoth(
    rig,
    (own) => `
    echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
    ip address add 127.0.0.1/8 dev lo; ip address add 10.88.0.${own}/24 dev net0`,
  );
  await assertRails(t, launch(rig, 'a,b'), ['net0']);
});

t.test('what the host name resolves to does not matter', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 1 });
  // Each host has its own mounts. On b, the name resolves to nothing.
  await rig.a.shell('f=$(mktemp); echo 127.0.1.1 a >$f; mount --bind $f /etc/hosts; rm $f');
  t.match(await rig.a.shell('getent ahostsv4 a'), '127.0.1.1');
  await assertRails(t, launch(rig, 'a,b'), ['net0']);
});

t.test('with only loopback, one host runs and two say why not', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 0 });
  await assertRails(t, rig.a.run(process.execPath, [cli, 'run', '-n', '2', '--btl', 'tcp', PROGRAM]), ['lo']);
  t.match(await launch(rig, 'a,b'), { status: 1, stderr: /HAWSER_UNREACHABLE/ });
});

t.test('host names that share a network namespace use loopback', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 1 });
  const renamed = [
    'unshare',
    '--uts',
    'sh',
    '-c',
    'hostname host$HAWSER_RANK && exec "$@"',
    'sh',
    process.execPath,
  ];
  await assertRails(t, rig.a.run(process.execPath, [cli, 'run', '-n', '2', ...renamed, PROGRAM]), ['lo']);
});

t.test('--iface takes names and networks, and names one that matches nothing', { skip }, async (t) => {
  const rig = await testHosts(t);
  await assertRails(t, launch(rig, 'a,b', '--iface', 'net1'), ['net1']);
  await assertRails(t, launch(rig, 'a,b', '--iface', '10.88.0.0/24'), ['net0']);
  t.match(await launch(rig, 'a,b', '--iface', 'net7'), {
    status: 1,
    stderr: /--iface net7 matches no interface/,
  });
});

t.test('--port-range gets a job through a firewall', { skip }, async (t) => {
  const rig = await testHosts(t, { links: 1 });
  const firewall = 'tcp flags syn / syn,ack tcp dport != 7000-7001 counter drop';
  await Promise.all([rig.a.filter(0, firewall), rig.b.filter(0, firewall)]);
  const reports = await reportsOf(t, launch(rig, 'a:2,b:2', '--port-range', '7000-7001'));
  t.same(reports.flatMap(({ ports }) => ports).sort(), [7000, 7000, 7001, 7001]);
  t.match(await launch(rig, 'a,b', '--give-up', '0.5'), {
    status: 1,
    stderr: /no rail.*10\.88\.0\.\d port \d+ \(no answer/,
  });
  t.ok((await rig.b.repair(0)) > 0);
});

t.test('a job of one rank listens nowhere', async (t) => {
  t.same(await reportsOf(t, run(process.execPath, [PROGRAM])), [{ rails: [], ports: [] }]);
});
