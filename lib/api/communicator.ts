// The public calls. Each only hands its arguments on.
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { checkRank, NO_RANK, refuse, type SendOptions, type WaitOptions } from '../comm/checks.js';
import { exchangeHalo, type HaloOptions, type Neighbourhood } from '../coll/calls/halo.js';
import { allgather, alltoall, barrier, bcast, gather, scatter } from '../coll/calls/move.js';
import {
  allgatherValue,
  alltoallValue,
  bcastValue,
  exchangeValue,
  gatherValue,
  scatterValue,
} from '../coll/calls/move-values.js';
import { allreduce, allreduceLoc, exscan, reduce, reduceScatter, scan } from '../coll/calls/reduce.js';
import { allreduceValue, exscanValue, reduceValue, scanValue } from '../coll/calls/reduce-values.js';
import { duplicate, type Membership, splitBy } from '../coll/calls/split.js';
import { stopRequested } from '../coll/calls/stop.js';
import type { Collective } from '../coll/collective.js';
import { block, promise } from '../coll/drive.js';
import { Family } from '../coll/family.js';
import { Group } from '../coll/group.js';
import type { Layout } from '../coll/layout.js';
import type { Op } from '../coll/ops/op.js';
import { type Call, CALLS } from '../coll/signature.js';
import { termsOf } from '../coll/terms.js';
import { Member } from '../comm/member.js';
import type { Pending } from '../comm/pending.js';
import type { Stack } from '../comm/stack.js';
import type { Data } from '../data/convertor.js';
import type { Box, Section } from '../data/section.js';
import type { ArrayType, Like, TypedArray } from '../data/typed-array.js';
import { readArray } from '../io/read.js';
import { writeArray } from '../io/write.js';
import { createWindow } from '../osc/create.js';
import { ANY_SOURCE, ANY_TAG } from '../pml/pml.js';
import { type Grid, gridFor, type GridOptions } from './grid.js';
import type { MessageRequest, PersistentRequest } from './handles.js';
import { Messenger } from './messenger.js';
import type { ProbeStatus, Received, ReceivedArray, Status } from './status.js';
import { Window, type WindowOptions } from './window.js';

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

/**
 * A set of ranks, with messages and collectives of its own. `init()` gives the one that holds the whole job.
 *
 * Matching and order are MPI's, and tags run from 0 to 2^31 - 1. Leave a buffer alone until its operation completes.
 *
 * All ranks make the collective calls together. These match in call order, awaited or not. Only `barrier` promises to
 * wait for every rank. A rank that needs one that disagrees fails with HAWSER_COLLECTIVE_MISMATCH.
 * To work in place, pass one array as `data` and `into`; for gather, scatter and
 * allgather, pass this rank's own part of the whole.
 *
 * The value calls take anything that node:v8 can serialise, of any size. Large typed arrays inside a value are sent from
 * where they lie, so leave them alone until the call completes. Each typed array that arrives owns its buffer.
 */
export class Communicator {
  /** This process's place in the communicator, from 0. */
  readonly rank: number;
  /** How many ranks the communicator has. */
  readonly size: number;
  /** @internal */
  readonly member: Member;
  /** @internal */
  readonly group: Group;
  private readonly messenger: Messenger;

  /** @internal */
  constructor(
    /** @internal */
    readonly family: Family,
    { context, ranks, label }: Membership,
  ) {
    this.member = new Member(family.stack, context, ranks);
    this.rank = this.member.rank;
    this.size = this.member.size;
    this.group = new Group(this.member, family, label);
    this.messenger = new Messenger(this.member);
  }

  /** Sends `data` to `dest`. In the standard mode it is done once the buffer may be reused. */
  send(data: Data, dest: number, tag: number = 0, options?: SendOptions): Promise<void> {
    return this.messenger.send(data, dest, tag, options);
  }

  /** As {@link Communicator.send}, but blocks the thread. */
  sendSync(data: Data, dest: number, tag: number = 0, options?: SendOptions): void {
    this.messenger.sendSync(data, dest, tag, options);
  }

