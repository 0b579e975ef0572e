// One port of an adapter: its connections, its completions and its events. It takes no memory until a peer needs it.
import { randomInt } from 'node:crypto';
import { constants } from 'node:os';
import { READABLE } from '../../lib/base/poller.js';
import { describeErrno } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext, Region, Span } from '../btl.js';
import { addressOf } from '../net/interfaces.js';
import type { Adapter, QueuePairSink, Registration } from '../one-sided.js';
import { Connection, type ConnectionPort, type ConnectionRail } from './connection.js';
import { partitionIndex } from './fabric.js';
import { addressOfEntry, describeGid, type Gid } from './gids.js';
import type { Join } from './joins.js';
import {
  Address,
  addresses,
  Completion,
  COMPLETION_BATCH,
  native,
  type PortHandle,
  PortEvent,
  request,
  Request,
  Status,
} from './native.js';
import { ownReceiveCounts, OwnReceives } from './own-receives.js';
import type { PinBudget } from './pin-budget.js';
import { HeldLease, Pins } from './pins.js';
import { creditsOf, type Plan, queueBytes, sharesReceives } from './plan.js';
import { PortBuffers } from './port-buffers.js';
import { readAttribute } from './presence.js';
import { type QueuePairPort, VerbsQueuePair } from './queue-pair.js';
import type { RegistrationCache } from './registration-cache.js';
import { type FoundPort, kibibytes } from './survey.js';

// V8 would look it up in a hash table at every poll.
const { poll } = native;

const PACKET_NUMBERS = 2 ** 24;
/** A send to a peer that has a buffer for it completes far sooner. */
const STARVED_MS = 2;
const REAP_MS = 250;

/** What all of a rank's ports share. */
export interface Resources {
  readonly plan: Plan;
  readonly lockLimit: number;
  readonly budget: PinBudget;
  readonly cache: RegistrationCache;
}

export class Port implements ConnectionPort, QueuePairPort, Adapter {
  readonly btl: string = 'verbs';
  readonly name: string;
  readonly plan: Plan;
  readonly pins: Pins;
  /** By Size, how many receive buffers each peer may fill. */
  readonly credits: readonly number[];
  /** Set by `activate`. */
  buffers: PortBuffers = undefined!;
  /** The rails that have been used or wait for the port, which hear of the port's events. */
  readonly rails: Set<ConnectionRail> = new Set();
  /** Rails that wait for a send buffer. */
  readonly starved: Set<ConnectionRail> = new Set();

  private readonly handle: PortHandle;
  private readonly address: number;
  private readonly completions: Int32Array = new Int32Array(COMPLETION_BATCH * Completion.Words);
  /** The words of the completions that have yet to be handled. */
  private at: number = 0;
  private end: number = 0;
  /** By the numbers of their queue pairs. */
  private readonly connections: Map<number, Connection> = new Map();
  private readonly queuePairs: Map<number, VerbsQueuePair> = new Map();
  private last: Connection | undefined = undefined;
  private relieved: boolean = false;
  private readonly grower: Timer;
  private readonly reaper: Timer;
  /** The completion channel, or -1 while the port is not active. */
  private channelFd: number = -1;
  private hearsEvents: boolean = false;
  private deviceFailed: boolean = false;

  /** @param place In its rank's list. */
  constructor(
    readonly found: FoundPort,
    place: number,
    private readonly resources: Resources,
    private readonly context: BtlContext,
  ) {
    this.name = found.name;
    this.plan = resources.plan;
    this.handle = found.handle;
    this.address = native.portAddress(found.handle);
    this.credits = creditsOf(this.plan, found.state);
    this.pins = new Pins(found.handle, place, resources.budget, resources.cache);
    this.grower = context.timers.create(() => this.grow());
    this.reaper = context.timers.create(() => this.reap());
    if (!found.state.active) this.watchEvents();
  }

  /** Makes the port ready for traffic, or says why it cannot be. */
  activate(): string | undefined {
    if (this.channelFd >= 0) return undefined;
    const { handle, plan, found } = this;
    const { budget } = this.resources;
    // The plan has no room for a standby's pool.
    const charge = found.planned ? 0 : plan.poolBytes;
    budget.charge(charge);
    const fd = native.activate(handle, this.completions);
    const buffers = fd < 0 ? fd : PortBuffers.open(handle, plan, sharesReceives(found.state), budget);
    if (typeof buffers === 'number') {
      budget.charge(-charge);
      return this.shortOf(`set up ${kibibytes(plan.poolBytes)} of buffers`, buffers);
    }
    this.buffers = buffers;
    this.channelFd = fd;
    this.context.poller.watch(fd, READABLE, () => {
      native.takeWakeUp(handle);
      this.poll();
    });
    this.watchEvents();
    if (native.hasWindows(handle)) this.pins.openBinder = this.binderOpener();
    return undefined;
  }

