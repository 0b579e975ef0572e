import { checkNoOptions, type NoOptions } from '../base/options.js';
import { checkRank, NO_RANK, refuse } from './checks.js';
import { type Collective, type Rounds, termsOf } from './coll/collective.js';
import { block, promise } from './coll/drive.js';
import { Family } from './coll/family.js';
import { CALLS } from './coll/signature.js';
import { duplicate, type Membership, splitBy } from './coll/split.js';
import { type Grid, gridFor, type GridOptions } from './grid.js';
import type { Stack } from './stack.js';
import { ValueCalls } from './value-calls.js';

/** A rank's place among the ranks of a communicator that share its host. */
export interface HostPlace {
  /** This rank's number on its host, from 0: which GPU or scratch folder to take. */
  localRank: number;
  /** How many ranks share the host. */
  localSize: number;
  /** The host's number, from 0, in order of each host's first rank. */
  host: number;
  /** How many hosts there are. */
  hosts: number;
}

/** The two ends of a shift, as one rank sees it. Past an edge that is not periodic, each is NO_RANK. */
export interface Neighbours {
  /** The rank to receive from. */
  source: number;
  /** The rank to send to. */
  dest: number;
}

/** A set of ranks, with messages and collectives of its own. `init()` gives the one that holds the whole job. */
export class Communicator extends ValueCalls {
  /** The same ranks, in a communicator whose messages never match this one's. */
  dup(options?: NoOptions): Promise<this> {
    return promise(this.group, CALLS.dup, options, dup<this>, this);
  }

  /** As {@link Communicator.dup}, but blocks the thread. */
  dupSync(options?: NoOptions): this {
    return block(this.group, CALLS.dup, options, dup<this>, this);
  }

  /**
   * Ranks that pass the same colour share a communicator, ordered by key, then by rank.
   * A rank that passes undefined joins none.
   */
  split(color: number | undefined, key: number = 0, options?: NoOptions): Promise<Communicator | undefined> {
    return promise(this.group, CALLS.split, options, split, color, key);
  }

  /** As {@link Communicator.split}, but blocks the thread. */
  splitSync(color: number | undefined, key: number = 0, options?: NoOptions): Communicator | undefined {
    return block(this.group, CALLS.split, options, split, color, key);
  }

  /** The ranks that share this one's host, ordered by key, then by rank. */
  splitByHost(key: number = 0, options?: NoOptions): Promise<Communicator> {
    return promise(this.group, CALLS.splitByHost, options, sharingHost, key);
  }

  /** As {@link Communicator.splitByHost}, but blocks the thread. */
  splitByHostSync(key: number = 0, options?: NoOptions): Communicator {
    return block(this.group, CALLS.splitByHost, options, sharingHost, key);
  }

  /** The same ranks on a grid, in row-major order. Dimensions given as 0 are chosen, as evenly as the size allows. */
  cartesian(dims: readonly number[], options?: GridOptions): Promise<CartesianCommunicator> {
    return promise(this.group, CALLS.cartesian, undefined, cartesian, dims, options);
  }

  /** As {@link Communicator.cartesian}, but blocks the thread. */
  cartesianSync(dims: readonly number[], options?: GridOptions): CartesianCommunicator {
    return block(this.group, CALLS.cartesian, undefined, cartesian, dims, options);
  }

  /** This rank's place on its host. It needs no communication. */
  hostPlace(options?: NoOptions): HostPlace {
    checkNoOptions('hostPlace', options);
    const all = this.group.hosts();
    const distinct = [...new Set(all)];
    const neighbours = [...all.keys()].filter((rank) => all[rank] === all[this.rank]);
    return {
      localRank: neighbours.indexOf(this.rank),
      localSize: neighbours.length,
      host: distinct.indexOf(all[this.rank]),
      hosts: distinct.length,
    };
  }

  /** Refuses further calls on this rank. Operations under way still finish. */
  free(options?: NoOptions): void {
    checkNoOptions('free', options);
    if (this.context === WORLD.context)
      refuse(this.stack, 'HAWSER_INVALID_STATE', 'the world cannot be freed');
    this.freed = true;
    this.group.close();
  }
}

