// Finds the ports that a process may use, and says why not for the rest.
import { existsSync, readdirSync } from 'node:fs';
import { describeErrno } from '../../lib/base/sockets.js';
import type { Settings } from '../../lib/settings/table.js';
import type { BtlContext } from '../btl.js';
import { inNetwork, isLinkLocal, listInterfaces, type NetworkInterface } from '../net/interfaces.js';
import { listPartitions, siteTrafficClass } from './fabric.js';
import { type Gid, gidOf, shortlistGids } from './gids.js';
import { type GidEntry, native, type PortHandle, type PortState } from './native.js';
import {
  allowedCpus,
  chooseNearest,
  distancesFrom,
  localRank,
  type Placement,
  placementOf,
} from './nearness.js';
import {
  countPools,
  guardedLimitFor,
  type Host,
  limitFor,
  type Plan,
  planGuarded,
  planMemory,
  SMALLEST_POOL,
} from './plan.js';
import { DEVICES, INSTALL, listDevices, type Problem, SYSFS } from './presence.js';
import { bandwidthOf } from './record.js';

/** An open port, which is its finder's to close. */
export interface OpenPort {
  /** The device, and the port's number if it has several. */
  readonly name: string;
  readonly number: number;
  /** In sysfs. */
  readonly deviceFolder: string;
  readonly handle: PortHandle;
  readonly state: PortState;
  readonly gids: readonly Gid[];
  /** The keys that it offers. */
  readonly partitions: readonly number[];
  readonly trafficClass: number;
  readonly placement: Placement;
}

export interface FoundPort extends OpenPort {
  /** One that this rank prefers to use. */
  readonly near: boolean;
  /** The plan has room for its buffers. */
  readonly planned: boolean;
}

/** What a process has. */
export interface Inventory {
  readonly ports: readonly OpenPort[];
  readonly problems: readonly Problem[];
  readonly lockLimit: number;
}

/** What a job or a connection makes of that. */
export interface Survey {
  readonly ports: readonly FoundPort[];
  readonly host: Host;
  /** Undefined when there is no port, or no room for one. */
  readonly plan?: Plan;
  /** Set when the locked-memory limit leaves no room. */
  readonly shortage?: Problem;
}

export const RAISE_LIMIT =
  'raise it with "ulimit -l unlimited", or with memlock in /etc/security/limits.conf';
/** At 32 KiB and below, libibverbs prints warnings of its own. */
const LOWEST_LIMIT = 36 * 1024;

export function kibibytes(bytes: number): string {
  return `${Math.ceil(bytes / 1024)} KiB`;
}

/** An InfiniBand GID names no interface, so the IP interfaces on its device stand in. */
function interfaceNames(device: string, { interfaceName }: GidEntry): string[] {
  if (interfaceName !== '') return [interfaceName];
  const folder = `${DEVICES}/${device}/device/net`;
  return existsSync(folder) ? readdirSync(folder) : [];
}

/** Whether someone has given the port an address, and so means it to be used. */
function isConfigured(
  device: string,
  entries: readonly GidEntry[],
  interfaces: readonly NetworkInterface[],
): boolean {
  const names = entries.flatMap((entry) => interfaceNames(device, entry));
  return interfaces.some(({ name, cidrs }) => names.includes(name) && !cidrs.every(isLinkLocal));
}

/** An entry may name the device, the port, or the network interface or address of a GID. */
function chooseGids(
  { iface }: Settings,
  device: string,
  number: number,
  entries: readonly GidEntry[],
  interfaces: readonly NetworkInterface[],
): Gid[] {
  const gids = entries.flatMap((entry) => {
    const gid = gidOf(entry, interfaces);
    if (iface === undefined) return [gid];
    const names = interfaceNames(device, entry);
    const borrowed = entry.interfaceName === '' ? interfaces.filter(({ name }) => names.includes(name)) : [];
    const cidrs = [gid[1], ...borrowed.flatMap(({ cidrs }) => cidrs)];
    const named = (wanted: string): boolean =>
      [device, `${device}:${number}`, ...names].includes(wanted) ||
      cidrs.some((cidr) => inNetwork(cidr, wanted));
    return iface.some(named) ? [gid] : [];
  });
  return shortlistGids(gids);
}

function noPartition(name: string, wanted: number | undefined): Problem {
  const partition =
    wanted === undefined ? 'any partition' : `the partition 0x${wanted.toString(16)} of --verbs-pkey`;
  return {
    problem: `${name} is not in ${partition}`,
    cure: "ask the fabric's administrator which key to use",
  };
}

export function downProblem(name: string, state: PortState): Problem {
  const cure = state.ethernet ? 'bring its interface up' : 'check its cable, and that a subnet manager runs';
  return { problem: `${name} is down`, cure };
}

