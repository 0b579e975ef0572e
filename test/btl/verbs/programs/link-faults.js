// Rank 0 in guest a streams to rank 1 in guest b, which checks every byte and breaks and mends its own links.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { alloc, init, stats, waitAllSync } from 'hawser';
import { checkPattern, fillPattern } from '../../../support/pattern.js';
import { runChecks } from './common.js';

const PATIENCE_MS = 150_000;
const comm = await init();
const buffers = [new Uint8Array(8), new Uint8Array(5000), new Uint8Array(70_000), alloc(Uint8Array, 300_000)];
const verdict = new Uint8Array(1);
let nextId = 0;

const shell = (script) => execSync(script, { encoding: 'utf8' });
const railsOf = (btl) => stats().rails.filter((rail) => rail.btl === btl);
const rail = (device) => railsOf('verbs').find((rail) => rail.device === device);
const tcpBytes = () => railsOf('tcp').reduce((sum, rail) => sum + rail.bytesReceived, 0);
const counter = (device, name) =>
  Number(readFileSync(`/sys/class/infiniband/${device}/ports/1/hw_counters/${name}`));

/** Runs `midway` at rank 1 while the longest message is on its way. */
function round(midway) {
  const first = (nextId += buffers.length);
  if (comm.rank === 0)
    return waitAllSync(buffers.map((buffer, tag) => comm.isend(fillPattern(buffer, first + tag), 1, tag)));
  const requests = buffers.map((buffer, tag) => comm.irecv(buffer, 0, tag));
  if (midway !== undefined) {
    requests[0].waitSync();
    midway();
  }
  for (const request of requests.slice(midway === undefined ? 0 : 1)) request.waitSync();
  buffers.forEach((buffer, tag) => checkPattern(buffer, first + tag));
}

/** Rank 1 runs `script` in the middle of a round, and rounds go on until it finds what `expect` gives to hold. */
function phase(script, expect) {
  let startedAt, holds;
  const begin = () => {
    shell(script);
    startedAt = performance.now();
    holds = expect();
  };
  for (let first = true; first || verdict[0] === 0; first = false) {
    round(first ? begin : undefined);
    if (comm.rank === 1) {
      verdict[0] = holds();
      assert(performance.now() - startedAt < PATIENCE_MS, JSON.stringify(stats()));
    }
    comm.bcastSync(verdict, 1);
  }
  return comm.rank === 1 ? { tookMs: Math.round(performance.now() - startedAt) } : {};
}

/** Holds once each device is up and has carried more of the stream. */
function carry(...devices) {
  const before = devices.map((device) => rail(device).bytesReceived);
  return () =>
    devices.every(
      (device, i) => rail(device).state === 'up' && rail(device).bytesReceived > before[i] + 50_000,
    );
}

function onTcp() {
  const before = tcpBytes();
  return () => tcpBytes() > before + 300_000 && railsOf('verbs').every(({ state }) => state === 'down');
}

const each = (command) => ['eth0', 'eth1'].map((link) => command.replace('LINK', link)).join(' && ');
const PASS_ROCE = 'nft flush chain inet roce input';
const DROP_ROCE = 'nft add rule inet roce input udp dport 4791 drop';

await runChecks({
  'a path that drops RoCE packets from the start is never used'() {
    const findings = phase('true', onTcp);
    assert.deepEqual(
      railsOf('verbs').map(({ bytesSent, bytesReceived }) => bytesSent + bytesReceived),
      [0, 0],
    );
    return findings;
  },

  'both rails are used once it passes them': () => phase(PASS_ROCE, () => carry('rxe0', 'rxe1')),

  '2% loss costs no byte'() {
    const resent = () => counter('rxe0', 'completer_retry_err') + counter('rxe1', 'completer_retry_err');
    const dropped = () =>
      [...shell('tc -s qdisc').matchAll(/netem[^]*?dropped (\d+)/g)].reduce(
        (sum, [, n]) => sum + Number(n),
        0,
      );
    const before = resent();
    shell(each('tc qdisc add dev LINK root netem loss 2%'));
    const findings = phase('true', () => {
      const last = nextId + 10 * buffers.length;
      return () => nextId >= last && resent() > before && dropped() > 0;
    });
    const lost = dropped();
    shell(each('tc qdisc del dev LINK root'));
    return { ...findings, lost };
  },

  'traffic leaves a link that goes down': () =>
    phase('ip link set eth0 down', () => {
      const moved = carry('rxe1');
      return () => rail('rxe0').state === 'down' && moved();
    }),

  'and returns to it': () => phase('ip link set eth0 up', () => carry('rxe0', 'rxe1')),

  'a transfer finishes on tcp when all RoCE traffic is dropped'() {
    const findings = phase(DROP_ROCE, onTcp);
    assert(stats().failovers > 0);
    return findings;
  },
});
