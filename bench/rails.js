// Measures tcp's striping, loss and failover between two test hosts: node bench/rails.js [CASE...]
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import { testHosts } from '../test/support/hosts.js';
import { cli } from '../test/support/run.js';
import { Stream } from '../test/tcp/stream.js';
import { markdownTable } from './table.js';

const RATE = '1gbit';
const ROUNDS = 3;

const chosen = new Command()
  .addArgument(new Argument('[case...]').choices(['loss', 'failover', 'striping']))
  .parse().args;
const stops = [];
const rig = await testHosts({ teardown: (stop) => stops.push(stop) });
const { a, b } = rig;

/** In MB/s, for messages of 1 MiB. */
async function bandwidth(...flags) {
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

async function ratioRow(label, target, flags, baseFlags) {
  const pairs = [];
  for (let round = 0; round < ROUNDS; round++)
    pairs.push([await bandwidth(...flags), await bandwidth(...baseFlags)]);
  const [rate, base] = pairs.sort(([x, xBase], [y, yBase]) => x / xBase - y / yBase)[ROUNDS >> 1];
  return [
    label,
    `${(rate / base).toFixed(2)}x (${rate.toFixed(0)} against ${base.toFixed(0)} MB/s)`,
    `≥ ${target}x`,
  ];
}

/** Changes the link at both ends, and gives a stopwatch. */
async function change(how) {
  await Promise.all([a[how](0), b[how](0)]);
  const start = performance.now();
  return () => (performance.now() - start) / 1000;
}

async function failoverRows() {
  const stream = new Stream(rig);
  const [moved, reported, back] = [[], [], []];
  const state = () => stream.reports[0].rails.find(({ device }) => device === 'net0').state;
  for (let round = 0; round < ROUNDS; round++) {
    await stream.carries('net0');
    const sinceCut = await change('cut');
    await stream.advance(2);
    moved.push(sinceCut());
    await stream.until(() => state() === 'down');
    reported.push(sinceCut());
    await sleep(round * 300);
    const sent = stream.bytesSent('net0');
    const sinceRepair = await change('repair');
    await stream.until(() => stream.bytesSent('net0') > sent);
    back.push(sinceRepair());
  }
  await stream.stop();
  const row = (label, times) => [label, `${Math.max(...times).toFixed(2)} s at worst`, '≤ 2 s'];
  return [
    row('silent cut, until traffic flows again', moved),
    row('silent cut, until the rail is down', reported),
    row('repair, until the rail carries data', back),
  ];
}

const one = ['--iface', 'net0'];
const cases = {
  loss: async () => [
    await ratioRow('1% injected loss, against none', 0.5, [...one, '--faults', 'seed=1,drop=0.01'], one),
  ],
  failover: failoverRows,
  // Last, since the limits stay.
  async striping() {
    await Promise.all([a.limit(0, RATE), a.limit(1, RATE)]);
    return [await ratioRow(`two rails of ${RATE}, against one`, 1.8, [], one)];
  },
};

try {
  const rows = [];
  for (const [name, measure] of Object.entries(cases)) {
    if (chosen.length === 0 || chosen.includes(name)) rows.push(...(await measure()));
  }
  console.log(markdownTable([['Case', 'Result', 'Target'], ...rows]));
} finally {
  await Promise.all(stops.map((stop) => stop()));
}
