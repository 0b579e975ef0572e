// Which of a host's many adapters a rank uses, on made-up sysfs trees.
import t from 'tap';
import { chooseNearest, distancesFrom, placementOf } from '../../../dist/btl/verbs/nearness.js';
import { portsOf } from '../../model-adapter/ports.js';
import { writeNodes, writePort } from '../../model-adapter/sysfs.js';
import { modelAdapter, skipModel } from '../../support/model-adapter.js';
import { runOnFabric } from './checks.js';

/** Two sockets, each with two PCI switches, each with two adapters. */
const EIGHT = Array.from({ length: 8 }, (_, i) => {
  const [numa, bus] = [i >> 2, `${(i >> 1) + 1}`];
  const root = `${numa * 8}0`;
  return {
    numa,
    pci: `pci0000:${root}/0000:${root}:0${bus}.0/0000:${bus}0:0${i}.0/0000:${bus}${i + 1}:00.0`,
  };
});
const SOCKETS = ['0-3,8-11', '4-7,12-15'];

function choose(t, { devices = EIGHT, nodes = SOCKETS, cpus, localRanks = [0], change = () => ({}) }) {
  const sysfs = t.testdir();
  const ports = portsOf({ devices });
  writeNodes(sysfs, nodes);
  for (const port of ports) writePort(sysfs, nodes, port);
  const distances = distancesFrom(sysfs, cpus);
  const candidates = ports.map(({ device }, place) => ({
    ...placementOf(`${sysfs}/class/infiniband/${device}`, distances),
    ...{ active: true, bandwidthMBps: 25_000, ...change(place) },
  }));
  return localRanks.map((localRank) => chooseNearest(candidates, localRank));
}

t.test(
  "a bound rank uses two on its own socket, behind different switches, and its neighbours' differ",
  async (t) => {
    const chosen = choose(t, { cpus: '13', localRanks: [0, 1, 2, 3] });
    t.strictSame(
      chosen.map(([first]) => first),
      [4, 5, 6, 7],
    );
    t.ok(chosen.every(([first, second]) => second >= 4 && first >> 1 !== second >> 1));
  },
);

t.test('ranks that are dealt to the sockets in turn still use every adapter', async (t) => {
  const firsts = choose(t, { cpus: '0-3', localRanks: [0, 2, 4, 6] }).map(([first]) => first);
  t.strictSame(firsts.sort(), [0, 1, 2, 3]);
});

t.test('ranks that are not bound spread over all', async (t) => {
  const chosen = choose(t, { cpus: '0-15', localRanks: [...Array(8).keys()] });
  t.equal(new Set(chosen.map(([first]) => first)).size, 8);
});

t.test('a port that is slow or down loses to a farther one', async (t) => {
  const change = (place) => (place < 2 ? { active: false } : place < 4 ? { bandwidthMBps: 3125 } : {});
  t.ok(choose(t, { cpus: '0', change })[0].every((place) => place >= 4));
});

t.test('one adapter that is nearer than the rest is used alone', async (t) => {
  t.strictSame(choose(t, { devices: EIGHT.slice(3), cpus: '0' }), [[0]]);
});

t.test('two adapters are both used, and a host that knows no distances spreads its ranks', async (t) => {
  t.strictSame(choose(t, { devices: [EIGHT[0], EIGHT[7]], cpus: '0' }), [[0, 1]]);
  const devices = EIGHT.map(({ pci }) => ({ pci, numa: -1 }));
  t.strictSame(
    choose(t, { devices, nodes: [], cpus: '0', localRanks: [0, 5] }).map(([first]) => first),
    [0, 5],
  );
});

t.test('in a job', { skip: skipModel() }, async (t) => {
  // Every real CPU is on the second socket.
  const nodes = ['4096', '0-4095'];
  const used = (model, rank) =>
    EIGHT.flatMap((_, i) => (model.counts({ rank, where: `model${i}` }).queuePairs > 0 ? [i] : []));

  await t.test('the others get no queue pair, and lock nothing', async (t) => {
    const model = modelAdapter(t, { hosts: 2, devices: EIGHT, nodes });
    await runOnFabric(t, model, 'all-to-all');
    for (const rank of [0, 1]) {
      t.ok(
        used(model, rank).length <= 2 && used(model, rank).every((i) => i >= 4),
        String(used(model, rank)),
      );
      t.equal(model.counts({ rank, where: 'model0' }).registrations, 0);
    }
  });

  await t.test('they take over when the near ones pass nothing', async (t) => {
    const model = modelAdapter(t, { hosts: 2, devices: EIGHT, nodes, timeoutDivisor: 500 });
    for (const i of [4, 5, 6, 7]) model.cut(`model${i}`);
    const { ranks } = await runOnFabric(t, model, 'all-to-all');
    t.ok(ranks.every(({ carriers }) => carriers.every((name) => /^model[0-3]$/.test(name))));
    t.ok(model.counts().droppedByLink > 0, 'the cut fired');
  });
});
