// One port of an adapter: its buffers, its completions and its events. It takes no memory until a peer needs it.
import { randomInt } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { alloc } from '../../lib/base/alloc.js';
import { type Poller, READABLE } from '../../lib/base/poller.js';
import { describeErrno } from '../../lib/base/sockets.js';
import { addressOf } from '../net/interfaces.js';
import { FramePool } from './frames.js';
import { addressOfEntry, describeGid, type Gid } from './gids.js';
import {
  Access,
  Completion,
  COMPLETION_BATCH,
  native,
  type PortHandle,
  PortEvent,
  Send,
  Status,
} from './native.js';
import { type PinBudget, Pins } from './pins.js';
import type { Plan } from './plan.js';
import { type PairPort, type PairRail, QueuePair } from './queue-pair.js';
import { type FoundPort, kibibytes } from './survey.js';

// V8 would look it up in a hash table at every poll.
const { poll } = native;

const PACKET_NUMBERS = 2 ** 24;

export class Port implements PairPort {
  readonly name: string;
  readonly pins: Pins;
  /** What `native.send` posts. */
  readonly send: Int32Array = new Int32Array(Send.Words);
  /** Set by `activate`. */
  pool: FramePool = undefined!;
  /** The rails that have been used or wait for the port, which hear of the port's events. */
  readonly rails: Set<PairRail> = new Set();
  /** Rails that were refused a send buffer. */
  readonly starved: Set<PairRail> = new Set();

  private readonly handle: PortHandle;
  private readonly completions: Int32Array = new Int32Array(COMPLETION_BATCH * Completion.Words);
  private readonly pairs: Map<number, QueuePair> = new Map();
  private readonly freeBuffers: number[] = [];
  private relieved: boolean = false;
  /** The completion channel, or -1 while the port is not active. */
  private channelFd: number = -1;
  private hearsEvents: boolean = false;
  private deviceFailed: boolean = false;

  constructor(
    readonly found: FoundPort,
    readonly plan: Plan,
    private readonly lockLimit: number,
    private readonly poller: Poller,
    budget: PinBudget,
  ) {
    this.name = found.name;
    this.handle = found.handle;
    this.pins = new Pins(
      found.handle,
      budget,
      Access.LocalWrite | (found.state.windows ? Access.Windows : 0),
    );
    if (!found.state.active) this.watchEvents();
  }

  /** Makes the port ready for traffic, or says why it cannot be. */
  activate(): string | undefined {
    if (this.channelFd >= 0) return undefined;
    const { handle, poller } = this;
    const { poolBytes, bufferBytes, receiveCount, sendCount } = this.plan;
    this.pool ??= new FramePool(alloc(Uint8Array, poolBytes));
    const fd = native.activate(
      handle,
      this.pool.bytes,
      bufferBytes,
      receiveCount,
      this.completions,
      this.send,
    );
    if (fd < 0) return this.shortOf(`set up ${kibibytes(poolBytes)} of buffers`, fd);
    this.channelFd = fd;
    for (let i = 0; i < sendCount; i++) this.freeBuffers.push((receiveCount + i) * bufferBytes);
    poller.watch(fd, READABLE, () => {
      native.takeWakeUp(handle);
      this.poll();
    });
    this.watchEvents();
    this.openBinder(this.indexOf(this.found.gids[0]));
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
    const file = `${this.found.folder}/hw_counters/rcvd_rnr_err`;
    return existsSync(file) ? Number(readFileSync(file, 'utf8')) : 0;
  }

  /** A new queue pair, or why there can be none. */
  openPair(rail: PairRail, gid: Gid): QueuePair | string {
    const obstacle = this.whyDown() ?? this.activate();
    if (obstacle !== undefined) return obstacle;
    const index = this.indexOf(gid);
    if (index === undefined) return `${this.name} has lost the address ${describeGid(gid)}`;
    this.openBinder(index);
    // A fresh start keeps the packets of an earlier connection out of this one.
    const handle = native.openPair(this.handle, index, randomInt(PACKET_NUMBERS));
    if (typeof handle === 'number') return this.shortOf('make a queue pair', handle);
    const pair = new QueuePair(handle, this, rail);
    this.pairs.set(pair.number, pair);
    return pair;
  }

