// Which of a port's addresses to use, and which of two ranks' ports to join.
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

export interface PortAddress {
  readonly name: string;
  readonly gids: readonly Gid[];
  /** Set if it was down when its rank started. */
  readonly down?: true;
}

/** Two ports that make a rail, as places in their ranks' lists. */
export interface Join {
  readonly local: number;
  readonly remote: number;
  readonly localGid: Gid;
  readonly remoteGid: Gid;
}

/** A card has to stay short. */
const MOST_OF_A_KIND = 2;
/** More than any doubt of a GID, so that a port that is down takes no partner from one that works. */
const DOUBT_OF_DOWN = 100;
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
function doubtOf(a: Gid, b: Gid, sameHost: boolean): number {
  if (kindOf(a) !== kindOf(b)) return Infinity;
  const same = addressOf(a[1]) === addressOf(b[1]);
  if (same) return sameHost ? kindOf(a) - 10 : Infinity;
  const near = inNetwork(a[1], b[1]) || inNetwork(b[1], a[1]);
  if (a[0] === GidType.InfiniBand) return near ? 0 : Infinity;
  // Every link has the link-local network, so sharing it shows nothing.
  const guess = isLinkLocal(a[1]) ? 20 : near ? 0 : a[0] === GidType.RoceV2 ? 10 : 20;
  return guess + kindOf(a);
}

/** Joins each port to at most one of the peer's. The peer, given the same two lists, makes the same joins. */
export function joinPorts(
  local: readonly PortAddress[],
  remote: readonly PortAddress[],
  localIsLower: boolean,
  sameHost: boolean,
): Join[] {
  if (!localIsLower) {
    return joinPorts(remote, local, true, sameHost).map((join) => ({
      local: join.remote,
      remote: join.local,
      localGid: join.remoteGid,
      remoteGid: join.localGid,
    }));
  }
  const gidsOf = (ports: readonly PortAddress[]): [number, Gid][] =>
    ports.flatMap(({ gids }, port) => gids.map((gid): [number, Gid] => [port, gid]));
  const downDoubt = (i: number, j: number): number => (local[i].down || remote[j].down ? DOUBT_OF_DOWN : 0);
  const candidates = gidsOf(local)
    .flatMap(([local, localGid]) =>
      gidsOf(remote).map(([remote, remoteGid]) => ({
        join: { local, remote, localGid, remoteGid },
        doubt: doubtOf(localGid, remoteGid, sameHost) + downDoubt(local, remote),
      })),
    )
    .filter(({ doubt }) => doubt !== Infinity)
    .sort((a, b) => a.doubt - b.doubt);
  const joins: Join[] = [];
  for (const { join } of candidates) {
    if (!joins.some(({ local, remote }) => local === join.local || remote === join.remote)) joins.push(join);
  }
  return joins;
}
