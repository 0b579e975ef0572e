// Rings for long data. They follow `byHost`, so each byte enters and leaves a host once.

import type { TypedArray } from '../data/typed-array.js';
import type { Reduction } from './ops/reduction.js';
import type { Collective, Rounds } from './collective.js';
import { unshifted, shareMemory } from './element.js';
import type { Partition } from './layout.js';

/** Leaves the reduction of every rank's `data.part(rank)` in `into`. The operator must commute. */
export function* ringReduceScatter(
  collective: Collective,
  data: Partition,
  into: TypedArray,
  reduction: Reduction,
): Rounds {
  const { byHost: ring, family } = collective.group;
  const longest = data.counts.reduce((a, b) => Math.max(a, b));
  // The last part can arrive where its result belongs, which leaves less to keep in the cache.
  const lastInPlace = !shareMemory(data.whole, into);
  const turns = Array.from({ length: Math.min(2, collective.size - (lastInPlace ? 2 : 1)) }, () =>
    family.scratch.take(reduction.type, longest),
  );
  let partial = data.part(ring.at(ring.place - 1));
  for (let round = 1; round < collective.size; round++) {
    const last = round === collective.size - 1;
    const mine = data.part(ring.at(ring.place - 1 - round));
    const theirs = last && lastInPlace ? into : turns[round % turns.length].subarray(0, mine.length);
    collective.send(partial, ring.at(ring.place + 1));
    collective.recv(theirs, ring.at(ring.place - 1));
    yield;
    partial = last ? into : theirs;
    if (collective.sound) reduction.combine(partial, theirs, unshifted(mine, partial, reduction.type));
  }
  for (const array of turns) family.scratch.give(array);
}

/** Fills in the other ranks' parts. */
export function* ringAllgather(collective: Collective, whole: Partition): Rounds {
  const ring = collective.group.byHost;
  for (let round = 1; round < collective.size; round++) {
    collective.send(whole.part(ring.at(ring.place + 1 - round)), ring.at(ring.place + 1));
    collective.recv(whole.part(ring.at(ring.place - round)), ring.at(ring.place - 1));
    yield;
  }
}
