// The pairs of ports by which windows reach a peer.
import type { RdmaPath } from '../one-sided.js';
import type { Domain } from './domain.js';
import { type Join, joinPorts, type PortAddress } from './joins.js';
import type { VerbsRail } from './rail.js';

/** Completions then come often enough to tell a slow path from a silent one. */
const MOST_REQUEST_BYTES = 2 ** 20;

/** Below this a copy is about as quick as a cached registration, and far quicker than a new one. */
const IN_PLACE_BYTES = 2 ** 17;

/** The one port through which all ranks make their atomic updates to a rank. */
function atomicPortOf(ports: readonly PortAddress[]): number {
  const able = ports.filter(({ down, plain }) => !down && !plain);
  return ports.indexOf(able.find(({ far }) => !far) ?? able[0]);
}

/** @param rails To the peer. A rank has none to itself, and each of its ports loops back. */
export function pathsOf(
  domains: readonly Domain[],
  local: readonly PortAddress[],
  remote: readonly PortAddress[],
  rails: readonly VerbsRail[] | undefined,
): RdmaPath[] {
  const atomicPort = atomicPortOf(remote);
  const joins: Join[] =
    rails?.map(({ join }) => join) ??
    local.flatMap((port, place) =>
      joinPorts([port], [port], true, true).map((join) => ({ ...join, local: place, remote: place })),
    );
  return joins.map((join, place) => {
    const domain = domains[join.local];
    return {
      adapter: domain,
      standby: join.tier > 0,
      atomic: join.remote === atomicPort && !local[join.local].plain,
      inPlaceBytes: IN_PLACE_BYTES,
      maxBytes: Math.min(MOST_REQUEST_BYTES, domain.found.state.maxMessage),
      failure: () => rails?.[place].failure,
      open: (depth, sink) => domain.openQueuePair(join, depth, sink),
    };
  });
}