  /** Receives a message into `into`. One that is too long for it is consumed, and fails with HAWSER_TRUNCATED. */
  recv(
    into: Data,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: WaitOptions,
  ): Promise<Status> {
    return this.messenger.recv(into, source, tag, options);
  }

  /** As {@link Communicator.recv}, but blocks the thread. */
  recvSync(
    into: Data,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: Pick<WaitOptions, 'timeoutMs'>,
  ): Status {
    return this.messenger.recvSync(into, source, tag, options);
  }

  /** Takes the next matching message whole, into a new array of the right length. From NO_RANK it is empty. */
  recvArray<T extends TypedArray>(
    type: ArrayType<T>,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: WaitOptions,
  ): Pending<ReceivedArray<T>> {
    return this.messenger.recvArray(type, source, tag, options);
  }

  /** As {@link Communicator.recvArray}, but blocks the thread. */
  recvArraySync<T extends TypedArray>(
    type: ArrayType<T>,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: Pick<WaitOptions, 'timeoutMs'>,
  ): ReceivedArray<T> {
    return this.messenger.recvArraySync(type, source, tag, options);
  }

  /** Sends and receives at once, so that a ring or an exchange cannot deadlock. `recvTag` defaults to `tag`. */
  sendrecv(
    data: Data,
    dest: number,
    into: Data,
    source: number,
    tag: number = 0,
    recvTag: number = tag,
    options?: NoOptions,
  ): Promise<Status> {
    return this.messenger.sendrecv(data, dest, into, source, tag, recvTag, options);
  }

  /** As {@link Communicator.sendrecv}, but blocks the thread. */
  sendrecvSync(
    data: Data,
    dest: number,
    into: Data,
    source: number,
    tag: number = 0,
    recvTag: number = tag,
    options?: NoOptions,
  ): Status {
    return this.messenger.sendrecvSync(data, dest, into, source, tag, recvTag, options);
  }

  /** Waits for a message that a receive would match, and leaves it to be received. */
  probe(source: number = ANY_SOURCE, tag: number = ANY_TAG, options?: WaitOptions): Promise<ProbeStatus> {
    return this.messenger.probe(source, tag, options);
  }

  /** As {@link Communicator.probe}, but blocks the thread. */
  probeSync(
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: Pick<WaitOptions, 'timeoutMs'>,
  ): ProbeStatus {
    return this.messenger.probeSync(source, tag, options);
  }

  /** As {@link Communicator.probe}, but gives undefined rather than wait. */
  iprobe(source: number = ANY_SOURCE, tag: number = ANY_TAG, options?: NoOptions): ProbeStatus | undefined {
    return this.messenger.iprobe(source, tag, options);
  }

  /** Starts a send. A short one leaves with no further call. */
  isend(data: Data, dest: number, tag: number = 0, options?: SendOptions): MessageRequest {
    return this.messenger.isend(data, dest, tag, options);
  }

  /** Starts a receive. */
  irecv(into: Data, source: number = ANY_SOURCE, tag: number = ANY_TAG, options?: NoOptions): MessageRequest {
    return this.messenger.irecv(into, source, tag, options);
  }

  /** Sets up a send that `start` runs each time, with what `data` then holds. */
  sendInit(data: Data, dest: number, tag: number = 0, options?: SendOptions): PersistentRequest {
    return this.messenger.sendInit(data, dest, tag, options);
  }

  /** Sets up a receive that `start` runs each time. */
  recvInit(
    into: Data,
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: NoOptions,
  ): PersistentRequest {
    return this.messenger.recvInit(into, source, tag, options);
  }

  /** Pending and unexpected messages, the state of each peer and rail, and the log's state, as text. */
  dump(options?: NoOptions): string {
    checkNoOptions('dump', options);
    return this.member.stack.pml.dump();
  }

  /** Waits until every rank has called it. */
  barrier(options?: NoOptions): Pending<void> {
    return promise(this.group, 'barrier', options, barrier);
  }

