import fc from 'fast-check';
import t from 'tap';
import { chooseInterfaces } from '../../../dist/btl/net/interfaces.js';
import { addressesOf, pathsBetween } from '../../../dist/btl/net/paths.js';
import { readSettings } from '../../../dist/lib/settings/table.js';

/** An interface whose name ends in a question mark has no carrier. */
const host = (interfaces) =>
  Object.entries(interfaces).map(([name, text]) => ({
    name: name.replace('?', ''),
    cidrs: text.split(' '),
    carrier: !name.endsWith('?'),
  }));
const pathsOf = (local, remote, lower = true) => pathsBetween(local, addressesOf(remote), 7, lower);
const summary = (local, remote) =>
  pathsOf(host(local), host(remote)).map(({ device, routes }) =>
    [device, ...routes.map((route) => route.address)].join(' '),
  );

t.test('choosing interfaces', async (t) => {
  const all = host({
    lo: '127.0.0.1/8 ::1/128',
    docker0: '172.17.0.1/16',
    eth0: 'fe80::1/64 fd00::1/64 10.0.0.1/24',
    ib0: '10.1.0.1/16',
    veth1: 'fe80::2/64',
  });
  const chosen = (entries, from = all) => chooseInterfaces(entries, from).data;
  t.same(chosen(), host({ eth0: '10.0.0.1/24 fd00::1/64', ib0: '10.1.0.1/16', docker0: '172.17.0.1/16' }));
  t.same(chosen(['ib0', 'absent']), host({ ib0: '10.1.0.1/16' }));
  t.same(chosen(['fd00::/8', '10.1.0.1']), host({ eth0: 'fd00::1/64', ib0: '10.1.0.1/16' }));
  t.same(chosen(['lo']), []);
  t.same(
    chosen(undefined, [all[0], all[4]]),
    [all[4]],
    'link-local addresses serve when there are no others',
  );
  t.throws(() => chosen(['eht0']), { code: 'HAWSER_INVALID_SETTING', message: /eht0.*eth0 \(/ });
});

t.test('an interface without a carrier displaces none that works', async (t) => {
  const chosen = (interfaces, entries) =>
    chooseInterfaces(entries, host(interfaces)).data.map(({ name }) => name);
  const idle = { 'eth0?': '10.0.0.1/24', 'docker0?': '172.17.0.1/16', eth1: '10.1.0.1/24' };
  t.same(chosen(idle), ['eth1', 'eth0']);
  t.same(chosen(idle, ['docker0']), ['docker0']);
  t.same(chosen({ 'eth0?': '10.0.0.1/24', eth1: 'fe80::1/64' }), ['eth1', 'eth0']);
  t.equal(chooseInterfaces(undefined, host({ 'lo?': '127.0.0.1/8' })).loopback, undefined);
  const [routed, peer] = [{ x: '10.9.0.1/24', 'y?': '10.0.0.1/24' }, { y: '10.0.0.2/24' }];
  t.same(summary(routed, peer), ['x 10.0.0.2', 'y 10.0.0.2']);
  t.same(summary(peer, routed), ['y 10.9.0.1', 'y 10.0.0.1']);
});

t.test('settings', async (t) => {
  t.same(readSettings({ HAWSER_PORT_RANGE: '5000 - 5010' }).portRange, { low: 5000, high: 5010 });
  t.same(readSettings({ HAWSER_PORT_RANGE: '5000' }).portRange, { low: 5000, high: 5000 });
  t.same(readSettings({ HAWSER_IFACE: 'mlx5_0:1, eth0.7,fd00::/64' }).iface, [
    'mlx5_0:1',
    'eth0.7',
    'fd00::/64',
  ]);
  for (const text of ['9-8', '0-5', '1-65536', 'high']) {
    t.throws(() => readSettings({ HAWSER_PORT_RANGE: text }), /--port-range/);
  }
  for (const text of ['10.0.0.0/33', '10.0/8', '10.0.0.256', 'eth0/24']) {
    t.throws(() => readSettings({ HAWSER_IFACE: text }), /--iface.*is not a network/);
  }
});

t.test('pairing interfaces', async (t) => {
  t.same(
    summary(
      { x: '10.0.0.1/24 fd00::1/64', y: '10.1.0.1/24' },
      { y: '10.1.0.2/24', x: '10.0.0.2/24 fd00::2/64' },
    ),
    ['x 10.0.0.2 fd00::2', 'y 10.1.0.2'],
    'by subnet, one path for each',
  );
  t.same(
    summary({ x: '10.0.0.1/24', docker0: '172.17.0.1/16' }, { x: '10.9.0.2/24', docker0: '172.17.0.1/16' }),
    ['x 10.9.0.2'],
    'through a router, and never to an address of our own',
  );
  t.same(summary({ x: '10.0.0.1/24' }, { x: '10.0.0.2/24', y: '10.1.0.2/24' }), ['x 10.0.0.2 10.1.0.2']);
  t.same(summary({ x: '10.0.0.1/24' }, { x: 'fd00::2/64' }), [], 'not across families');
  t.same(summary({ x: 'fe80::1/64' }, { y: 'fe80::2/64' }), ['x fe80::2%x']);
  t.same(summary({}, { x: '10.0.0.2/24' }), []);
});

t.test('both ends find the same paths', async (t) => {
  const cidr = fc
    .tuple(fc.nat(2), fc.nat(2), fc.integer({ min: 1, max: 3 }))
    .map(([kind, net, id]) => [`10.${net}.0.${id}/24`, `fd0${net}::${id}/64`, `fe80::${id}/64`][kind]);
  const anyHost = fc
    .tuple(fc.array(fc.array(cidr, { minLength: 1, maxLength: 2 }), { maxLength: 4 }), fc.nat(4))
    .map(([lists, live]) =>
      lists.map((cidrs, index) => ({ name: String(index), cidrs, carrier: index < live })),
    );
  const leadsTo = (path, far, farPath) =>
    path.routes.some(({ address }) =>
      far[farPath.device].cidrs.some((own) => own.startsWith(`${address.split('%')[0]}/`)),
    );
  const property = fc.property(anyHost, anyHost, (a, b) => {
    const [forth, back] = [pathsOf(a, b, true), pathsOf(b, a, false)];
    return (
      forth.length === back.length &&
      forth.every((path, i) => leadsTo(path, b, back[i]) && leadsTo(back[i], a, path))
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 500 }));
});
