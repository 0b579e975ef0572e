// What verbs decides, and what it makes of a peer's bytes, before any device is involved.
import fc from 'fast-check';
import t from 'tap';
import { HEADER_WORDS } from '../../../dist/btl/btl.js';
import { addressIn } from '../../../dist/btl/verbs/address.js';
import { FramePool } from '../../../dist/btl/verbs/frames.js';
import { gidOf, GidType, shortlistGids } from '../../../dist/btl/verbs/gids.js';
import { verbsModule } from '../../../dist/btl/verbs/index.js';
import { joinPorts } from '../../../dist/btl/verbs/joins.js';
import { offerIn } from '../../../dist/btl/verbs/offer.js';
import { planMemory } from '../../../dist/btl/verbs/plan.js';
import { listDevices } from '../../../dist/btl/verbs/presence.js';
import { recordOf } from '../../../dist/btl/verbs/record.js';
import { readSettings } from '../../../dist/lib/settings/table.js';

const { InfiniBand, RoceV1, RoceV2 } = GidType;
const SEEDED = { seed: 1, numRuns: 300 };
const port = (...gids) => ({ name: 'port', gids: shortlistGids(gids) });
const hostWith = (lockLimit, more) => ({ lockLimit, pageBytes: 4096, peers: 1, ...more });
const termsOf = ({ maxSendSize }) => ({ maxSendSize, checksum: true, tier: 0 });
const joined = (local, remote, sameHost = false) =>
  joinPorts(local, remote, true, sameHost).map((join) => `${join.localGid[1]} ${join.remoteGid[1]}`);

t.test('a GID takes its prefix length from its interface', async (t) => {
  const entry = (hex) => ({ bytes: Buffer.from(hex, 'hex'), type: RoceV2, interfaceName: 'eth0' });
  const interfaces = [{ name: 'eth0', cidrs: ['10.1.2.3/16', 'fd00::5/48'] }];
  t.strictSame(gidOf(entry('00000000000000000000ffff0a010203'), interfaces), [RoceV2, '10.1.2.3/16']);
  t.strictSame(gidOf(entry('fd000000000000000000000000000005'), interfaces), [RoceV2, 'fd00::5/48']);
  t.strictSame(gidOf(entry('fe800000000000000000000000000001'), []), [RoceV2, 'fe80::1/64']);
});

t.test('GIDs are chosen by type and address', async (t) => {
  const table = (host, ...more) =>
    port(
      [RoceV1, `fe80::${host}/64`],
      [RoceV2, `fe80::${host}/64`],
      ...more,
      [RoceV1, `10.0.0.${host}/24`],
      [RoceV2, `10.0.0.${host}/24`],
    );
  t.match(joinPorts([table(1)], [table(2, [RoceV2, '10.9.0.2/24'])], true, false), [
    { localGid: [RoceV2, '10.0.0.1/24'], remoteGid: [RoceV2, '10.0.0.2/24'] },
  ]);
  t.match(joinPorts([table(1)], [port([RoceV1, '10.0.0.2/24'])], true, false), [
    { localGid: [RoceV1, '10.0.0.1/24'] },
  ]);
  t.strictSame(joined([table(1)], [port([RoceV2, 'fe80::2/64'])]), ['fe80::1/64 fe80::2/64']);
  t.strictSame(joined([table(1)], [port([RoceV2, 'fe80::2/64'], [RoceV2, '10.5.0.2/24'])]), [
    '10.0.0.1/24 10.5.0.2/24',
  ]);
  t.strictSame(joined([table(1)], [port([InfiniBand, 'fe80::2/64'])]), []);
});

t.test('ports are joined by network, in whatever order hosts list them', async (t) => {
  const ports = (type, ...cidrs) => cidrs.map((cidr) => port([type, cidr]));
  t.strictSame(
    joined(ports(RoceV2, '10.0.0.1/24', '10.0.1.1/24'), ports(RoceV2, '10.0.1.2/24', '10.0.0.2/24')),
    ['10.0.0.1/24 10.0.0.2/24', '10.0.1.1/24 10.0.1.2/24'],
  );
  t.strictSame(joined(ports(InfiniBand, 'fec0::1/64', 'fe80::1/64'), ports(InfiniBand, 'fe80::2/64')), [
    'fe80::1/64 fe80::2/64',
  ]);
  const own = ports(RoceV2, '172.17.0.1/16');
  t.strictSame(
    [joined(own, own).length, joined(own, own, true).length],
    [0, 1],
    'an address is its own host alone',
  );
});

t.test('both ends make the same joins', async (t) => {
  const address = fc.tuple(
    fc.constantFrom('10.0.0.#/24', '10.0.1.#/16', 'fd00::#/64', 'fe80::#/64'),
    fc.nat(3),
  );
  const gid = fc.tuple(
    fc.nat(2),
    address.map(([form, host]) => form.replace('#', host + 1)),
  );
  const ports = fc.array(
    fc.array(gid, { maxLength: 4 }).map((gids) => port(...gids)),
    { maxLength: 3 },
  );
  const agree = (a, b, sameHost) =>
    String(
      joinPorts(a, b, true, sameHost).map((join) => [join.local, join.remote, join.localGid, join.remoteGid]),
    ) ===
    String(
      joinPorts(b, a, false, sameHost).map((join) => [
        join.remote,
        join.local,
        join.remoteGid,
        join.localGid,
      ]),
    );
  t.doesNotThrow(() => fc.assert(fc.property(ports, ports, fc.boolean(), agree), SEEDED));
});