function openPort(
  settings: Settings,
  device: string,
  number: number,
  name: string,
  interfaces: readonly NetworkInterface[],
  distances: ReadonlyMap<number, number>,
): OpenPort | Problem {
  const failed = (errno: number): Problem => ({
    problem: `${name} does not open (${describeErrno(errno)})`,
    cure: `${INSTALL}, and check that /dev/infiniband is readable and writable`,
  });
  const handle = native.openPort(device, number);
  if (typeof handle === 'number') return failed(handle);
  const refuse = (problem: Problem): Problem => (native.closePort(handle), problem);
  const state = native.queryPort(handle);
  if (typeof state === 'number') return refuse(failed(state));
  if (state.iwarp)
    return refuse({ problem: `${name} is not InfiniBand or RoCE`, cure: 'use tcp on its interface' });
  const entries = native.listGids(handle).filter(({ port }) => port === number);
  const expected =
    entries.length > 0 && (settings.iface !== undefined || isConfigured(device, entries, interfaces));
  if (!state.active && !expected) return refuse(downProblem(name, state));
  if (entries.length === 0)
    return refuse({ problem: `${name} has no GID`, cure: 'give its interface an address' });
  const gids = chooseGids(settings, device, number, entries, interfaces);
  if (gids.length === 0) return refuse({ problem: `--iface leaves out ${name}`, cure: `add ${name} to it` });
  const partitions = listPartitions(handle, state, settings.verbsPkey);
  if (partitions.length === 0) return refuse(noPartition(name, settings.verbsPkey));
  const folder = `${DEVICES}/${device}`;
  const trafficClass = settings.verbsTrafficClass ?? siteTrafficClass(folder, number) ?? 0;
  const placement = placementOf(folder, distances);
  return {
    name,
    number,
    deviceFolder: folder,
    handle,
    state,
    gids,
    partitions,
    trafficClass,
    placement,
  };
}

function shortageOf(limit: number, need: number): Problem {
  return {
    problem: `the locked-memory limit is ${kibibytes(limit)}, and verbs needs ${kibibytes(need)}`,
    cure: RAISE_LIMIT,
  };
}

/** Call only when `findMissing` finds nothing. */
export function openPorts(settings: Settings): Inventory {
  const lockLimit = native.raiseLockLimit();
  if (lockLimit < LOWEST_LIMIT) return { ports: [], problems: [], lockLimit };
  const interfaces = listInterfaces();
  const distances = distancesFrom(SYSFS, allowedCpus());
  const found = listDevices().flatMap((device) => {
    const numbers = readdirSync(`${DEVICES}/${device}/ports`).map(Number);
    return numbers.map((number) =>
      openPort(
        settings,
        device,
        number,
        numbers.length === 1 ? device : `${device}:${number}`,
        interfaces,
        distances,
      ),
    );
  });
  const problems = found.filter((port) => 'problem' in port);
  return { ports: found.filter((port) => 'handle' in port), problems, lockLimit };
}

/** A process may have had the port open for long. */
function refreshed(port: OpenPort): OpenPort {
  const state = native.queryPort(port.handle);
  return { ...port, state: typeof state === 'number' ? { ...port.state, active: false } : state };
}

export function survey(
  inventory: Inventory,
  { settings, rank, size, guarded = false }: Pick<BtlContext, 'settings' | 'rank' | 'size' | 'guarded'>,
): Survey {
  const { lockLimit } = inventory;
  const host = { lockLimit, pageBytes: native.pageBytes(), peers: size - 1 };
  const lowest = guarded ? guardedLimitFor(host.pageBytes) : LOWEST_LIMIT;
  if (lockLimit < lowest) return { ports: [], host, shortage: shortageOf(lockLimit, lowest) };
  const opened = inventory.ports.map(refreshed);
  if (opened.length === 0) return { ports: [], host };
  const candidates = opened.map(({ state, placement }) => ({
    ...placement,
    active: state.active,
    bandwidthMBps: bandwidthOf(state),
  }));
  const nearest = chooseNearest(candidates, localRank(rank));
  const ports = opened.map((port, place) => {
    const near = nearest.includes(place);
    return { ...port, near, planned: near && port.state.active && !guarded };
  });
  const states = nearStates(ports);
  const plan = guarded ? planGuarded(settings, host) : planMemory(settings, host, states);
  const shortage =
    plan === undefined
      ? shortageOf(lockLimit, limitFor(SMALLEST_POOL, countPools(states), host.pageBytes))
      : undefined;
  return { ports, host, plan, shortage };
}

export function nearStates(ports: readonly FoundPort[]): PortState[] {
  return ports.filter(({ near }) => near).map(({ state }) => state);
}
