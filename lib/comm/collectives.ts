import { checkNoOptions, type NoOptions } from '../base/options.js';
import type { Data } from '../data/convertor.js';
import type { TypedArray } from '../data/typed-array.js';
import { bcast } from './coll/bcast.js';
import { barrier } from './coll/butterfly.js';
import { block, promise } from './coll/drive.js';
import type { Family } from './coll/family.js';
import { Group } from './coll/group.js';
import type { Layout } from './coll/layout.js';
import { allgather, alltoall, gather, scatter } from './coll/parts.js';
import { allreduce, allreduceLoc, reduce, reduceScatter } from './coll/reduce.js';
import { Repeats } from './coll/repeats.js';
import { scan } from './coll/scan.js';
import { CALLS } from './coll/signature.js';
import type { Membership } from './coll/split.js';
import type { Op } from './ops/op.js';
import { PointToPoint } from './point-to-point.js';

/**
 * The calls on arrays that all ranks of a communicator make together. They match in call order, awaited or not.
 * To work in place, pass one array as `data` and `into`; for gather, scatter and allgather, pass this rank's
 * own part of the whole. Ranks that disagree on a call all fail with HAWSER_COLLECTIVE_MISMATCH.
 */
export class Collectives extends PointToPoint {
  /** @internal */
  readonly group: Group;
  private readonly repeats: Repeats;

  /** @internal */
  constructor(family: Family, { context, ranks, label }: Membership) {
    super(family.stack, context, ranks);
    this.group = new Group(this, family, label);
    this.repeats = new Repeats(this.group);
  }

  /** Waits until every rank has called it. */
  barrier(options?: NoOptions): Promise<void> {
    return promise(this.group, CALLS.barrier, options, barrier);
  }

  /** As {@link Collectives.barrier}, but blocks the thread. */
  barrierSync(options?: NoOptions): void {
    checkNoOptions('barrier', options);
    this.repeats.barrier();
  }

  /** Copies the root's `data` into every other rank's. */
  bcast(data: Data, root: number = 0, options?: NoOptions): Promise<void> {
    return promise(this.group, CALLS.bcast, options, bcast, data, root);
  }

  /** As {@link Collectives.bcast}, but blocks the thread. */
  bcastSync(data: Data, root: number = 0, options?: NoOptions): void {
    return block(this.group, CALLS.bcast, options, bcast, data, root);
  }

  /** Combines every rank's `data`, element by element, into the root's `into`. */
  reduce<T extends TypedArray>(
    data: T,
    into: T | undefined,
    op: Op<T[number]>,
    root: number = 0,
    options?: NoOptions,
  ): Promise<void> {
    return promise(this.group, CALLS.reduce, options, reduce, data, into, op, root);
  }

  /** As {@link Collectives.reduce}, but blocks the thread. */
  reduceSync<T extends TypedArray>(
    data: T,
    into: T | undefined,
    op: Op<T[number]>,
    root: number = 0,
    options?: NoOptions,
  ): void {
    return block(this.group, CALLS.reduce, options, reduce, data, into, op, root);
  }

  /** Combines every rank's `data`, element by element. Every rank's `into` gets the same bits. */
  allreduce<T extends TypedArray>(data: T, into: T, op: Op<T[number]>, options?: NoOptions): Promise<void> {
    return promise(this.group, CALLS.allreduce, options, allreduce, data, into, op);
  }

  /** As {@link Collectives.allreduce}, but blocks the thread. */
  allreduceSync<T extends TypedArray>(data: T, into: T, op: Op<T[number]>, options?: NoOptions): void {
    if (options !== undefined || !this.repeats.allreduce(data, into, op))
      block(this.group, CALLS.allreduce, options, allreduce, data, into, op);
  }

  /**
   * Finds each element's least or greatest value, and gives where it is: the lowest rank that holds it or,
   * with `locations`, the lowest entry that such a rank gives for it.
   */
  allreduceLoc<T extends TypedArray>(
    data: T,
    into: T,
    op: 'min' | 'max',
    locations?: Int32Array,
    options?: NoOptions,
  ): Promise<Int32Array> {
    return promise(this.group, CALLS.allreduceLoc, options, allreduceLoc, data, into, op, locations);
  }

