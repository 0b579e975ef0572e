// Which of two ranks' ports to join, and in what order to try them. Both ranks come to the same list.
//
// Addresses cannot show that two ports are on one fabric: separate InfiniBand fabrics often share the default prefix.
// So the pairs that might be are kept as standbys, and a failed path test moves traffic on to them.
import { commonPartition, DEFAULT_PARTITION } from './fabric.js';
import { doubtOf, type Gid } from './gids.js';
import { MOST_IN_USE } from './nearness.js';

export interface PortAddress {
  readonly name: string;
  readonly gids: readonly Gid[];
  /** Its partition keys, unless it has only the default. */
  readonly pkeys?: readonly number[];
  /** Set if it was down when its rank started. */
  readonly down?: true;
  /** Set if its rank has nearer ones. */
  readonly far?: true;
  /** Set if its adapter has no atomics. */
  readonly plain?: true;
}

/** Two ports that make a rail, as places in their ranks' lists. */
export interface Join {
  readonly local: number;
  readonly remote: number;
  readonly localGid: Gid;
  readonly remoteGid: Gid;
  readonly partition: number;
  /** Those of a tier are used together, once all of the tiers before are down. */
  readonly tier: number;
}

interface Candidate extends Omit<Join, 'tier'> {
  readonly doubt: number;
  readonly farEnds: number;
  readonly namesDiffer: number;
}

/** More than any doubt of a GID, so that a port that is down takes no partner from one that works. */
const DOUBT_OF_DOWN = 100;
const MOST_JOINS = 16;

function candidatesOf(
  a: PortAddress,
  local: number,
  b: PortAddress,
  remote: number,
  sameHost: boolean,
): Candidate[] {
  const partition = commonPartition(a.pkeys ?? [DEFAULT_PARTITION], b.pkeys ?? [DEFAULT_PARTITION]);
  if (partition === undefined) return [];
  const farEnds = Number(a.far ?? 0) + Number(b.far ?? 0);
  const pair = { local, remote, partition, farEnds, namesDiffer: Number(a.name !== b.name) };
  const down = a.down || b.down ? DOUBT_OF_DOWN : 0;
  return a.gids
    .flatMap((localGid) =>
      b.gids.map((remoteGid) => ({
        ...pair,
        localGid,
        remoteGid,
        doubt: doubtOf(localGid, remoteGid, sameHost) + down,
      })),
    )
    .filter(({ doubt }) => doubt !== Infinity)
    .sort((x, y) => x.doubt - y.doubt)
    .slice(0, 1);
}

function sharePort(a: Candidate, b: Candidate): boolean {
  return a.local === b.local || a.remote === b.remote;
}

/** Each in turn that shares no port with one before. */
function matching(candidates: readonly Candidate[]): Candidate[] {
  const chosen: Candidate[] = [];
  for (const candidate of candidates)
    if (!chosen.some((other) => sharePort(other, candidate))) chosen.push(candidate);
  return chosen;
}

function firstTier(candidates: readonly Candidate[]): Candidate[] {
  return matching(candidates.filter(({ farEnds }) => farEnds === candidates[0].farEnds)).slice(
    0,
    MOST_IN_USE,
  );
}

export function joinPorts(
  local: readonly PortAddress[],
  remote: readonly PortAddress[],
  localIsLower: boolean,
  sameHost: boolean,
): Join[] {
  if (!localIsLower) {
    return joinPorts(remote, local, true, sameHost).map((join) => ({
      ...join,
      local: join.remote,
      remote: join.local,
      localGid: join.remoteGid,
      remoteGid: join.localGid,
    }));
  }
  const all = local.flatMap((a, i) => remote.flatMap((b, j) => candidatesOf(a, i, b, j, sameHost)));
  const nearest = all.toSorted(
    (a, b) => a.doubt - b.doubt || a.farEnds - b.farEnds || a.namesDiffer - b.namesDiffer,
  );
  const likeliest = all.toSorted(
    (a, b) => a.doubt - b.doubt || a.namesDiffer - b.namesDiffer || a.farEnds - b.farEnds,
  );
  const asLikely = likeliest.filter((one) =>
    all.every((other) => !sharePort(one, other) || other.doubt >= one.doubt),
  );
  const joins: Join[] = [];
  let left = [...new Set([...firstTier(nearest), ...matching(likeliest), ...asLikely])].slice(0, MOST_JOINS);
  for (let tier = 0; left.length > 0; tier++) {
    const chosen = firstTier(left);
    for (const { local, remote, localGid, remoteGid, partition } of chosen)
      joins.push({ local, remote, localGid, remoteGid, partition, tier });
    left = left.filter((candidate) => !chosen.includes(candidate));
  }
  return joins;
}
