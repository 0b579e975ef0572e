// The ways in which parts of any length are forwarded, so that a rank talks to few others. Each hop is one message a peer.
import type { Meeting, Route, Topology } from '../topology.js';
import type { Seat } from './direct.js';

export interface Hop {
  readonly to: readonly { readonly rank: number; carries(dest: number): boolean }[];
  readonly from: readonly number[];
  /** Whether the sender still needs what it sends. */
  readonly keeps?: boolean;
}

function all(): boolean {
  return true;
}

function others(meetings: readonly Meeting[], rank: number): number[] {
  return meetings.flatMap((meeting) => meeting.map((branch) => branch.rank)).filter((peer) => peer !== rank);
}

function everythingTo(ranks: readonly number[]): Hop['to'] {
  return ranks.map((rank) => ({ rank, carries: all }));
}

function parentOf({ parent }: Route): number[] {
  return parent === undefined ? [] : [parent];
}

export function hopsUp(route: Route, rank: number): Hop[] {
  return [
    { to: [], from: others(route.gathers, rank) },
    { to: everythingTo(parentOf(route)), from: [] },
  ];
}

export function hopsDown(line: Topology, route: Route, rank: number): Hop[] {
  const branches = route.gathers
    .toReversed()
    .flatMap((meeting) => meeting.filter((branch) => branch.rank !== rank));
  const to = branches.map(({ rank, start, end }) => ({
    rank,
    carries: (dest: number) => start <= line.placeOf(dest) && line.placeOf(dest) < end,
  }));
  return [
    { to: [], from: parentOf(route) },
    { to, from: [] },
  ];
}

/** Every part reaches every rank. */
export function hopsToAll(route: Route, rank: number): Hop[] {
  const across = route.exchanges.map((meeting) => others([meeting], rank));
  return [
    ...hopsUp(route, rank),
    ...across.map((peers) => ({ to: everythingTo(peers), from: peers, keeps: true })),
    { to: [], from: parentOf(route) },
    { to: everythingTo(others(route.gathers, rank)), from: [], keeps: true },
  ];
}

/** Bruck's algorithm: a part moves once for each bit of the distance that it has to go. */
export function hopsAround({ rank, size }: Seat): Hop[] {
  const hops: Hop[] = [];
  for (let bit = 1; bit < size; bit *= 2) {
    const carries = (dest: number): boolean => (((dest - rank + size) % size) & bit) !== 0;
    hops.push({ to: [{ rank: (rank + bit) % size, carries }], from: [(rank - bit + size) % size] });
  }
  return hops;
}
