// Which of a port's addresses to use.
// A GID is known by its type and address. Its index differs between hosts, and changes when a link comes back.
import { isIPv4, SocketAddress } from 'node:net';
import { addressOf, inNetwork, isLinkLocal, type NetworkInterface } from '../net/interfaces.js';
import type { GidEntry } from './native.js';

export enum GidType {
  InfiniBand,
  RoceV1,
  RoceV2,
}

/** As it goes on a card: the type, and the address with its network's prefix length. */
export type Gid = readonly [type: GidType, cidr: string];

/** A card has to stay short. */
const MOST_OF_A_KIND = 2;
const IPV4_MAPPED = '::ffff:';

export function addressOfEntry({ bytes }: GidEntry): string {
  const groups = bytes.toString('hex').replace(/.{4}(?!$)/g, '$&:');
  const { address } = new SocketAddress({ address: groups, family: 'ipv6' });
  return address.startsWith(IPV4_MAPPED) ? address.slice(IPV4_MAPPED.length) : address;
}

export function gidOf(entry: GidEntry, interfaces: readonly NetworkInterface[]): Gid {
  const address = addressOfEntry(entry);
  const cidrs = interfaces.find(({ name }) => name === entry.interfaceName)?.cidrs;
  const cidr = cidrs?.find((cidr) => addressOf(cidr) === address);
  return [entry.type, cidr ?? `${address}/${isIPv4(address) ? 32 : 64}`];
}

export function describeGid([type, cidr]: Gid): string {
  return `${addressOf(cidr)} (${['InfiniBand', 'RoCE v1', 'RoCE v2'][type]})`;
}

/** Only GIDs of one kind can talk, and a lower kind is better. */
function kindOf([type, cidr]: Gid): number {
  if (type === GidType.InfiniBand) return 0;
  const family = isIPv4(addressOf(cidr)) ? 1 : isLinkLocal(cidr) ? 3 : 2;
  return type === GidType.RoceV2 ? family : 3 + family;
}

/** The GIDs worth publishing, the best first. */
export function shortlistGids(gids: readonly Gid[]): Gid[] {
  const sorted = gids.toSorted((a, b) => kindOf(a) - kindOf(b));
  const hasV2 = sorted.some(([type]) => type === GidType.RoceV2);
  const v1 = sorted.findIndex(([type]) => type === GidType.RoceV1);
  return sorted.filter((gid, index) => {
    // One is enough for a peer that has nothing newer.
    if (hasV2 && gid[0] === GidType.RoceV1) return index === v1;
    return index < MOST_OF_A_KIND || kindOf(sorted[index - MOST_OF_A_KIND]) !== kindOf(gid);
  });
}

/** Lower is likelier to work, and Infinity cannot. */
export function doubtOf(a: Gid, b: Gid, sameHost: boolean): number {
  if (kindOf(a) !== kindOf(b)) return Infinity;
  const same = addressOf(a[1]) === addressOf(b[1]);
  if (same) return sameHost ? kindOf(a) - 10 : Infinity;
  const near = inNetwork(a[1], b[1]) || inNetwork(b[1], a[1]);
  if (a[0] === GidType.InfiniBand) return near ? 0 : Infinity;
  // Every link has the link-local network, so sharing it shows nothing.
  const guess = isLinkLocal(a[1]) ? 20 : near ? 0 : a[0] === GidType.RoceV2 ? 10 : 20;
  return guess + kindOf(a);
}
