// This host's interfaces, and which of them a job may use.
import { existsSync, readFileSync } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { HawserError, messageOf } from '../../lib/base/errors.js';

export interface NetworkInterface {
  readonly name: string;
  /** Such as 10.0.0.1/24 or fd00::1/64, IPv4 first. */
  readonly cidrs: readonly string[];
}

export interface HostInterfaces {
  /** Undefined when it is down. */
  readonly loopback: NetworkInterface | undefined;
  /** Those that may carry data to other hosts, the most promising first. */
  readonly data: readonly NetworkInterface[];
  /** Those that may carry handshakes. They differ from `data` when --iface names RDMA devices alone. */
  readonly control: readonly NetworkInterface[];
}

// A host that runs containers can have hundreds of addresses, and a card has to stay short.
const MOST_INTERFACES = 12;
const MOST_ADDRESSES_OF_A_FAMILY = 3;
const CONTAINER_BRIDGE = /^(docker|br-|virbr|cni|podman|lx[cd]br|flannel|cali|kube-)/;

export function addressOf(cidr: string): string {
  return cidr.split('/')[0];
}

/** For what is known to be an address. Node's own test takes milliseconds to compile. */
export function isIPv6(cidr: string): boolean {
  return cidr.includes(':');
}

export function isLinkLocal(cidr: string): boolean {
  return /^fe[89ab].:/i.test(cidr);
}

/** Whether `cidr`'s address lies in `network`, which without a prefix length is one address. */
export function inNetwork(cidr: string, network: string): boolean {
  const [base, prefix] = network.split('/');
  if (isIPv6(base) !== isIPv6(cidr) || isIP(base) === 0) return false;
  const family = isIPv6(base) ? 'ipv6' : 'ipv4';
  const block = new BlockList();
  if (prefix === undefined) block.addAddress(base, family);
  else block.addSubnet(base, Number(prefix), family);
  return block.check(addressOf(cidr), family);
}

/** In 10^6 bits a second, if the driver says. */
export function linkSpeed(name: string): number | undefined {
  try {
    const speed = Number(readFileSync(`/sys/class/net/${name}/speed`, 'utf8'));
    return speed > 0 ? speed : undefined;
  } catch {
    return undefined;
  }
}

/** eth0:1 is another address of eth0, and mlx5_0:1 is a port of mlx5_0. */
function deviceOf(label: string): string {
  return label.replace(/:\w+$/, '');
}

function isRdmaDevice(entry: string): boolean {
  return existsSync(`/sys/class/infiniband/${deviceOf(entry)}/ports`);
}

function askKernel(): ReturnType<typeof networkInterfaces> {
  try {
    return networkInterfaces();
  } catch (cause) {
    // Some sandboxes forbid netlink, and the other transports can still run there.
    const message = `cannot list the network interfaces (${messageOf(cause)})`;
    throw new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', message, { cause });
  }
}

/** The interfaces that are up and have an address. */
export function listInterfaces(): NetworkInterface[] {
  const cidrsByName = new Map<string, string[]>();
  for (const [label, entries = []] of Object.entries(askKernel())) {
    const name = deviceOf(label);
    const cidrs = entries.map((entry) => entry.cidr ?? entry.address);
    cidrsByName.set(name, [...(cidrsByName.get(name) ?? []), ...cidrs]);
  }
  return [...cidrsByName].map(([name, cidrs]) => ({ name, cidrs }));
}

function keepAddresses(
  interfaces: readonly NetworkInterface[],
  wanted: (cidr: string, name: string) => boolean,
): NetworkInterface[] {
  return interfaces
    .map(({ name, cidrs }) => ({ name, cidrs: cidrs.filter((cidr) => wanted(cidr, name)) }))
    .filter(({ cidrs }) => cidrs.length > 0);
}

function isLoopback(cidr: string): boolean {
  return /^(127\.|::1(\/|$))/.test(cidr);
}

function shortlist(interfaces: readonly NetworkInterface[]): NetworkInterface[] {
  const outward = keepAddresses(interfaces, (cidr) => !isLoopback(cidr));
  // Every interface has a link-local address, whatever it is for, so those are the last resort.
  const routable = keepAddresses(outward, (cidr) => !isLinkLocal(cidr));
  const isBridge = ({ name }: NetworkInterface): number => Number(CONTAINER_BRIDGE.test(name));
  return (routable.every(isBridge) ? outward : routable)
    .sort((a, b) => isBridge(a) - isBridge(b))
    .slice(0, MOST_INTERFACES)
    .map(({ name, cidrs }) => ({
      name,
      cidrs: [false, true].flatMap((six) =>
        cidrs.filter((cidr) => isIPv6(cidr) === six).slice(0, MOST_ADDRESSES_OF_A_FAMILY),
      ),
    }));
}

/** Applies --iface. Hosts differ, so an entry may match nothing here, but one of them must. */
export function chooseInterfaces(
  entries: readonly string[] | undefined,
  all: readonly NetworkInterface[] = listInterfaces(),
): HostInterfaces {
  const [loopback] = keepAddresses(all, isLoopback);
  const allowed = keepAddresses(
    all,
    (cidr, name) => entries?.some((entry) => deviceOf(entry) === name || inNetwork(cidr, entry)) ?? true,
  );
  if (allowed.length > 0 || entries === undefined) {
    const data = shortlist(allowed);
    return { loopback, data, control: data };
  }
  if (entries.some(isRdmaDevice)) return { loopback, data: [], control: shortlist(all) };
  const present = all.map(({ name, cidrs }) => `${name} (${cidrs.join(', ')})`).join(', ') || 'none';
  throw new HawserError(
    'HAWSER_INVALID_SETTING',
    `--iface ${entries.join(',')} matches no interface that is up and no RDMA device; this host has ${present}`,
  );
}