  /** Why no packet can pass, if the adapter knows. */
  whyDown(): string | undefined {
    const state = native.queryPort(this.handle);
    if (this.deviceFailed || typeof state === 'number') return `${this.name} has failed`;
    return state.active ? undefined : `${this.name} is down`;
  }

  /** How often soft-RoCE has been told that a receiver is not ready. Other devices stay at 0. */
  countNotReady(): number {
    const { deviceFolder, number } = this.found;
    return Number(readAttribute(`${deviceFolder}/ports/${number}/hw_counters/rcvd_rnr_err`));
  }

  /** A new connection, or why there can be none. */
  openConnection(rail: ConnectionRail, gid: Gid, partition: number): Connection | string {
    const route = this.whyDown() ?? this.activate() ?? this.routeBy(gid, partition);
    if (typeof route === 'string') return route;
    const { plan, buffers, credits } = this;
    const { budget } = this.resources;
    const counts = sharesReceives(this.found.state) ? [0, 0] : ownReceiveCounts(credits);
    const ownBytes = counts.reduce((sum, count, size) => sum + count * plan.sizes[size].bytes, 0);
    const pool = ownBytes === 0 ? undefined : buffers.add(ownBytes);
    if (typeof pool === 'number') return this.shortOf(`set up ${kibibytes(ownBytes)} of buffers`, pool);
    budget.charge(plan.connectionBytes);
    // A fresh start keeps the packets of an earlier connection out of this one.
    const handle = native.openConnection(
      this.handle,
      route,
      randomInt(PACKET_NUMBERS),
      Int32Array.from(counts),
    );
    const own = pool && new OwnReceives(pool, plan.sizes);
    const result = handle < 0 ? handle : (own?.postAll(handle, counts) ?? 0);
    if (result < 0) {
      this.release(handle, own);
      return this.shortOfQueues(result);
    }
    const connection = new Connection(handle, this, rail, own);
    this.connections.set(connection.small.number, connection).set(connection.large.number, connection);
    return connection;
  }

  closeConnection({ handle, small, large, ownReceives }: Connection): void {
    this.connections.delete(small.number);
    this.connections.delete(large.number);
    this.last = undefined;
    this.release(handle, ownReceives);
    this.disown(small.number);
    this.disown(large.number);
    this.relieved = this.starved.size > 0;
    if (!this.reaper.pending) this.reaper.start(REAP_MS);
  }

  /** A window's queue pair, or why there can be none. */
  openQueuePair(join: Join, depth: number, sink: QueuePairSink): VerbsQueuePair | string {
    const route = this.whyDown() ?? this.activate() ?? this.routeBy(join.localGid, join.partition);
    if (typeof route === 'string') return route;
    const { budget } = this.resources;
    const cost = queueBytes(depth, this.plan.pageBytes);
    if (!budget.chargeWindow(cost)) return this.shortOf('make a queue pair', -constants.errno.ENOMEM);
    const handle = native.openOneSided(this.handle, route, randomInt(PACKET_NUMBERS), Math.max(depth, 1));
    if (handle < 0) {
      budget.chargeWindow(-cost);
      return this.shortOfQueues(handle);
    }
    const pair = new VerbsQueuePair(handle, depth, join.remote, this, this.context, sink);
    this.queuePairs.set(pair.number, pair);
    return pair;
  }

  closeQueuePair({ handle, number, depth }: VerbsQueuePair): void {
    this.queuePairs.delete(number);
    native.closeConnection(handle);
    this.resources.budget.chargeWindow(-queueBytes(depth, this.plan.pageBytes));
    this.disown(number);
  }

  expose(buffer: ArrayBuffer, atomics: boolean): Region | string {
    const region = this.activate() ?? this.pins.exposePart(buffer, atomics);
    if (typeof region !== 'number') return region;
    return this.shortOf(`register ${kibibytes(buffer.byteLength)}`, region);
  }

  registrationPays(span: Span): boolean {
    return this.pins.pays(span);
  }

  register(span: Span): Registration | undefined {
    const lease = this.pins.lease(span, true);
    return lease && new HeldLease(lease, this.pins);
  }

  /** The rail hears when a send buffer is free. If stalled peers hold them all, there will be more. */
  starve(rail: ConnectionRail): void {
    this.starved.add(rail);
    if (!this.grower.pending) this.grower.start(STARVED_MS);
  }

  poll(): number {
    if (this.channelFd < 0) return 0;
    if (this.at === this.end) {
      addresses[Address.Port] = this.address;
      poll();
      const count = request[Request.Result];
      if (count === 0) return this.relieved ? this.feedStarved() : 0;
      this.at = 0;
      this.end = count * Completion.Words;
    }
    const first = this.at;
    while (this.at < this.end && this.handleNext());
    // The next poll returns a lone buffer, which keeps a call off the path of a reply.
    if (this.at === this.end && this.end > Completion.Words && this.channelFd >= 0)
      native.recycle(this.handle);
    if (this.relieved) this.feedStarved();
    return ((this.at - first) / Completion.Words) | 0;
  }

