// What a job, or one connection, has on a port: a protection domain, with its buffers, registrations and queue pairs.
// No key of one domain is good in another. It takes no memory until a peer needs it.
import { randomInt } from 'node:crypto';
import { constants } from 'node:os';
import { describeErrno } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext, Region, Span } from '../btl.js';
import { addressOf } from '../net/interfaces.js';
import type { Adapter, QueuePairSink, Registration } from '../one-sided.js';
import { Account } from './account.js';
import { Connection, type ConnectionDomain, type ConnectionRail } from './connection.js';
import { DomainBuffers } from './domain-buffers.js';
import { partitionIndex } from './fabric.js';
import { addressOfEntry, describeGid, type Gid } from './gids.js';
import type { Join } from './joins.js';
import { native } from './native.js';
import { ownReceiveCounts, OwnReceives } from './own-receives.js';
import type { PinBudget } from './pin-budget.js';
import { HeldLease, Pins } from './pins.js';
import { binderBytesOf, creditsOf, type Plan, queueBytes, sharesReceives } from './plan.js';
import type { Port } from './port.js';
import { type QueuePairDomain, VerbsQueuePair } from './queue-pair.js';
import type { RegistrationCache } from './registration-cache.js';
import { type FoundPort, kibibytes } from './survey.js';

const PACKET_NUMBERS = 2 ** 24;
/** A send to a peer that has a buffer for it completes far sooner. */
const STARVED_MS = 2;
const NO_MEMORY = -constants.errno.ENOMEM;

/** What all of a context's domains share. */
export interface Resources {
  readonly plan: Plan;
  readonly lockLimit: number;
  readonly budget: PinBudget;
  readonly cache: RegistrationCache;
}

export class Domain implements ConnectionDomain, QueuePairDomain, Adapter {
  readonly btl: string = 'verbs';
  readonly name: string;
  readonly plan: Plan;
  /** By Size, how many receive buffers each peer may fill. */
  readonly credits: readonly number[];
  readonly starved: Set<ConnectionRail> = new Set();
  /** These three are set by `activate`. */
  buffers: DomainBuffers = undefined!;
  pins: Pins = undefined!;
  private account: Account = undefined!;
  private active: boolean = false;
  private readonly guarded: boolean;
  private readonly sharesReceives: boolean;
  private readonly queuePairs: Set<VerbsQueuePair> = new Set();
  private readonly grower: Timer;

  /** @param place In its rank's list. */
  constructor(
    readonly port: Port,
    readonly found: FoundPort,
    private readonly place: number,
    private readonly resources: Resources,
    private readonly context: BtlContext,
  ) {
    this.name = found.name;
    this.plan = resources.plan;
    this.guarded = context.guarded === true;
    // A peer that ignored its credits could use up shared buffers.
    this.sharesReceives = !this.guarded && sharesReceives(found.state);
    this.credits = this.guarded
      ? this.plan.sizes.map(({ credits }) => credits)
      : creditsOf(this.plan, found.state);
    this.grower = context.timers.create(() => this.grow());
    if (!found.state.active) port.watchEvents();
  }

  /** Makes the domain ready for traffic, or says why it cannot be. */
  activate(): string | undefined {
    if (this.active) return undefined;
    const error = this.port.activate() || this.setUp();
    return error < 0 ? this.shortOf(`set up ${kibibytes(this.plan.poolBytes)} of buffers`, error) : undefined;
  }

  /** A new connection, or why there can be none. */
  openConnection(rail: ConnectionRail, gid: Gid, partition: number): Connection | string {
    const route = this.port.whyDown() ?? this.activate() ?? this.routeBy(gid, partition);
    if (typeof route === 'string') return route;
    const { plan, buffers, credits, account } = this;
    const counts = this.sharesReceives ? [0, 0] : ownReceiveCounts(credits);
    const ownBytes = counts.reduce((sum, count, size) => sum + count * plan.sizes[size].bytes, 0);
    if (!account.charge(plan.connectionBytes)) return this.shortOf('make a queue pair', NO_MEMORY);
    const pool = ownBytes === 0 ? undefined : buffers.add(ownBytes);
    if (typeof pool === 'number') {
      this.release(undefined);
      return this.shortOf(`set up ${kibibytes(ownBytes)} of buffers`, pool);
    }
    // A fresh start keeps the packets of an earlier connection out of this one.
    const handle = native.openConnection(
      account.handle,
      route,
      randomInt(PACKET_NUMBERS),
      Int32Array.from(counts),
    );
    const own = pool && new OwnReceives(pool, plan.sizes);
    const result = handle < 0 ? handle : (own?.postAll(handle, counts) ?? 0);
    if (result < 0) {
      if (handle >= 0) native.closeConnection(handle);
      this.release(own);
      return this.shortOfQueues(result);
    }
    const connection = new Connection(handle, this, rail, own);
    this.port.addConnection(connection);
    return connection;
  }

