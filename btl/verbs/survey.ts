// Finds the ports that a job may use, and says why not for the rest.
import { existsSync, readdirSync } from 'node:fs';
import { describeErrno } from '../../lib/base/sockets.js';
import type { Settings } from '../../lib/settings/table.js';
import { inNetwork, isLinkLocal, listInterfaces, type NetworkInterface } from '../net/interfaces.js';
import { type Gid, gidOf, shortlistGids } from './gids.js';
import { type GidEntry, native, type PortHandle, type PortState } from './native.js';
import { countPools, limitFor, type Plan, planMemory, SMALLEST_POOL } from './plan.js';
import { DEVICES, INSTALL, listDevices, type Problem } from './presence.js';

/** An open port, which is its finder's to close. */
export interface FoundPort {
  /** The device, and the port's number if it has several. */
  readonly name: string;
  readonly number: number;
  /** In sysfs. */
  readonly folder: string;
  readonly handle: PortHandle;
  readonly state: PortState;
  readonly gids: readonly Gid[];
}

export interface Survey {
  readonly ports: readonly FoundPort[];
  readonly problems: readonly Problem[];
  readonly lockLimit: number;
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

function whyUnfit(name: string, state: PortState): Problem | undefined {
  if (state.iwarp) return { problem: `${name} is not InfiniBand or RoCE`, cure: 'use tcp on its interface' };
  if (state.maxReceives < SMALLEST_POOL.receiveCount) {
    return { problem: `${name} has no shared receive queues`, cure: 'use tcp on its interface' };
  }
  return undefined;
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
): FoundPort | Problem {
  const failed = (errno: number): Problem => ({
    problem: `${name} does not open (${describeErrno(errno)})`,
    cure: `${INSTALL}, and check that /dev/infiniband is readable and writable`,
  });
  const handle = native.openPort(device, number);
  if (typeof handle === 'number') return failed(handle);
  const refuse = (problem: Problem): Problem => (native.closePort(handle), problem);
  const state = native.queryPort(handle);
  if (typeof state === 'number') return refuse(failed(state));
  const unfit = whyUnfit(name, state);
  if (unfit !== undefined) return refuse(unfit);
  const entries = native.listGids(handle).filter(({ port }) => port === number);
  const expected =
    entries.length > 0 && (settings.iface !== undefined || isConfigured(device, entries, interfaces));
  if (!state.active && !expected) return refuse(downProblem(name, state));
  if (entries.length === 0)
    return refuse({ problem: `${name} has no GID`, cure: 'give its interface an address' });
  const gids = chooseGids(settings, device, number, entries, interfaces);
  if (gids.length === 0) return refuse({ problem: `--iface leaves out ${name}`, cure: `add ${name} to it` });
  return { name, number, folder: `${DEVICES}/${device}/ports/${number}`, handle, state, gids };
}

function shortageOf(limit: number, need: number): Problem {
  return {
    problem: `the locked-memory limit is ${kibibytes(limit)}, and verbs needs ${kibibytes(need)}`,
    cure: RAISE_LIMIT,
  };
}

/** Call only when `findMissing` finds nothing. */
export function survey(settings: Settings): Survey {
  const lockLimit = native.raiseLockLimit();
  if (lockLimit < LOWEST_LIMIT)
    return { ports: [], problems: [], lockLimit, shortage: shortageOf(lockLimit, LOWEST_LIMIT) };
  const interfaces = listInterfaces();
  const found = listDevices().flatMap((device) => {
    const numbers = readdirSync(`${DEVICES}/${device}/ports`).map(Number);
    return numbers.map((number) =>
      openPort(settings, device, number, numbers.length === 1 ? device : `${device}:${number}`, interfaces),
    );
  });
  const ports = found.filter((port) => 'handle' in port);
  const problems = found.filter((port) => 'problem' in port);
  if (ports.length === 0) return { ports, problems, lockLimit };
  const states = ports.map(({ state }) => state);
  const plan = planMemory(settings, lockLimit, states);
  const shortage =
    plan === undefined ? shortageOf(lockLimit, limitFor(SMALLEST_POOL, countPools(states))) : undefined;
  return { ports, problems, lockLimit, plan, shortage };
}