t.test('a port that is down takes neither a partner nor memory from one that works', async (t) => {
  const down = { ...port([RoceV2, '10.0.0.1/24']), down: true };
  const [routed, peer] = [port([RoceV2, '10.1.0.1/24']), port([RoceV2, '10.0.0.2/24'])];
  t.strictSame(joined([down, routed], [peer]), ['10.1.0.1/24 10.0.0.2/24']);
  t.strictSame(joined([down], [peer]), ['10.0.0.1/24 10.0.0.2/24']);
  const plan = (...states) =>
    planMemory(
      readSettings({}),
      hostWith(2 ** 23),
      states.map((active) => ({ active, maxReceives: 32767 })),
    );
  t.strictSame(plan(true, false), plan(true));
});

t.test('buffers and the pinning budget fit any locked-memory limit from 32 KiB a port', async (t) => {
  const settings = readSettings({});
  const state = { active: true, maxReceives: 32767, maxMessage: 2 ** 30, width: 2, speed: 32 };
  const fits = (kibibytes, count) => {
    const plan = planMemory(settings, hostWith(kibibytes * 1024), Array(count).fill(state));
    if (kibibytes < 32 * count) return plan === undefined;
    const record = recordOf(settings, plan, state, termsOf(plan));
    const inside = count * plan.poolBytes + plan.pinBytes < kibibytes * 1024;
    return (
      inside &&
      plan.sizes.every(({ credits }) => credits >= 1) &&
      record.maxSendSize >= 2048 &&
      (!record.put || record.maxRdmaSize <= plan.pinBytes)
    );
  };
  const limits = fc.oneof(fc.nat(300), fc.nat(100_000));
  t.doesNotThrow(() => fc.assert(fc.property(limits, fc.integer({ min: 1, max: 4 }), fits), SEEDED));
  const roomy = planMemory(settings, hostWith(Infinity), [state]);
  t.match(recordOf(settings, roomy, state, termsOf(roomy)), {
    maxSendSize: 65536,
    bandwidthMBps: 12_500,
    get: true,
  });
});

t.test("a connection's card may hold anything", async (t) => {
  const own = port([RoceV2, '10.0.0.1/24'], [RoceV2, 'fe80::1/64'], [InfiniBand, 'fe80::2/64']);
  const mostly = (good) => fc.oneof({ weight: 12, arbitrary: good }, fc.jsonValue());
  const cidr = fc
    .tuple(fc.oneof(fc.ipV4(), fc.ipV6(), fc.constant('fe80::1%lo')), fc.nat(36), fc.constantFrom(1, 1, 4))
    .map(([address, prefix, times]) => `${address}/${prefix * times}`);
  const listOf = (entry) => mostly(fc.array(mostly(entry), { maxLength: 2 }));
  const ports = listOf(
    fc.record({
      name: mostly(fc.constant('rxe0')),
      gids: listOf(fc.tuple(mostly(fc.nat(2)), mostly(cidr))),
      pkeys: listOf(fc.constant(0xffff)),
      far: mostly(fc.constant(true)),
    }),
  );
  const seen = new Set();
  const pairs = (card) => {
    const address = addressIn(card);
    seen.add(address && joinPorts([own], address.ports, true, false).length > 0);
  };
  fc.assert(fc.property(mostly(fc.record({ ports, maxSendSize: mostly(fc.constant(2048)) })), pairs), SEEDED);
  t.equal(seen.size, 3, 'some were refused, some had no rail, and some had one');
  t.equal(addressIn({ ports: [{ ...own, name: 'a\nb' }], maxSendSize: 2048 }), undefined);
  t.equal(addressIn({ ports: Array(33).fill(own), maxSendSize: 2048 }), undefined);
  t.equal(addressIn({ ports: [own], maxSendSize: 8 }), undefined);
});

t.test("no frame reaches outside its send, whatever a peer's bytes say", async (t) => {
  const words = fc.array(fc.oneof(fc.integer(), fc.integer({ min: -60, max: 60 })), {
    minLength: 64,
    maxLength: 64,
  });
  const staysInside = (words, end) => {
    const pool = new FramePool(new Uint8Array(Int32Array.from(words).buffer));
    let inside = true;
    const receive = (rail, words, at, bytes, offset, length) =>
      (inside &&= length >= 0 && offset + length <= end && 4 * (at + HEADER_WORDS) <= end);
    pool.deliver(0, end, { receive });
    return inside;
  };
  t.doesNotThrow(() => fc.assert(fc.property(words, fc.nat(256), staysInside), { ...SEEDED, numRuns: 2000 }));
});

t.test('an offer is taken only in its proper shape', async (t) => {
  const offer = { rail: 0, epoch: 1, endpoint: 'AA==', testKey: 'AA==', credits: [8, 2] };
  t.match(offerIn({ ...offer, failure: 'x'.repeat(1000) }), { ...offer, failure: /^x{300}$/ });
  for (const bad of [
    null,
    3,
    'text',
    [],
    { ...offer, epoch: 0 },
    { ...offer, rail: '0' },
    { ...offer, credits: [8, 0] },
    { ...offer, endpoint: 1 },
  ]) {
    t.equal(offerIn(bad), undefined);
  }
});

t.test('the report agrees with opening it, and gives a cure', async (t) => {
  const settings = readSettings({ HAWSER_IFACE: listDevices().length > 0 ? 'no-such-device' : '' });
  const cure = /(no RDMA device: load|--iface leaves out \S+: add|install libibverbs)/;
  t.match(verbsModule.describe(settings).unusable, cure);
  t.throws(() => verbsModule.open({ settings }), { code: 'HAWSER_TRANSPORT_UNAVAILABLE', message: cure });
});
