// This host's interfaces, and which of them a job may use.
import { existsSync, readFileSync } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import { HawserError } from '../../lib/base/errors.js';
import { describeErrno, sockets } from '../../lib/base/sockets.js';

export interface NetworkInterface {
  readonly name: string;
  /** Such as 10.0.0.1/24 or fd00::1/64, IPv4 first. */
  readonly cidrs: readonly string[];
  /** Whether it could pass packets when it was listed. */
  readonly carrier: boolean;
}

export interface HostInterfaces {
  /** Undefined when it is down. */
  readonly loopback: NetworkInterface | undefined;
  /** Those that may carry data to other hosts, the most promising first and those without a carrier last. */
  readonly data: readonly NetworkInterface[];
  /** Those that may carry handshakes. They differ from `data` when all that works of --iface is RDMA devices. */
  readonly control: readonly NetworkInterface[];
}

// A host that runs containers can have hundreds of addresses, and a card has to stay short.
export const MOST_INTERFACES = 12;
export const MOST_ADDRESSES_OF_A_FAMILY = 3;
const CONTAINER_BRIDGE = /^(docker|br-[\da-f]{12}$|virbr|cni|podman|lx[cd]br|flannel|cali|kube-)/;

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

/** The interfaces that have an address. */
export function listInterfaces(): NetworkInterface[] {
  const addresses = sockets.listAddresses();
  if (typeof addresses === 'number') {
    // Some sandboxes forbid netlink, and the other transports can still run there.
    const message = `cannot list the network interfaces (${describeErrno(addresses)})`;
    throw new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', message);
  }
  const byName = new Map<string, NetworkInterface>();
  for (const { label, cidr, carrier } of addresses) {
    const name = deviceOf(label);
    byName.set(name, { name, cidrs: [...(byName.get(name)?.cidrs ?? []), cidr], carrier });
  }
  return [...byName.values()];
}

function keepAddresses(
  interfaces: readonly NetworkInterface[],
  wanted: (cidr: string, name: string) => boolean,
): NetworkInterface[] {
  return interfaces
    .map((each) => ({ ...each, cidrs: each.cidrs.filter((cidr) => wanted(cidr, each.name)) }))
    .filter(({ cidrs }) => cidrs.length > 0);
}

function isLoopback(cidr: string): boolean {
  return /^(127\.|::1(\/|$))/.test(cidr);
}

function isBridge({ name }: NetworkInterface): boolean {
  return CONTAINER_BRIDGE.test(name);
}

function hasCarrier({ carrier }: NetworkInterface): boolean {
  return carrier;
}

function shortlist(interfaces: readonly NetworkInterface[]): NetworkInterface[] {
  const outward = keepAddresses(interfaces, (cidr) => !isLoopback(cidr));
  // Every interface has a link-local address, whatever it is for, so those are the last resort.
  const routable = keepAddresses(outward, (cidr) => !isLinkLocal(cidr));
  const doubt = (each: NetworkInterface): number => (each.carrier ? 0 : 2) + Number(isBridge(each));
  return (routable.filter(hasCarrier).every(isBridge) ? outward : routable)
    .sort((a, b) => doubt(a) - doubt(b))
    .slice(0, MOST_INTERFACES)
    .map(({ name, cidrs, carrier }) => ({
      name,
      carrier,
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
  const loopback = keepAddresses(all, isLoopback).find(hasCarrier);
  // A container bridge without a carrier has nothing on it, and no cable will bring it another host.
  const likely = all.filter((each) => each.carrier || !isBridge(each));
  if (entries === undefined) {
    const data = shortlist(likely);
    return { loopback, data, control: data };
  }
  const allowed = keepAddresses(all, (cidr, name) =>
    entries.some((entry) => deviceOf(entry) === name || inNetwork(cidr, entry)),
  );
  const data = shortlist(allowed);
  if (!allowed.some(hasCarrier) && entries.some(isRdmaDevice)) {
    return { loopback, data, control: shortlist(likely) };
  }
  if (allowed.length > 0) return { loopback, data, control: data };
  const present = all.map(({ name, cidrs }) => `${name} (${cidrs.join(', ')})`).join(', ') || 'none';
  throw new HawserError(
    'HAWSER_INVALID_SETTING',
    `--iface ${entries.join(',')} matches no interface that has an address and no RDMA device; this host has ${present}`,
  );
}
