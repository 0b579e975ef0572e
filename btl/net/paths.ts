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

function shareSubnet(a: string, b: string): boolean {
  return inNetwork(a, b) && inNetwork(b, a);
}

function sameFamily(a: string, b: string): boolean {
  return isIPv6(a) === isIPv6(b) && isLinkLocal(a) === isLinkLocal(b);
}

/** An address that both hosts have, as on a container bridge, would lead back to the dialer. */
function withoutShared(side: Side, other: Side): Side {
  const theirs = new Set(other.flat().map(addressOf));
  return side.map((cidrs) => cidrs.filter((cidr) => !theirs.has(addressOf(cidr))));
}

/** Indexes of interfaces, and whether they share a subnet. */
function pairUp(first: Side, second: Side): [number, number, boolean][] {
  const pairs: [number, number, boolean][] = [];
  const unpaired = (side: Side, end: 0 | 1): number[] =>
    [...side.keys()].filter((index) => !pairs.some((pair) => pair[end] === index));
  const related = (i: number, j: number, test: (a: string, b: string) => boolean): boolean =>
    first[i].some((a) => second[j].some((b) => test(a, b)));
  const onOneSubnet = (a: string, b: string): boolean => !isLinkLocal(a) && shareSubnet(a, b);

  for (const i of first.keys()) {
    const j = unpaired(second, 1).find((candidate) => related(i, candidate, onOneSubnet));
    if (j !== undefined) pairs.push([i, j, true]);
  }
  // What is left may be joined by a router, and each end must be able to dial all of the other's.
  const [leftFirst, leftSecond] = [unpaired(first, 0), unpaired(second, 1)];
  for (const i of leftFirst) {
    const j = [...unpaired(second, 1), ...leftSecond].find((candidate) => related(i, candidate, sameFamily));
    if (j !== undefined) pairs.push([i, j, false]);
  }
  for (const j of unpaired(second, 1)) {
    const i = leftFirst.find((candidate) => related(candidate, j, sameFamily));
    if (i !== undefined) pairs.push([i, j, false]);
  }
  return pairs;
}

/** @param lower Whether this end has the lower rank. */
export function pathsBetween(
  local: readonly NetworkInterface[],
  remote: Side,
  port: number,
  lower: boolean,
): Path[] {
  const localSide = local.map(({ cidrs }) => cidrs);
  const [ours, theirs] = [withoutShared(localSide, remote), withoutShared(remote, localSide)];
  const pairs = lower ? pairUp(ours, theirs) : pairUp(theirs, ours);
  const paired = new Set(pairs.map((pair) => pair[lower ? 1 : 0]));
  const spare = theirs.filter((_, index) => !paired.has(index)).flat();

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

  return pairs.map(([first, second, direct]) => {
    const [i, j] = lower ? [first, second] : [second, first];
    const device = local[i].name;
    const routes = theirs[j].flatMap((cidr) => routesTo(cidr, device, ours[i]));
    routes.sort((a, b) => Number(b.source !== '') - Number(a.source !== ''));
    // When one path is all there is, the peer's other addresses are worth a try before giving up.
    if (pairs.length === 1) routes.push(...spare.flatMap((cidr) => routesTo(cidr, device, ours[i])));
    return { device, routes, direct };
  });
}
