// One port of an adapter, which a process's domains share: its completions and its events.
import { READABLE } from '../../lib/base/poller.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext } from '../btl.js';
import type { Connection, ConnectionDomain, ConnectionRail } from './connection.js';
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
import { readAttribute } from './presence.js';
import type { VerbsQueuePair } from './queue-pair.js';
import type { OpenPort } from './survey.js';

// V8 would look it up in a hash table at every poll.
const { poll } = native;

const REAP_MS = 250;

export class Port {
  readonly name: string;
  readonly handle: PortHandle;
  /** The rails that have been used or wait for the port, which hear of the port's events. */
  readonly rails: Set<ConnectionRail> = new Set();
  /** Set by `activate`. */
  hasWindows: boolean = false;

  private readonly address: number;
  private readonly completions: Int32Array = new Int32Array(COMPLETION_BATCH * Completion.Words);
  /** The words of the completions that have yet to be handled. */
  private at: number = 0;
  private end: number = 0;
  /** By the numbers of their queue pairs. */
  private readonly connections: Map<number, Connection> = new Map();
  private readonly queuePairs: Map<number, VerbsQueuePair> = new Map();
  private last: Connection | undefined = undefined;
  /** Those that have had a send buffer back while a rail waits for one. */
  private readonly relieved: ConnectionDomain[] = [];
  private readonly reaper: Timer;
  /** The completion channel, or -1 while the port is not active. */
  private channelFd: number = -1;
  private hearsEvents: boolean = false;
  private deviceFailed: boolean = false;

  constructor(
    private readonly found: OpenPort,
    private readonly host: Pick<BtlContext, 'poller' | 'timers'>,
  ) {
    this.name = found.name;
    this.handle = found.handle;
    this.address = native.portAddress(found.handle);
    this.reaper = host.timers.create(() => this.reap());
  }

  /** Makes the port ready for domains. Gives an errno on failure. */
  activate(): number {
    if (this.channelFd >= 0) return 0;
    const { handle } = this;
    const fd = native.activate(handle, this.completions);
    if (fd < 0) return fd;
    this.channelFd = fd;
    this.host.poller.watch(fd, READABLE, () => {
      native.takeWakeUp(handle);
      this.poll();
    });
    this.watchEvents();
    this.hasWindows = native.hasWindows(handle) !== 0;
    return 0;
  }

  watchEvents(): void {
    if (this.hearsEvents || this.deviceFailed) return;
    this.hearsEvents = true;
    this.host.poller.watch(native.eventFd(this.handle), READABLE, () => this.hearEvents());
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

  addConnection(connection: Connection): void {
    this.connections.set(connection.small.number, connection).set(connection.large.number, connection);
  }

  closeConnection({ handle, small, large, domain }: Connection): void {
    this.connections.delete(small.number);
    this.connections.delete(large.number);
    this.last = undefined;
    native.closeConnection(handle);
    this.disown(small.number);
    this.disown(large.number);
    if (domain.starved.size > 0) this.relieve(domain);
    if (!this.reaper.pending) this.reaper.start(REAP_MS);
  }

  addQueuePair(pair: VerbsQueuePair): void {
    this.queuePairs.set(pair.number, pair);
  }

  closeQueuePair({ handle, number }: VerbsQueuePair): void {
    this.queuePairs.delete(number);
    native.closeConnection(handle);
    this.disown(number);
  }

  poll(): number {
    if (this.channelFd < 0) return 0;
    if (this.at === this.end) {
      addresses[Address.Port] = this.address;
      poll();
      const count = request[Request.Result];
      if (count === 0) return this.relieved.length > 0 ? this.feedStarved() : 0;
      this.at = 0;
      this.end = count * Completion.Words;
    }
    const first = this.at;
    while (this.at < this.end && this.handleNext());
    // The next poll returns a lone buffer, which keeps a call off the path of a reply.
    if (this.at === this.end && this.end > Completion.Words && this.channelFd >= 0)
      native.recycle(this.handle);
    if (this.relieved.length > 0) this.feedStarved();
    return ((this.at - first) / Completion.Words) | 0;
  }

  arm(): boolean {
    return (
      this.channelFd < 0 ||
      (this.relieved.length === 0 && this.at === this.end && native.arm(this.handle) !== 0)
    );
  }

  close(): void {
    if (this.channelFd >= 0) this.host.poller.unwatch(this.channelFd);
    this.unwatchEvents();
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
      if (connection.domain.starved.size > 0) this.relieve(connection.domain);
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

  private relieve(domain: ConnectionDomain): void {
    if (!this.relieved.includes(domain)) this.relieved.push(domain);
  }

  private feedStarved(): number {
    const domains = this.relieved.splice(0);
    for (const domain of domains) domain.feedStarved();
    return domains.length;
  }

  private reap(): void {
    if (native.reap(this.handle) > 0) this.reaper.start(REAP_MS);
  }

  private unwatchEvents(): void {
    if (this.hearsEvents) this.host.poller.unwatch(native.eventFd(this.handle));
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