  /** As {@link Communicator.barrier}, but blocks the thread. */
  barrierSync(options?: NoOptions): void {
    block(this.group, 'barrier', options, barrier);
  }

  /** Copies the root's `data` into every other rank's. */
  bcast(data: Data, root: number = 0, options?: NoOptions): Pending<void> {
    return promise(this.group, 'bcast', options, bcast, data, root);
  }

  /** As {@link Communicator.bcast}, but blocks the thread. */
  bcastSync(data: Data, root: number = 0, options?: NoOptions): void {
    return block(this.group, 'bcast', options, bcast, data, root);
  }

  /** Combines every rank's `data`, element by element, into the root's `into`. */
  reduce<T extends TypedArray>(
    data: T,
    into: Like<T> | undefined,
    op: Op<T[number]>,
    root: number = 0,
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'reduce', options, reduce, data, into, op, root);
  }

  /** As {@link Communicator.reduce}, but blocks the thread. */
  reduceSync<T extends TypedArray>(
    data: T,
    into: Like<T> | undefined,
    op: Op<T[number]>,
    root: number = 0,
    options?: NoOptions,
  ): void {
    return block(this.group, 'reduce', options, reduce, data, into, op, root);
  }

  /** Combines every rank's `data`, element by element. Every rank's `into` gets the same bits. */
  allreduce<T extends TypedArray>(
    data: T,
    into: Like<T>,
    op: Op<T[number]>,
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'allreduce', options, allreduce, data, into, op);
  }

  /** As {@link Communicator.allreduce}, but blocks the thread. */
  allreduceSync<T extends TypedArray>(data: T, into: Like<T>, op: Op<T[number]>, options?: NoOptions): void {
    block(this.group, 'allreduce', options, allreduce, data, into, op);
  }

  /**
   * Finds each element's least or greatest value, and gives where it is: the lowest rank that holds it or,
   * with `locations`, the lowest entry that such a rank gives for it.
   */
  allreduceLoc<T extends TypedArray>(
    data: T,
    into: Like<T>,
    op: 'min' | 'max',
    locations?: Int32Array,
    options?: NoOptions,
  ): Pending<Int32Array> {
    return promise(this.group, 'allreduceLoc', options, allreduceLoc, data, into, op, locations);
  }

  /** As {@link Communicator.allreduceLoc}, but blocks the thread. */
  allreduceLocSync<T extends TypedArray>(
    data: T,
    into: Like<T>,
    op: 'min' | 'max',
    locations?: Int32Array,
    options?: NoOptions,
  ): Int32Array {
    return block(this.group, 'allreduceLoc', options, allreduceLoc, data, into, op, locations);
  }

  /**
   * Combines every rank's `data`, and leaves each rank's part of the result in its `into`.
   * If `into` is `data` itself, the part goes at its start.
   */
  reduceScatter<T extends TypedArray>(
    data: T,
    into: Like<T>,
    op: Op<T[number]>,
    layout?: Layout,
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'reduceScatter', options, reduceScatter, data, into, op, layout);
  }

  /** As {@link Communicator.reduceScatter}, but blocks the thread. */
  reduceScatterSync<T extends TypedArray>(
    data: T,
    into: Like<T>,
    op: Op<T[number]>,
    layout?: Layout,
    options?: NoOptions,
  ): void {
    return block(this.group, 'reduceScatter', options, reduceScatter, data, into, op, layout);
  }

  /** Combines the `data` of ranks 0 up to and including this one. */
  scan<T extends TypedArray>(data: T, into: Like<T>, op: Op<T[number]>, options?: NoOptions): Pending<void> {
    return promise(this.group, 'scan', options, scan, data, into, op);
  }

  /** As {@link Communicator.scan}, but blocks the thread. */
  scanSync<T extends TypedArray>(data: T, into: Like<T>, op: Op<T[number]>, options?: NoOptions): void {
    return block(this.group, 'scan', options, scan, data, into, op);
  }

  /** Combines the `data` of the ranks before this one. Leaves rank 0's `into` as it was. */
  exscan<T extends TypedArray>(
    data: T,
    into: Like<T>,
    op: Op<T[number]>,
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'exscan', options, exscan, data, into, op);
  }

  /** As {@link Communicator.exscan}, but blocks the thread. */
  exscanSync<T extends TypedArray>(data: T, into: Like<T>, op: Op<T[number]>, options?: NoOptions): void {
    return block(this.group, 'exscan', options, exscan, data, into, op);
  }

  /** Puts each rank's `data` in its part of the root's `into`. */
  gather<T extends TypedArray>(
    data: T | Section,
    into: Like<T> | Section | undefined,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'gather', options, gather, data, into, root, layout);
  }

  /** As {@link Communicator.gather}, but blocks the thread. */
  gatherSync<T extends TypedArray>(
    data: T | Section,
    into: Like<T> | Section | undefined,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): void {
    return block(this.group, 'gather', options, gather, data, into, root, layout);
  }

  /** Gives each rank its part of the root's `data`. */
  scatter<T extends TypedArray>(
    data: T | Section | undefined,
    into: Like<T> | Section,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'scatter', options, scatter, data, into, root, layout);
  }

  /** As {@link Communicator.scatter}, but blocks the thread. */
  scatterSync<T extends TypedArray>(
    data: T | Section | undefined,
    into: Like<T> | Section,
    root: number = 0,
    layout?: Layout,
    options?: NoOptions,
  ): void {
    return block(this.group, 'scatter', options, scatter, data, into, root, layout);
  }

  /** Puts each rank's `data` in its part of every rank's `into`. */
  allgather<T extends TypedArray>(
    data: T | Section,
    into: Like<T> | Section,
    layout?: Layout,
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'allgather', options, allgather, data, into, layout);
  }

  /** As {@link Communicator.allgather}, but blocks the thread. */
  allgatherSync<T extends TypedArray>(
    data: T | Section,
    into: Like<T> | Section,
    layout?: Layout,
    options?: NoOptions,
  ): void {
    return block(this.group, 'allgather', options, allgather, data, into, layout);
  }

  /** Sends each rank its part of `data`, and puts what each sends in its part of `into`. */
  alltoall<T extends TypedArray>(
    data: T | Section,
    into: Like<T> | Section,
    layouts?: { send: Layout; recv: Layout },
    options?: NoOptions,
  ): Pending<void>;
  /** Takes one part for each rank, of any length or layout. The two ends of a part must have as many bytes. */
  alltoall(sends: readonly (Data | undefined)[], receives: readonly (Data | undefined)[]): Pending<void>;
  alltoall(
    data: unknown,
    into: unknown,
    layouts?: { send: Layout; recv: Layout },
    options?: NoOptions,
  ): Pending<void> {
    return promise(this.group, 'alltoall', options, alltoall, data, into, layouts);
  }

  /** As {@link Communicator.alltoall}, but blocks the thread. */
  alltoallSync<T extends TypedArray>(
    data: T | Section,
    into: Like<T> | Section,
    layouts?: { send: Layout; recv: Layout },
    options?: NoOptions,
  ): void;
  /** As {@link Communicator.alltoall} with a part for each rank, but blocks the thread. */
  alltoallSync(sends: readonly (Data | undefined)[], receives: readonly (Data | undefined)[]): void;
  alltoallSync(
    data: unknown,
    into: unknown,
    layouts?: { send: Layout; recv: Layout },
    options?: NoOptions,
  ): void {
    block(this.group, 'alltoall', options, alltoall, data, into, layouts);
  }

  /** Sends `value` to `dest`, for {@link Communicator.recvValue}. */
  sendValue(value: unknown, dest: number, tag: number = 0, options?: SendOptions): Pending<void> {
    return this.messenger.sendValue(value, dest, tag, options);
  }

  /** As {@link Communicator.sendValue}, but blocks the thread. */
  sendValueSync(value: unknown, dest: number, tag: number = 0, options?: SendOptions): void {
    this.messenger.sendValueSync(value, dest, tag, options);
  }

  /** Receives a value. From NO_RANK it is undefined. */
  recvValue<T>(
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: WaitOptions,
  ): Pending<Received<T>> {
    return this.messenger.recvValue(source, tag, options);
  }

  /** As {@link Communicator.recvValue}, but blocks the thread. */
  recvValueSync<T>(
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: Pick<WaitOptions, 'timeoutMs'>,
  ): Received<T> {
    return this.messenger.recvValueSync(source, tag, options);
  }

  /** Gives every rank a copy of the root's value. The root gets its own back. */
  bcastValue<T>(value: T | undefined, root: number = 0, options?: NoOptions): Pending<T> {
    return promise(this.group, 'bcastValue', options, bcastValue<T>, value, root);
  }

  /** As {@link Communicator.bcastValue}, but blocks the thread. */
  bcastValueSync<T>(value: T | undefined, root: number = 0, options?: NoOptions): T {
    return block(this.group, 'bcastValue', options, bcastValue<T>, value, root);
  }

  /** Gives the root every rank's value, in rank order, and the others undefined. */
  gatherValue<T>(value: T, root: number = 0, options?: NoOptions): Pending<T[] | undefined> {
    return promise(this.group, 'gatherValue', options, gatherValue<T>, value, root);
  }

  /** As {@link Communicator.gatherValue}, but blocks the thread. */
  gatherValueSync<T>(value: T, root: number = 0, options?: NoOptions): T[] | undefined {
    return block(this.group, 'gatherValue', options, gatherValue<T>, value, root);
  }

  /** Gives each rank its entry of the root's `values`. */
  scatterValue<T>(values: T[] | undefined, root: number = 0, options?: NoOptions): Pending<T> {
    return promise(this.group, 'scatterValue', options, scatterValue<T>, values, root);
  }

  /** As {@link Communicator.scatterValue}, but blocks the thread. */
  scatterValueSync<T>(values: T[] | undefined, root: number = 0, options?: NoOptions): T {
    return block(this.group, 'scatterValue', options, scatterValue<T>, values, root);
  }

  /** Gives every rank every rank's value, in rank order. */
  allgatherValue<T>(value: T, options?: NoOptions): Pending<T[]> {
    return promise(this.group, 'allgatherValue', options, allgatherValue<T>, value);
  }

  /** As {@link Communicator.allgatherValue}, but blocks the thread. */
  allgatherValueSync<T>(value: T, options?: NoOptions): T[] {
    return block(this.group, 'allgatherValue', options, allgatherValue<T>, value);
  }

  /** Sends each rank its entry of `values`, and gives what each sent, in rank order. */
  alltoallValue<T>(values: T[], options?: NoOptions): Pending<T[]> {
    return promise(this.group, 'alltoallValue', options, alltoallValue<T>, values);
  }

  /** As {@link Communicator.alltoallValue}, but blocks the thread. */
  alltoallValueSync<T>(values: T[], options?: NoOptions): T[] {
    return block(this.group, 'alltoallValue', options, alltoallValue<T>, values);
  }

  /**
   * Sends each value to the rank that is its key, and gives what was sent to this one, in order of the senders' ranks.
   * Every rank calls it, and none need know who will send. Its cost grows with the messages, and with log(size).
   */
  exchangeValue<T>(outgoing: ReadonlyMap<number, T>, options?: NoOptions): Pending<Map<number, T>> {
    return promise(this.group, 'exchangeValue', options, exchangeValue<T>, outgoing);
  }

  /** As {@link Communicator.exchangeValue}, but blocks the thread. */
  exchangeValueSync<T>(outgoing: ReadonlyMap<number, T>, options?: NoOptions): Map<number, T> {
    return block(this.group, 'exchangeValue', options, exchangeValue<T>, outgoing);
  }

  /** Gives the root every rank's value combined, and the others undefined. */
  reduceValue<T>(value: T, op: Op<T>, root: number = 0, options?: NoOptions): Pending<T | undefined> {
    return promise(this.group, 'reduceValue', options, reduceValue<T>, value, op, root);
  }

  /** As {@link Communicator.reduceValue}, but blocks the thread. */
  reduceValueSync<T>(value: T, op: Op<T>, root: number = 0, options?: NoOptions): T | undefined {
    return block(this.group, 'reduceValue', options, reduceValue<T>, value, op, root);
  }

  /** Gives every rank every rank's value combined. A function gets copies, which it may change. */
  allreduceValue<T>(value: T, op: Op<T>, options?: NoOptions): Pending<T> {
    return promise(this.group, 'allreduceValue', options, allreduceValue<T>, value, op);
  }

  /** As {@link Communicator.allreduceValue}, but blocks the thread. */
  allreduceValueSync<T>(value: T, op: Op<T>, options?: NoOptions): T {
    return block(this.group, 'allreduceValue', options, allreduceValue<T>, value, op);
  }

  /** Combines the values of ranks 0 up to and including this one. */
  scanValue<T>(value: T, op: Op<T>, options?: NoOptions): Pending<T> {
    return promise(this.group, 'scanValue', options, scanValue<T>, value, op);
  }

  /** As {@link Communicator.scanValue}, but blocks the thread. */
  scanValueSync<T>(value: T, op: Op<T>, options?: NoOptions): T {
    return block(this.group, 'scanValue', options, scanValue<T>, value, op);
  }

  /** Combines the values of the ranks before this one. Rank 0 gets undefined. */
  exscanValue<T>(value: T, op: Op<T>, options?: NoOptions): Pending<T | undefined> {
    return promise(this.group, 'exscanValue', options, exscanValue<T>, value, op);
  }

  /** As {@link Communicator.exscanValue}, but blocks the thread. */
  exscanValueSync<T>(value: T, op: Op<T>, options?: NoOptions): T | undefined {
    return block(this.group, 'exscanValue', options, exscanValue<T>, value, op);
  }

  /**
   * Whether any rank, or the launcher, has had SIGTERM or SIGUSR1. Every rank calls it, and gets the same answer.
   * From the first call on, SIGTERM no longer ends this rank. `process.on` handlers still run.
   * If every rank ends with status 0 after a true answer, `hawser run` exits with 75.
   */
  stopRequested(options?: NoOptions): Pending<boolean> {
    return promise(this.group, 'stopRequested', options, stopRequested);
  }

  /** As {@link Communicator.stopRequested}, but blocks the thread. It needs no turn of the event loop. */
  stopRequestedSync(options?: NoOptions): boolean {
    return block(this.group, 'stopRequested', options, stopRequested);
  }

  /**
   * Each rank writes its box of one NumPy .npy file. `box.shape` is the whole array's, `data` holds exactly the box's
   * elements, and the boxes tile the array. The file appears whole and synced, or not at all, and all ranks hear which.
   */
  writeArray(path: string, data: Data, box: Box, options?: NoOptions): Pending<void> {
    return promise(this.group, 'writeArray', options, writeArray, path, data, box);
  }

  /** As {@link Communicator.writeArray}, but blocks the thread. */
  writeArraySync(path: string, data: Data, box: Box, options?: NoOptions): void {
    block(this.group, 'writeArray', options, writeArray, path, data, box);
  }

  /**
   * Each rank reads a box of one NumPy .npy file, whose shape and type {@link arrayInfo} gives.
   * Boxes may overlap, and need not be those that were written.
   */
  readArray(path: string, into: Data, box: Box, options?: NoOptions): Pending<void> {
    return promise(this.group, 'readArray', options, readArray, path, into, box);
  }

  /** As {@link Communicator.readArray}, but blocks the thread. */
  readArraySync(path: string, into: Data, box: Box, options?: NoOptions): void {
    block(this.group, 'readArray', options, readArray, path, into, box);
  }

  /** Gives each rank zeroed memory that the others can reach. Lengths may differ, and may be 0. */
  window<T extends TypedArray>(
    type: ArrayType<T>,
    length: number,
    options?: WindowOptions,
  ): Pending<Window<T>> {
    return promise(this.group, 'window', undefined, window<T>, this, type, length, options);
  }

  /** As {@link Communicator.window}, but blocks the thread. */
  windowSync<T extends TypedArray>(type: ArrayType<T>, length: number, options?: WindowOptions): Window<T> {
    return block(this.group, 'window', undefined, window<T>, this, type, length, options);
  }

  /** The same ranks, in a communicator whose messages never match this one's. */
  dup(options?: NoOptions): Pending<this> {
    return promise(this.group, 'dup', options, dup<this>, this);
  }

  /** As {@link Communicator.dup}, but blocks the thread. */
  dupSync(options?: NoOptions): this {
    return block(this.group, 'dup', options, dup<this>, this);
  }

  /**
   * Ranks that pass the same colour share a communicator, ordered by key, then by rank.
   * A rank that passes undefined joins none.
   */
  split(color: number | undefined, key: number = 0, options?: NoOptions): Pending<Communicator | undefined> {
    return promise(this.group, 'split', options, split, this, color, key);
  }

  /** As {@link Communicator.split}, but blocks the thread. */
  splitSync(color: number | undefined, key: number = 0, options?: NoOptions): Communicator | undefined {
    return block(this.group, 'split', options, split, this, color, key);
  }

  /** The ranks that share this one's host, ordered by key, then by rank. */
  splitByHost(key: number = 0, options?: NoOptions): Pending<Communicator> {
    return promise(this.group, 'splitByHost', options, sharingHost, this, key);
  }

  /** As {@link Communicator.splitByHost}, but blocks the thread. */
  splitByHostSync(key: number = 0, options?: NoOptions): Communicator {
    return block(this.group, 'splitByHost', options, sharingHost, this, key);
  }

  /** The same ranks on a grid, in row-major order. Dimensions given as 0 are chosen, as evenly as the size allows. */
  cartesian(dims: readonly number[], options?: GridOptions): Pending<CartesianCommunicator> {
    return promise(this.group, 'cartesian', undefined, cartesian, this, dims, options);
  }

  /** As {@link Communicator.cartesian}, but blocks the thread. */
  cartesianSync(dims: readonly number[], options?: GridOptions): CartesianCommunicator {
    return block(this.group, 'cartesian', undefined, cartesian, this, dims, options);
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

  /** Refuses further calls on this rank. Operations under way still finish. A connection closes once what it sent is delivered. */
  free(options?: NoOptions): void {
    checkNoOptions('free', options);
    const { connection } = this.member.stack;
    if (connection !== undefined && this.member.context === WORLD.context) return connection.free();
    if (this.member.context === WORLD.context)
      refuse(this.member.stack, 'HAWSER_INVALID_STATE', 'the world cannot be freed');
    this.member.freed = true;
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
  private readonly neighbourhood: Neighbourhood;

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
    this.neighbourhood = this.dims.map((_, dimension) => {
      const { source, dest } = this.shift(dimension);
      return [source, dest];
    });
  }

  /** A rank's coordinates. */
  coordsOf(rank: number, options?: NoOptions): number[] {
    checkNoOptions('coordsOf', options);
    checkRank(this.member.stack, rank, this.size, 'rank');
    return this.grid.coordsOf(rank);
  }

  /** The rank at these coordinates. Past an edge they wrap round if it is periodic, and otherwise give NO_RANK. */
  rankOf(coords: readonly number[], options?: NoOptions): number {
    checkNoOptions('rankOf', options);
    this.grid.checkCoords({ name: 'rankOf', stack: this.member.stack }, coords);
    return this.grid.rankOf(coords) ?? NO_RANK;
  }

  /** The ranks to receive from and send to, to move data `steps` along a dimension. */
  shift(dimension: number, steps: number = 1, options?: NoOptions): Neighbours {
    checkNoOptions('shift', options);
    this.grid.checkShift({ name: 'shift', stack: this.member.stack }, dimension, steps);
    const along = (offset: number): number =>
      this.rankOf(this.coords.with(dimension, this.coords[dimension] + offset));
    return { source: along(-steps), dest: along(steps) };
  }

  /**
   * Fills the outer cells of this rank's block of an array from its neighbours' inner cells. Every rank calls it.
   * An edge that is not periodic is left alone.
   */
  exchangeHalo(array: TypedArray, options: HaloOptions): Pending<void> {
    return promise(this.group, 'exchangeHalo', undefined, exchangeHalo, this.neighbourhood, array, options);
  }

  /** As {@link CartesianCommunicator.exchangeHalo}, but blocks the thread. */
  exchangeHaloSync(array: TypedArray, options: HaloOptions): void {
    block(this.group, 'exchangeHalo', undefined, exchangeHalo, this.neighbourhood, array, options);
  }

  /** The grid of the dimensions to `keep` that passes through this rank: `[false, true]` gives its row. */
  subgrid(keep: readonly boolean[], options?: NoOptions): Pending<CartesianCommunicator> {
    return promise(this.group, 'subgrid', options, subgrid, this, keep);
  }

  /** As {@link CartesianCommunicator.subgrid}, but blocks the thread. */
  subgridSync(keep: readonly boolean[], options?: NoOptions): CartesianCommunicator {
    return block(this.group, 'subgrid', options, subgrid, this, keep);
  }
}

