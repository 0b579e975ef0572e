// Pairs two hosts' interfaces. Both ends work this out alone, and get the same list in the same order.
import { addressOf, inNetwork, isIPv6, isLinkLocal, type NetworkInterface } from './interfaces.js';

/** One way to dial a peer. An empty `source` or `device` is left to the routing table. */
export interface Route {
  readonly address: string;
  readonly port: number;
  readonly source: string;
  readonly device: string;
}

/** A local and a remote interface, and the routes that may join them. */
export interface Path {
  readonly device: string;
  readonly routes: readonly Route[];
  /** The two share a subnet, so that they very likely reach each other. */
  readonly direct: boolean;
}

/** Each interface's CIDRs. */
type Side = readonly (readonly string[])[];

/** A host's interfaces, as its peers know them. */
export interface Addresses {
  readonly at: Side;
  /** How many of them, from the first, had a carrier. */
  readonly live: number;
}

interface Pair {
  /** Indexes of interfaces. */
  readonly ends: readonly [number, number];
  readonly direct: boolean;
  /** Both ends had a carrier. */
  readonly live: boolean;
}

/** @param interfaces Those without a carrier come last. */
export function addressesOf(interfaces: readonly NetworkInterface[]): Addresses {
  return {
    at: interfaces.map(({ cidrs }) => cidrs),
    live: interfaces.filter(({ carrier }) => carrier).length,
  };
}

function shareSubnet(a: string, b: string): boolean {
  return inNetwork(a, b) && inNetwork(b, a);
}

function sameFamily(a: string, b: string): boolean {
  return isIPv6(a) === isIPv6(b) && isLinkLocal(a) === isLinkLocal(b);
}

/** An address that both hosts have, as on a container bridge, would lead back to the dialer. */
function withoutShared({ at, live }: Addresses, other: Addresses): Addresses {
  const theirs = new Set(other.at.flat().map(addressOf));
  return { at: at.map((cidrs) => cidrs.filter((cidr) => !theirs.has(addressOf(cidr)))), live };
}

/** Adds to `pairs`. An interface that has only a guess for a partner may get another. */
function pairUp(first: Side, second: Side, live: boolean, pairs: Pair[]): void {
  const outside = (taken: readonly Pair[], end: 0 | 1): number[] =>
    [...[first, second][end].keys()].filter((index) => !taken.some(({ ends }) => ends[end] === index));
  const unpaired = (end: 0 | 1): number[] => outside(pairs, end);
  const left = (end: 0 | 1): number[] =>
    outside(
      pairs.filter(({ direct }) => direct),
      end,
    );
  const related = (i: number, j: number, test: (a: string, b: string) => boolean): boolean =>
    first[i].some((a) => second[j].some((b) => test(a, b)));
  const onOneSubnet = (a: string, b: string): boolean => !isLinkLocal(a) && shareSubnet(a, b);

  for (const i of left(0)) {
    const j = left(1).find((candidate) => related(i, candidate, onOneSubnet));
    if (j !== undefined) pairs.push({ ends: [i, j], direct: true, live });
  }
  // What is left may be joined by a router, and each end must be able to dial all of the other's.
  for (const i of unpaired(0)) {
    const j = [...unpaired(1), ...left(1)].find((candidate) => related(i, candidate, sameFamily));
    if (j !== undefined) pairs.push({ ends: [i, j], direct: false, live });
  }
  for (const j of unpaired(1)) {
    const i = left(0).find((candidate) => related(candidate, j, sameFamily));
    if (i !== undefined) pairs.push({ ends: [i, j], direct: false, live });
  }
}

/** An interface without a carrier must not take the partner of one that works, so it has its turn later. */
function pairsOf(first: Addresses, second: Addresses): Pair[] {
  const pairs: Pair[] = [];
  pairUp(first.at.slice(0, first.live), second.at.slice(0, second.live), true, pairs);
  pairUp(first.at, second.at, false, pairs);
  return pairs;
}

/** @param lower Whether this end has the lower rank. */
export function pathsBetween(
  local: readonly NetworkInterface[],
  remote: Addresses,
  port: number,
  lower: boolean,
): Path[] {
  const own = addressesOf(local);
  const [near, far] = [withoutShared(own, remote), withoutShared(remote, own)];
  const [ours, theirs] = [near.at, far.at];
  const pairs = lower ? pairsOf(near, far) : pairsOf(far, near);
  const alone = pairs.length === 1 || pairs.filter(({ live }) => live).length === 1 ? pairs[0] : undefined;

  const routesTo = (cidr: string, device: string, sources: readonly string[]): Route[] => {
    const address = addressOf(cidr);
    if (isLinkLocal(cidr)) {
      // Such an address does not say which link it is on.
      const links = local.filter(({ cidrs }) => cidrs.some(isLinkLocal));
      return links.map(({ name }) => ({ address: `${address}%${name}`, port, source: '', device: '' }));
    }
    const source = sources.find((candidate) => shareSubnet(candidate, cidr));
    if (source !== undefined) return [{ address, port, source: addressOf(source), device }];
    return ours.flat().some((own) => sameFamily(own, cidr))
      ? [{ address, port, source: '', device: '' }]
      : [];
  };

  return pairs.map((pair) => {
    const [i, j] = lower ? pair.ends : pair.ends.toReversed();
    const device = local[i].name;
    const routes = theirs[j].flatMap((cidr) => routesTo(cidr, device, ours[i]));
    routes.sort((a, b) => Number(b.source !== '') - Number(a.source !== ''));
    // When one path is all there is, the peer's other addresses are worth a try before giving up.
    if (pair === alone) {
      const spare = theirs.slice(0, far.live).filter((_, index) => index !== j);
      routes.push(...spare.flat().flatMap((cidr) => routesTo(cidr, device, ours[i])));
    }
    return { device, routes, direct: pair.direct };
  });
}