  /** As {@link Collectives.allreduceLoc}, but blocks the thread. */
  allreduceLocSync<T extends TypedArray>(
    data: T,
    into: T,
    op: 'min' | 'max',
    locations?: Int32Array,
    options?: NoOptions,
  ): Int32Array {
    return block(this.group, CALLS.allreduceLoc, options, allreduceLoc, data, into, op, locations);
  }

  /**
   * Combines every rank's `data`, and leaves each rank's part of the result in its `into`.
   * If `into` is `data` itself, the part goes at its start.
   */
  reduceScatter<T extends TypedArray>(
    data: T,
    into: T,
    op: Op<T[number]>,
    layout?: Layout,
    options?: NoOptions,
  ): Promise<void> {
    return promise(this.group, CALLS.reduceScatter, options, reduceScatter, data, into, op, layout);
  }

  /** As {@link Collectives.reduceScatter}, but blocks the thread. */
  reduceScatterSync<T extends TypedArray>(
    data: T,
    into: T,
    op: Op<T[number]>,
    layout?: Layout,
    options?: NoOptions,
  ): void {
    return block(this.group, CALLS.reduceScatter, options, reduceScatter, data, into, op, layout);
  }

  /** Combines the `data` of ranks 0 up to and including this one. */
  scan<T extends TypedArray>(data: T, into: T, op: Op<T[number]>, options?: NoOptions): Promise<void> {
    return promise(this.group, CALLS.scan, options, scan, data, into, op, false);
  }

  /** As {@link Collectives.scan}, but blocks the thread. */
  scanSync<T extends TypedArray>(data: T, into: T, op: Op<T[number]>, options?: NoOptions): void {
    return block(this.group, CALLS.scan, options, scan, data, into, op, false);
  }

  /** Combines the `data` of the ranks before this one. Leaves rank 0's `into` as it was. */
  exscan<T extends TypedArray>(data: T, into: T, op: Op<T[number]>, options?: NoOptions): Promise<void> {
    return promise(this.group, CALLS.exscan, options, scan, data, into, op, true);
  }

  /** As {@link Collectives.exscan}, but blocks the thread. */
  exscanSync<T extends TypedArray>(data: T, into: T, op: Op<T[number]>, options?: NoOptions): void {
    return block(this.group, CALLS.exscan, options, scan, data, into, op, true);
  }

  /** Puts each rank's `data` in its part of the root's `into`. */
  gather<T extends TypedArray>(
    data: T,
    into: T | undefined,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): Promise<void> {
    return promise(this.group, CALLS.gather, options, gather, data, into, root, layout);
  }

  /** As {@link Collectives.gather}, but blocks the thread. */
  gatherSync<T extends TypedArray>(
    data: T,
    into: T | undefined,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): void {
    return block(this.group, CALLS.gather, options, gather, data, into, root, layout);
  }

  /** Gives each rank its part of the root's `data`. */
  scatter<T extends TypedArray>(
    data: T | undefined,
    into: T,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): Promise<void> {
    return promise(this.group, CALLS.scatter, options, scatter, data, into, root, layout);
  }

  /** As {@link Collectives.scatter}, but blocks the thread. */
  scatterSync<T extends TypedArray>(
    data: T | undefined,
    into: T,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): void {
    return block(this.group, CALLS.scatter, options, scatter, data, into, root, layout);
  }

  /** Puts each rank's `data` in its part of every rank's `into`. */
  allgather<T extends TypedArray>(data: T, into: T, layout?: Layout, options?: NoOptions): Promise<void> {
    return promise(this.group, CALLS.allgather, options, allgather, data, into, layout);
  }

  /** As {@link Collectives.allgather}, but blocks the thread. */
  allgatherSync<T extends TypedArray>(data: T, into: T, layout?: Layout, options?: NoOptions): void {
    return block(this.group, CALLS.allgather, options, allgather, data, into, layout);
  }

  /** Sends each rank its part of `data`, and puts what each sends in its part of `into`. */
  alltoall<T extends TypedArray>(
    data: T,
    into: T,
    layouts?: { send: Layout; recv: Layout },
    options?: NoOptions,
  ): Promise<void> {
    return promise(this.group, CALLS.alltoall, options, alltoall, data, into, layouts);
  }

  /** As {@link Collectives.alltoall}, but blocks the thread. */
  alltoallSync<T extends TypedArray>(
    data: T,
    into: T,
    layouts?: { send: Layout; recv: Layout },
    options?: NoOptions,
  ): void {
    return block(this.group, CALLS.alltoall, options, alltoall, data, into, layouts);
  }
}