const WORLD: Membership = { context: 0, ranks: undefined, label: 'world' };

export function createWorld(stack: Stack): Communicator {
  return new Communicator(new Family(stack), WORLD);
}

/** What a rank's communicators share, which a checkpoint saves. */
export function familyOf(comm: Communicator): Family {
  return comm.family;
}

function dup<T extends Communicator>(group: Group, original: T): Collective<T> {
  const { family } = original;
  const make = (membership: Membership): Communicator =>
    original instanceof CartesianCommunicator
      ? new CartesianCommunicator(family, membership, original.grid)
      : new Communicator(family, membership);
  return duplicate(group, { family, call: CALLS.dup, make }) as Collective<T>;
}

function split(
  group: Group,
  { family }: Communicator,
  color: number | undefined,
  key: number,
  call: Call = CALLS.split,
): Collective<Communicator | undefined> {
  return splitBy(
    group,
    { family, call, make: (membership) => new Communicator(family, membership) },
    color,
    key,
  );
}

function window<T extends TypedArray>(
  group: Group,
  { family }: Communicator,
  type: ArrayType<T>,
  length: number,
  options: WindowOptions | undefined,
): Collective<Window<T>> {
  return createWindow(group, family, { type, length, options }, (state) => new Window(state, type));
}

function sharingHost(group: Group, comm: Communicator, key: number): Collective<Communicator> {
  return split(group, comm, group.hosts()[group.rank], key, CALLS.splitByHost) as Collective<Communicator>;
}

function cartesian(
  group: Group,
  { family }: Communicator,
  dims: readonly number[],
  options: GridOptions | undefined,
): Collective<CartesianCommunicator> {
  const grid = gridFor({ name: 'cartesian', stack: group.stack }, group.size, dims, options);
  const make = (membership: Membership): CartesianCommunicator =>
    new CartesianCommunicator(family, membership, grid);
  return duplicate(group, { family, call: CALLS.cartesian, terms: termsOf(String(grid)), make });
}

function subgrid(
  group: Group,
  { family, grid: whole, coords }: CartesianCommunicator,
  keep: readonly boolean[],
): Collective<CartesianCommunicator> {
  const grid = whole.keeping({ name: 'subgrid', stack: group.stack }, keep);
  const origin = whole.rankOf(coords.map((coord, dimension) => (keep[dimension] ? 0 : coord)));
  const make = (membership: Membership): CartesianCommunicator =>
    new CartesianCommunicator(family, membership, grid);
  const creation = { family, call: CALLS.subgrid, terms: termsOf(`keep ${keep.join(' ')}`), make };
  return splitBy(group, creation, origin, 0) as Collective<CartesianCommunicator>;
}
