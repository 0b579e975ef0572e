// Accesses to a window, between two ranks.
import type { Communicator, Window } from 'hawser';
import type { BenchOptions, Benchmark, Case, Loop, Synchronisation } from './benchmark.js';
import { type Elements, fillPattern, fillTerms, hasPattern, hasSums } from './pattern.js';

const SHARED = { shared: true };

/** Within every element type. */
const COUNTER_LIMIT = 256;
const successor = (count: number): number => (count + 1) % COUNTER_LIMIT;

/** An access has a buffer at its origin, and a place in its target's part. */
type Side = 'buffer' | 'place';

interface Access {
  blocking(window: Window<Elements>, buffer: Elements, rank: number, offset: number): void;
  /** For a call that gives a value. */
  promise?(window: Window<Elements>, buffer: Elements, rank: number): Promise<void>;
  fill(side: Side, array: Elements, seed: number): void;
  check(side: Side, array: Elements, seed: number): boolean;
}

function copyFrom(source: Side, blocking: Access['blocking']): Access {
  return {
    blocking,
    fill: (side, array, seed) => fillPattern(array, side === source ? seed : seed + 1),
    check: (_, array, seed) => hasPattern(array, seed),
  };
}

type Count<Result> = (window: Window<Elements>, held: number, rank: number) => Result;

/** A call that adds one to the place, and gives the value before. The buffer follows the place, so each swap succeeds. */
function counting(countSync: Count<number>, count: Count<Promise<number>>): Access {
  return {
    blocking(window, buffer, rank) {
      buffer[0] = successor(countSync(window, buffer[0], rank));
    },
    async promise(window, buffer, rank) {
      buffer[0] = successor(await count(window, buffer[0], rank));
    },
    fill: (_, array, seed) => array.fill(seed % (COUNTER_LIMIT - 1)),
    check: (_, array, seed) => array[0] === (seed % (COUNTER_LIMIT - 1)) + 1,
  };
}

const ACCESSES: Record<NonNullable<Benchmark['access']>, Access> = {
  put: copyFrom('buffer', (window, buffer, rank, offset) => window.put(buffer, rank, offset)),
  get: copyFrom('place', (window, buffer, rank, offset) => window.get(buffer, rank, offset)),
  accumulate: {
    blocking: (window, buffer, rank, offset) => window.accumulate(buffer, rank, offset, 'sum'),
    fill: (side, array, seed) => fillTerms(array, seed, side === 'buffer' ? 1 : 0),
    check: (side, array, seed) => side === 'buffer' || hasSums(array, seed, 2),
  },
  fetchAndOp: counting(
    (window, _, rank) => window.fetchAndOpSync(1, rank, 0, 'sum'),
    (window, _, rank) => window.fetchAndOp(1, rank, 0, 'sum'),
  ),
  compareAndSwap: counting(
    (window, held, rank) => window.compareAndSwapSync(held, successor(held), rank, 0),
    (window, held, rank) => window.compareAndSwap(held, successor(held), rank, 0),
  ),
};

/** Rank 0 reaches rank 1. Rank 1 reaches it too: at the same time if `bothWays`, and afterwards in a fenced latency test. */
export class AccessLoop implements Loop {
  private readonly window: Window<Elements>;
  private readonly peer: number;
  private readonly access: Access;
  /** One for each access of an iteration, on the ranks that have that side. */
  private readonly buffers: Elements[];
  private readonly places: Elements[];
  private readonly sync: Synchronisation;
  /** For each epoch of an iteration, whether this rank makes accesses in it. */
  private readonly turns: boolean[];

  constructor(
    private readonly comm: Communicator,
    benchmark: Benchmark,
    { sync, window }: BenchOptions,
    { type, size }: Case,
  ) {
    const { rank } = comm;
    const { kind, bothWays = false } = benchmark;
    const alternates = kind === 'latency' && sync === 'fence';
    const count = kind === 'latency' ? 1 : window;
    const length = size / type.BYTES_PER_ELEMENT;
    this.sync = sync!;
    this.peer = 1 - rank;
    this.turns = alternates ? [rank === 0, rank === 1] : [bothWays || rank === 0];
    this.access = ACCESSES[benchmark.access!];
    const places = alternates || bothWays || rank === 1 ? count : 0;
    const { local } = (this.window = comm.windowSync<Elements>(type, places * length));
    this.places = Array.from({ length: places }, (_, index) =>
      local.subarray(index * length, (index + 1) * length),
    );
    this.buffers = Array.from({ length: this.turns.includes(true) ? count : 0 }, () => new type(length));
    this.fill(0);
  }

  blocking(iterations: number): void {
    const { window, peer, sync, turns } = this;
    if (sync !== 'fence' && !turns[0]) return;
    for (let i = 0; i < iterations; i++) {
      if (sync === 'fence') window.fenceSync();
      else if (sync === 'lock') window.lockSync(peer, SHARED);
      for (let epoch = 0; epoch < turns.length; epoch++) {
        if (turns[epoch]) this.start();
        if (sync === 'flush') window.flushSync(peer);
        else if (sync === 'lock') window.unlockSync(peer);
        else window.fenceSync();
      }
    }
  }

  async promise(iterations: number): Promise<void> {
    const { window, peer, sync, turns, access } = this;
    if (sync !== 'fence' && !turns[0]) return;
    for (let i = 0; i < iterations; i++) {
      if (sync !== 'flush') await (sync === 'lock' ? window.lock(peer, SHARED) : window.fence());
      for (let epoch = 0; epoch < turns.length; epoch++) {
        if (turns[epoch]) {
          if (access.promise === undefined) this.start();
          else await access.promise(window, this.buffers[0], peer);
        }
        await (sync === 'flush'
          ? window.flush(peer)
          : sync === 'lock'
            ? window.unlock(peer)
            : window.fence());
      }
    }
  }

  fill(round: number): void {
    this.buffers.forEach((buffer, index) => this.access.fill('buffer', buffer, round + index));
    this.places.forEach((place, index) => this.access.fill('place', place, round + index));
  }

  check(round: number): boolean {
    // Only the origin knows that its accesses are complete.
    this.comm.barrierSync();
    return (
      this.buffers.every((buffer, index) => this.access.check('buffer', buffer, round + index)) &&
      this.places.every((place, index) => this.access.check('place', place, round + index))
    );
  }

  free(): void {
    this.window.freeSync();
  }

  private start(): void {
    const { window, peer, buffers, access } = this;
    for (let i = 0; i < buffers.length; i++) access.blocking(window, buffers[i], peer, i * buffers[i].length);
  }
}