  closePair(pair: QueuePair): void {
    this.pairs.delete(pair.number);
    native.closePair(pair.handle);
  }

  /** The last quarter is for rails that hold none, so that stalled peers cannot stop the others. */
  hasBufferFor(held: number): boolean {
    return this.freeBuffers.length > (held === 0 ? 0 : this.plan.sendCount >> 2);
  }

  /** The one that `takeBuffer` will give. */
  get nextBuffer(): number {
    return this.freeBuffers[this.freeBuffers.length - 1];
  }

  takeBuffer(): number {
    return this.freeBuffers.pop()!;
  }

  releaseBuffer(start: number): void {
    this.freeBuffers.push(start);
    if (this.starved.size > 0) this.relieved = true;
  }

  poll(): number {
    if (this.channelFd < 0) return 0;
    const { completions } = this;
    const count = poll(this.handle);
    for (let at = 0; at < count * Completion.Words; at += Completion.Words) {
      const pair = this.pairs.get(completions[at + Completion.Pair]);
      if (pair === undefined) continue;
      const id = completions[at + Completion.Id];
      const status = completions[at + Completion.Status];
      if (status !== Status.Success) pair.failed(status, id < 0);
      else if (id >= 0) pair.completed(id);
      else pair.received(~id, completions[at + Completion.Length], completions[at + Completion.Immediate]);
    }
    // The next poll returns a lone buffer, which keeps a call off the path of a reply.
    if (count > 1 && this.channelFd >= 0) native.recycle(this.handle);
    return this.relieved ? count + this.feedStarved() : count;
  }

  arm(): boolean {
    return this.channelFd < 0 || (!this.relieved && native.arm(this.handle) !== 0);
  }

  close(): void {
    if (this.channelFd >= 0) this.poller.unwatch(this.channelFd);
    this.unwatchEvents();
    this.channelFd = -1;
    native.closePort(this.handle);
  }

  private feedStarved(): number {
    const rails = [...this.starved];
    this.relieved = false;
    this.starved.clear();
    for (const rail of rails) rail.resume();
    return rails.length;
  }

  private indexOf([type, cidr]: Gid): number | undefined {
    const address = addressOf(cidr);
    return native
      .listGids(this.handle)
      .find(
        (entry) =>
          entry.port === this.found.number && entry.type === type && addressOfEntry(entry) === address,
      )?.index;
  }

  private openBinder(gidIndex: number | undefined): void {
    if (this.pins.windows || !this.found.state.windows || gidIndex === undefined) return;
    this.pins.windows = native.openBinder(this.handle, gidIndex) === 0;
  }

  private shortOf(action: string, errno: number): string {
    const limit =
      this.lockLimit === Infinity ? '' : ` under a locked-memory limit of ${kibibytes(this.lockLimit)}`;
    return `${this.name} cannot ${action}${limit} (${describeErrno(errno)})`;
  }

  private watchEvents(): void {
    this.hearsEvents = true;
    this.poller.watch(native.eventFd(this.handle), READABLE, () => this.hearEvents());
  }

  private unwatchEvents(): void {
    if (this.hearsEvents) this.poller.unwatch(native.eventFd(this.handle));
    this.hearsEvents = false;
  }

  private hearEvents(): void {
    const events = native.takeEvents(this.handle);
    if (events === 0) return;
    if (events & PortEvent.DeviceFailed) {
      this.deviceFailed = true;
      this.unwatchEvents();
    }
    const reason = this.whyDown();
    for (const rail of this.rails) rail.portChanged(reason);
  }
}
