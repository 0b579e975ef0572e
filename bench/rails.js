// Measures tcp's striping, loss and failover between two test hosts: node bench/rails.js [CASE...]
import { setTimeout as sleep } from 'node:timers/promises';
import { testHosts } from '../test/support/hosts.js';
import { cli } from '../test/support/run.js';
import { Stream } from '../test/btl/tcp/stream.js';
import { runCases } from './page.js';
import { markdownTable } from './table.js';

const GIGABITS = 1;
const RATE = `${GIGABITS}gbit`;
const ROUNDS = 3;

/** In MB/s, for messages of 1 MiB. */
async function bandwidth(rig, ...flags) {
  const job = ['--rsh', rig.rsh, '--host', 'a,b', '--btl', 'tcp', ...flags];
  const loop = ['--sizes', String(2 ** 20), '--window-size', '16', '--time', '0.5', '--jit', '50', '--json'];
  const { status, stdout, stderr } = await rig.hub.run(process.execPath, [
    cli,
    'bench',
    'bw',
    ...job,
    ...loop,
  ]);
  if (status !== 0) throw new Error(stderr);
  return (JSON.parse(stdout).rows[0].messagesPerSecond * 2 ** 20) / 1e6;
}

async function ratioRow(rig, label, flags, baseFlags) {
  const pairs = [];
  for (let round = 0; round < ROUNDS; round++)
    pairs.push([await bandwidth(rig, ...flags), await bandwidth(rig, ...baseFlags)]);
  const [rate, base] = pairs.sort(([x, xBase], [y, yBase]) => x / xBase - y / yBase)[ROUNDS >> 1];
  return [label, `${(rate / base).toFixed(2)}x (${rate.toFixed(0)} against ${base.toFixed(0)} MB/s)`];
}

/** Changes the link at both ends, and gives a stopwatch. */
async function change(rig, how) {
  await Promise.all([rig.a[how](0), rig.b[how](0)]);
  const start = performance.now();
  return () => (performance.now() - start) / 1000;
}

async function failoverRows(rig) {
  const stream = new Stream(rig);
  const [moved, reported, back] = [[], [], []];
  const state = () => stream.reports[0].rails.find(({ device }) => device === 'net0').state;
  for (let round = 0; round < ROUNDS; round++) {
    await stream.carries('net0');
    const sinceCut = await change(rig, 'cut');
    await stream.advance(2);
    moved.push(sinceCut());
    await stream.until(() => state() === 'down');
    reported.push(sinceCut());
    await sleep(round * 300);
    const sent = stream.bytesSent('net0');
    const sinceRepair = await change(rig, 'repair');
    await stream.until(() => stream.bytesSent('net0') > sent);
    back.push(sinceRepair());
  }
  await stream.stop();
  const row = (label, times) => [label, `${Math.max(...times).toFixed(2)} s, worst of ${ROUNDS}`];
  return [
    row('A silent cut, until traffic flows again', moved),
    row('A silent cut, until the rail is down', reported),
    row('A repair, until the rail carries data', back),
  ];
}

const one = ['--iface', 'net0'];
const cases = {
  async striping(_id, scope) {
    const rig = await testHosts(scope);
    await Promise.all([rig.a.limit(0, RATE), rig.a.limit(1, RATE)]);
    return [await ratioRow(rig, `Two rails of ${GIGABITS} Gbit/s, against one`, [], one)];
  },
  async loss(_id, scope) {
    const lossy = [...one, '--faults', 'seed=1,drop=0.01'];
    return [await ratioRow(await testHosts(scope), '1% injected loss, against none', lossy, one)];
  },
  failover: async (_id, scope) => failoverRows(await testHosts(scope)),
};

await runCases('rails', cases, (lines) => markdownTable([['Case', 'Result'], ...lines]));
