import type { Collective, Rounds } from './collective.js';

/** Bounds the transfers that one rank has open. */
const PEERS_A_ROUND = 16;

/** Calls `post` for every other rank as a destination and as a source, staggered so that no rank is everyone's first. */
export function* withEachPeer(collective: Collective, post: (dest: number, source: number) => void): Rounds {
  const { rank, size } = collective;
  for (let distance = 1; distance < size; distance++) {
    post((rank + distance) % size, (rank - distance + size) % size);
    if (distance % PEERS_A_ROUND === 0 || distance === size - 1) yield;
  }
}

/** The root runs `atRoot` for each other rank, and they run `elsewhere`. */
export function* withRoot(
  collective: Collective,
  root: number,
  atRoot: (peer: number) => void,
  elsewhere: () => void,
): Rounds {
  if (collective.rank === root) return yield* withEachPeer(collective, atRoot);
  elsewhere();
  yield;
}
