// A fabric of model adapters: its folder, and what can be read and changed while a job runs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import { tmpdir } from 'node:os';
import { basename } from 'node:path';
import { buildModel } from './build.js';
import { readCounts, sumCounts } from './counts.js';
import { portsOf } from './ports.js';
import { DEFAULTS } from './settings.js';
import { writeNodes, writePort } from './sysfs.js';

const GID_TYPES = ['infiniband', 'v1', 'v2'];
const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function hexOf(address) {
  if (isIPv4(address))
    return Buffer.from([255, 255, ...address.split('.')])
      .toString('hex')
      .padStart(32, '0');
  const [head, tail = ''] = address
    .split('::')
    .map((half) => half.replace(/(\w+):?/g, (_, group) => group.padStart(4, '0')));
  return head + tail.padStart(32 - head.length, '0');
}

const settingLines = ({ index }, settings) =>
  Object.entries(settings).map(([name, value]) => `set ${index} ${snakeCase(name)} ${Number(value)}`);

function portLines(port, sysfs, fabrics) {
  const { index, number, lid, link } = port;
  const settings = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, port[name]]));
  const interfaceIndex =
    link === 'roce' ? Number(readFileSync(`/sys/class/net/${port.interface}/ifindex`)) : 0;
  return [
    `port ${index} ${port.device} ${sysfs}`,
    ...settingLines(port, {
      ...settings,
      number,
      lid,
      ethernet: link === 'roce',
      fabric: fabrics.indexOf(port.fabric),
    }),
    ...port.pkeys.map((pkey, i) => `pkey ${index} ${i} ${pkey}`),
    ...port.gids.flatMap((gid, i) =>
      gid ? [`gid ${index} ${i} ${hexOf(gid.address)} ${GID_TYPES.indexOf(gid.type)} ${interfaceIndex}`] : [],
    ),
  ];
}

function control(folder, built, lines) {
  const options = { input: lines.map((line) => `${line}\n`).join(''), env: { MODEL_ADAPTER: folder } };
  return execFileSync(`${built}/control`, options).toString();
}

/** Gives its folder, and a function that removes it. */
export function makeFabric({ nodes = ['0-1023'], ...description }) {
  const ports = portsOf(description);
  const built = buildModel();
  const folder = mkdtempSync(`${tmpdir()}/model-adapter-`);
  // The memory has no name, so it goes with this process however that ends.
  const name = `/dev/shm/${basename(folder)}`;
  const memory = openSync(name, 'wx+', 0o600);
  rmSync(name);
  symlinkSync(`/proc/${process.pid}/fd/${memory}`, `${folder}/memory`);
  const remove = () => {
    process.off('exit', remove);
    closeSync(memory);
    rmSync(folder, { recursive: true });
  };
  process.on('exit', remove);

  const hosts =
    typeof description.hosts === 'object'
      ? Object.keys(description.hosts)
      : [...new Set(ports.map(({ host }) => host))];
  for (const host of hosts) writeNodes(`${folder}/hosts/${host}`, nodes);
  for (const port of ports) writePort(`${folder}/hosts/${port.host}`, nodes, port);
  const fabrics = ports.map(({ fabric }) => fabric);
  const lines = ports.flatMap((port) => portLines(port, `${folder}/hosts/${port.host}`, fabrics));
  const layout = JSON.parse(control(folder, built, [...lines, 'layout']));
  for (const list of ['calls', 'counts', 'last']) layout[list].pop();
  writeFileSync(`${folder}/fabric.json`, JSON.stringify({ built, layout, hosts, nodes, ports }));
  return { folder, remove };
}

export class Fabric {
  #layout;
  #nodes;

  constructor(folder) {
    const { built, layout, hosts, nodes, ports } = JSON.parse(readFileSync(`${folder}/fabric.json`, 'utf8'));
    Object.assign(this, { folder, built, hosts, ports });
    this.#layout = layout;
    this.#nodes = nodes;
  }

  sysfs(host = this.hosts[0]) {
    assert(this.hosts.includes(host), `the fabric has no host ${host}`);
    return `${this.folder}/hosts/${host}`;
  }

  #select(where) {
    const found = this.ports.filter(({ host, device, number }) =>
      ['*', host, device, `${host}/${device}`, `${host}/${device}:${number}`].includes(where),
    );
    assert(found.length > 0, `the fabric has no port at ${where}`);
    return found;
  }

  #tallies() {
    return readCounts(`${this.folder}/memory`, this.#layout);
  }

  counts({ pid, rank, where } = {}) {
    const ports = where && this.#select(where).map(({ index }) => index);
    const wanted = (tally) =>
      (pid ?? tally.pid) === tally.pid &&
      (rank ?? tally.rank) === tally.rank &&
      (ports?.includes(tally.port) ?? true);
    return sumCounts(this.#tallies().filter(wanted), this.#layout);
  }

  processes() {
    const tallies = this.#tallies();
    return tallies
      .filter(({ port }) => port < 0)
      .map(({ process, pid, rank }) => {
        const own = tallies.filter((tally) => tally.process === process);
        return { pid, rank, ...sumCounts(own, this.#layout) };
      });
  }

  set(where, settings) {
    const ports = this.#select(where);
    for (const port of ports) {
      Object.assign(port, settings);
      if ('up' in settings) writePort(this.sysfs(port.host), this.#nodes, port);
    }
    control(
      this.folder,
      this.built,
      ports.flatMap((port) => settingLines(port, settings)),
    );
  }

  down(where) {
    this.set(where, { up: false });
  }

  up(where) {
    this.set(where, { up: true });
  }

  holdWrites(where = '*', leastBytes = 1) {
    this.set(where, { holdWrites: leastBytes });
  }

  releaseWrites(where = '*') {
    this.set(where, { holdWrites: 0 });
  }

  stall(ms, from = '*', to = '*') {
    const others = this.#select(to);
    const lines = this.#select(from).flatMap((a) => others.map((b) => `cut ${a.index} ${b.index} ${ms}`));
    control(this.folder, this.built, lines);
  }

  cut(from, to) {
    this.stall(-1, from, to);
  }

  mend(from, to) {
    this.stall(0, from, to);
  }
}