  arm(): boolean {
    return this.channelFd < 0 || (!this.relieved && this.at === this.end && native.arm(this.handle) !== 0);
  }

  close(): void {
    for (const pair of this.queuePairs.values()) pair.close();
    if (this.channelFd >= 0) this.context.poller.unwatch(this.channelFd);
    this.unwatchEvents();
    this.grower.stop();
    this.reaper.stop();
    this.channelFd = -1;
    native.closePort(this.handle);
  }

  /** False if nothing waits for the one after. */
  private handleNext(): boolean {
    const { completions, at } = this;
    const number = completions[at + Completion.QueuePair];
    this.at = at + Completion.Words;
    const connection =
      this.last?.small.number === number ? this.last : (this.last = this.connections.get(number));
    const id = completions[at + Completion.Id];
    const status = completions[at + Completion.Status];
    if (connection === undefined) {
      this.queuePairs.get(number)?.completed(status);
      return true;
    }
    const queue = connection.small.number === number ? connection.small : connection.large;
    if (status !== Status.Success) {
      connection.failed(status, id < 0);
    } else if (id < 0) {
      return connection.received(
        queue,
        ~id,
        completions[at + Completion.Length],
        completions[at + Completion.Immediate],
      );
    } else {
      this.relieved = this.starved.size > 0;
      connection.completed(queue, id);
    }
    return true;
  }

  /** A later queue pair may have the same number. */
  private disown(number: number): void {
    const { completions } = this;
    for (let at = this.at + Completion.QueuePair; at < this.end; at += Completion.Words)
      if (completions[at] === number) completions[at] = 0;
  }

  private release(handle: number, own: OwnReceives | undefined): void {
    if (handle >= 0) native.closeConnection(handle);
    if (own !== undefined) this.buffers.remove(own.pool);
    this.resources.budget.charge(-this.plan.connectionBytes);
  }

  private grow(): void {
    if (this.starved.size === 0) return;
    for (const buffers of this.buffers.sendBuffers) {
      if (buffers.exhausted && [...this.starved].some((rail) => rail.holdsNoneOf(buffers)))
        this.buffers.grow(buffers);
    }
    this.feedStarved();
  }

  private reap(): void {
    if (native.reap(this.handle) > 0) this.reaper.start(REAP_MS);
  }

  private feedStarved(): number {
    const rails = [...this.starved];
    this.relieved = false;
    this.starved.clear();
    for (const rail of rails) rail.resume();
    return rails.length;
  }

  /** As hw_route. The tables are read afresh, since their indices change when a link comes back. */
  private routeBy(gid: Gid, partition: number): Int32Array | string {
    const { handle, found } = this;
    const { verbsServiceLevel, verbsAckTimeout } = this.context.settings;
    const address = addressOf(gid[1]);
    const entry = native
      .listGids(handle)
      .find(
        (entry) => entry.port === found.number && entry.type === gid[0] && addressOfEntry(entry) === address,
      );
    if (entry === undefined) return `${this.name} has lost the address ${describeGid(gid)}`;
    const index = partitionIndex(handle, found.state, partition);
    if (index < 0) return `${this.name} is not in the partition 0x${partition.toString(16)}`;
    return Int32Array.of(entry.index, index, verbsServiceLevel, found.trafficClass, verbsAckTimeout);
  }

  private binderOpener(): () => boolean {
    let open = false;
    return () => {
      if (open) return true;
      const route = this.routeBy(this.found.gids[0], this.found.partitions[0]);
      return (open = typeof route !== 'string' && native.openBinder(this.handle, route) === 0);
    };
  }

  private shortOfQueues(errno: number): string {
    // The estimate of what queues take may be short.
    this.resources.budget.retireIdle();
    return this.shortOf('make a queue pair', errno);
  }

  private shortOf(action: string, errno: number): string {
    const { lockLimit } = this.resources;
    const limit = lockLimit === Infinity ? '' : ` under a locked-memory limit of ${kibibytes(lockLimit)}`;
    return `${this.name} cannot ${action}${limit} (${describeErrno(errno)})`;
  }

  private watchEvents(): void {
    this.hearsEvents = true;
    this.context.poller.watch(native.eventFd(this.handle), READABLE, () => this.hearEvents());
  }

  private unwatchEvents(): void {
    if (this.hearsEvents) this.context.poller.unwatch(native.eventFd(this.handle));
    this.hearsEvents = false;
  }

  private hearEvents(): void {
    const events = native.takeEvents(this.handle);
    native.reap(this.handle);
    if (events === 0) return;
    if (events & PortEvent.DeviceFailed) {
      this.deviceFailed = true;
      this.unwatchEvents();
    }
    const reason = this.whyDown();
    for (const rail of this.rails) rail.portChanged(reason);
  }
}