/** A communicator whose ranks lie on a grid. Made by {@link Communicator.cartesian}. */
export class CartesianCommunicator extends Communicator {
  /** How many ranks lie along each dimension. */
  readonly dims: readonly number[];
  /** Whether each dimension wraps round. */
  readonly periodic: readonly boolean[];
  /** This rank's coordinates. */
  readonly coords: readonly number[];

  /** @internal */
  constructor(
    family: Family,
    membership: Membership,
    /** @internal */
    readonly grid: Grid,
  ) {
    super(family, membership);
    this.dims = grid.dims;
    this.periodic = grid.periodic;
    this.coords = Object.freeze(grid.coordsOf(this.rank));
  }

  /** A rank's coordinates. */
  coordsOf(rank: number, options?: NoOptions): number[] {
    checkNoOptions('coordsOf', options);
    checkRank(this.stack, rank, this.size, 'rank');
    return this.grid.coordsOf(rank);
  }

  /** The rank at these coordinates. Past an edge they wrap round if it is periodic, and otherwise give NO_RANK. */
  rankOf(coords: readonly number[], options?: NoOptions): number {
    checkNoOptions('rankOf', options);
    this.grid.checkCoords({ name: 'rankOf', stack: this.stack }, coords);
    return this.grid.rankOf(coords) ?? NO_RANK;
  }

  /** The ranks to receive from and send to, to move data `steps` along a dimension. */
  shift(dimension: number, steps: number = 1, options?: NoOptions): Neighbours {
    checkNoOptions('shift', options);
    this.grid.checkShift({ name: 'shift', stack: this.stack }, dimension, steps);
    const along = (offset: number): number =>
      this.rankOf(this.coords.with(dimension, this.coords[dimension] + offset));
    return { source: along(-steps), dest: along(steps) };
  }

  /** The grid of the dimensions to `keep` that passes through this rank: `[false, true]` gives its row. */
  subgrid(keep: readonly boolean[], options?: NoOptions): Promise<CartesianCommunicator> {
    return promise(this.group, CALLS.subgrid, options, subgrid, this.grid, keep);
  }

  /** As {@link CartesianCommunicator.subgrid}, but blocks the thread. */
  subgridSync(keep: readonly boolean[], options?: NoOptions): CartesianCommunicator {
    return block(this.group, CALLS.subgrid, options, subgrid, this.grid, keep);
  }
}

const WORLD: Membership = { context: 0, ranks: undefined, label: 'world' };

export function createWorld(stack: Stack): Communicator {
  return new Communicator(new Family(stack), WORLD);
}

/** What a rank's communicators share, which a checkpoint saves. */
export function familyOf(comm: Communicator): Family {
  return comm.group.family;
}

function* dup<T extends Communicator>(collective: Collective, original: T): Rounds<T> {
  const { family } = collective.group;
  const membership = yield* duplicate(collective);
  if (!(original instanceof CartesianCommunicator)) return new Communicator(family, membership) as T;
  return new CartesianCommunicator(family, membership, original.grid) as Communicator as T;
}

function* split(
  collective: Collective,
  color: number | undefined,
  key: number,
): Rounds<Communicator | undefined> {
  const membership = yield* splitBy(collective, color, key);
  return membership && new Communicator(collective.group.family, membership);
}

function* sharingHost(collective: Collective, key: number): Rounds<Communicator> {
  const host = collective.group.hosts()[collective.rank];
  return new Communicator(collective.group.family, (yield* splitBy(collective, host, key))!);
}

function* cartesian(
  collective: Collective,
  dims: readonly number[],
  options: GridOptions | undefined,
): Rounds<CartesianCommunicator> {
  const grid = gridFor(collective, collective.size, dims, options);
  return new CartesianCommunicator(
    collective.group.family,
    yield* duplicate(collective, termsOf(String(grid))),
    grid,
  );
}

function* subgrid(
  collective: Collective,
  whole: Grid,
  keep: readonly boolean[],
): Rounds<CartesianCommunicator> {
  const grid = whole.keeping(collective, keep);
  const origin = whole.rankOf(
    whole.coordsOf(collective.rank).map((coord, dimension) => (keep[dimension] ? 0 : coord)),
  );
  const membership = yield* splitBy(collective, origin, 0, termsOf(`keep ${keep.join(' ')}`));
  return new CartesianCommunicator(collective.group.family, membership!, grid);
}