  closeConnection(connection: Connection): void {
    this.port.closeConnection(connection);
    this.release(connection.ownReceives);
  }

  /** A window's queue pair, or why there can be none. */
  openQueuePair(join: Join, depth: number, sink: QueuePairSink): VerbsQueuePair | string {
    const route = this.port.whyDown() ?? this.activate() ?? this.routeBy(join.localGid, join.partition);
    if (typeof route === 'string') return route;
    const { account } = this;
    const cost = queueBytes(depth, this.plan.pageBytes);
    if (!account.chargeWindow(cost)) return this.shortOf('make a queue pair', NO_MEMORY);
    const handle = native.openOneSided(account.handle, route, randomInt(PACKET_NUMBERS), Math.max(depth, 1));
    if (handle < 0) {
      account.chargeWindow(-cost);
      return this.shortOfQueues(handle);
    }
    const pair = new VerbsQueuePair(handle, depth, join.remote, this, this.context, sink);
    this.queuePairs.add(pair);
    this.port.addQueuePair(pair);
    return pair;
  }

  closeQueuePair(pair: VerbsQueuePair): void {
    this.queuePairs.delete(pair);
    this.port.closeQueuePair(pair);
    this.account.chargeWindow(-queueBytes(pair.depth, this.plan.pageBytes));
  }

  expose(buffer: ArrayBuffer, atomics: boolean): Region | string {
    const region = this.activate() ?? this.pins.exposePart(buffer, atomics);
    if (typeof region !== 'number') return region;
    return this.shortOf(`register ${kibibytes(buffer.byteLength)}`, region);
  }

  registrationPays(span: Span): boolean {
    return (this.active ? this.pins : this.resources.cache).pays(span);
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

  feedStarved(): void {
    const rails = [...this.starved];
    this.starved.clear();
    for (const rail of rails) rail.resume();
  }

  /** Close its rails first. */
  close(): void {
    for (const pair of this.queuePairs) pair.close();
    this.grower.stop();
    if (this.active) this.account.close();
  }

  /** Gives an errno on failure. */
  private setUp(): number {
    const { port, plan, guarded } = this;
    const handle = native.openDomain(port.handle, guarded);
    if (handle < 0) return handle;
    const account = new Account(handle, this.resources.budget, guarded);
    const windows = port.hasWindows && !(guarded && this.found.state.looseWindows);
    const binderBytes = guarded && windows ? binderBytesOf(plan.pageBytes) : 0;
    // A job's plan has room for the pools of its ports in use.
    const fits = this.found.planned || account.charge(plan.poolBytes + binderBytes);
    const buffers = fits ? DomainBuffers.open(account, plan, this.sharesReceives) : NO_MEMORY;
    if (typeof buffers === 'number') {
      account.close();
      return buffers;
    }
    this.account = account;
    this.buffers = buffers;
    this.pins = new Pins(
      account,
      this.place,
      this.resources.cache,
      windows ? this.binderOpener() : undefined,
    );
    this.active = true;
    return 0;
  }

  private release(own: OwnReceives | undefined): void {
    if (own !== undefined) this.buffers.remove(own.pool);
    this.account.charge(-this.plan.connectionBytes);
  }

  private grow(): void {
    if (this.starved.size === 0) return;
    for (const buffers of this.buffers.sendBuffers) {
      if (buffers.exhausted && [...this.starved].some((rail) => rail.holdsNoneOf(buffers)))
        this.buffers.grow(buffers);
    }
    this.feedStarved();
  }

  /** As hw_route. The tables are read afresh, since their indices change when a link comes back. */
  private routeBy(gid: Gid, partition: number): Int32Array | string {
    const { found } = this;
    const { handle } = found;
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
      return (open = typeof route !== 'string' && native.openBinder(this.account.handle, route) === 0);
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
}
