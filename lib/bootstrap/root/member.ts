// A rank's line to the root: it dials until the root is there, and again whenever the line breaks.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Closing, ControlChannel } from '../../../btl/net/control.js';
import { ControlDial, type DialFailure } from '../../../btl/net/control-opening.js';
import type { ListenerHost } from '../../../btl/net/listener.js';
import { messageOf } from '../../base/errors.js';
import type { Timer } from '../../base/timers.js';
import type { Place } from './place.js';
import {
  type Entries,
  JOB_PROTOCOL,
  LONG_WAIT_MS,
  type Patience,
  type Request,
  type ToMember,
  type ToRoot,
} from './protocol.js';

const SHORTEST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 1000;
/** The kernel tries a silent address ever more rarely, and the name may have moved to another by then. */
const DIAL_MS = 5000;

export interface MemberEvents {
  /** The root's numeric addresses. Asked at each try until it has been reached, as a name may appear late. */
  resolve(): Promise<readonly string[]>;
  /** Every rank's entries. */
  formed(entries: readonly Entries[]): void;
  /** Every rank has left. The member is closed, as it is when it has failed. */
  released(): void;
  failed(reason: string): void;
}

export class Member {
  private readonly id: string = randomUUID();
  private readonly known: Entries[] = [];
  private request: Request | undefined = { type: 'page', from: 0 };
  private abortCode: number | undefined = undefined;
  private dial: ControlDial | undefined = undefined;
  private channel: ControlChannel | undefined = undefined;
  /** Where the root admitted it. */
  private address: string | undefined = undefined;
  private tries: number = 0;
  private since: number = 0;
  private obstacle: string = 'no answer';
  private closed: boolean = false;
  private readonly retry: Timer;
  private readonly deadline: Timer;
  private readonly reminder: Timer;

  constructor(
    private readonly host: ListenerHost,
    private readonly place: Place,
    private readonly patience: Patience,
    private readonly entries: Entries,
    private readonly events: MemberEvents,
  ) {
    const { timers } = host;
    this.retry = timers.create(() => void this.call());
    this.deadline = timers.create(() => this.giveUp());
    this.reminder = timers.create(() => host.warn(`still waiting for rank 0 ${this.whereabouts()}`));
    this.reminder.start(LONG_WAIT_MS);
    this.seek(patience.joinMs);
  }

  leave(): void {
    this.ask({ type: 'leave' });
  }

  /** The root answers by failing the job. */
  abort(code: number): void {
    this.abortCode = code;
    this.send({ type: 'abort', code });
  }

  private seek(limitMs: number): void {
    this.since = this.host.timers.now();
    this.deadline.start(limitMs);
    this.retry.start(0);
  }

  private async call(): Promise<void> {
    this.dial?.cancel();
    let addresses: readonly string[];
    try {
      addresses = this.address === undefined ? await this.events.resolve() : [this.address];
    } catch (error) {
      return this.pause(messageOf(error));
    }
    if (this.closed) return;
    const { port, secret } = this.place;
    const address = addresses[this.tries++ % addresses.length];
    this.retry.start(DIAL_MS);
    this.dial = new ControlDial(
      this.host,
      { address, port, secret, protocol: JOB_PROTOCOL },
      { opened: (channel) => this.opened(channel), failed: (reason, kind) => this.unreached(reason, kind) },
    );
  }

  private unreached(reason: string, kind: DialFailure): void {
    const { root } = this.place;
    if (kind === 'network') this.pause(reason);
    else if (this.address !== undefined) this.fail(`rank 0 has died: at ${root}, ${reason}`);
    else if (kind === 'refused') this.pause(reason);
    else if (kind === 'secret') this.fail(`what listens at ${root} has another HAWSER_SECRET`);
    else this.fail(`what listens at ${root} is not this job's rank 0: ${reason}`);
  }

  /** Waits a tenth of the time spent so far, which delays a start little and spares a name server. */
  private pause(obstacle: string): void {
    this.obstacle = obstacle;
    const tenthMs = (this.host.timers.now() - this.since) / 10;
    if (!this.closed) this.retry.start(Math.min(Math.max(tenthMs, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS));
  }

  private opened(channel: ControlChannel): void {
    const { id, entries, place } = this;
    this.retry.stop();
    this.channel = channel;
    channel.events = {
      message: (message) => this.hear(message as ToMember),
      closed: (reason, how) => this.disconnected(reason, how),
    };
    const name = `process ${process.pid} on ${hostname()}`;
    const again = this.address !== undefined;
    channel.send({
      type: 'join',
      rank: place.rank,
      size: place.size,
      id,
      name,
      entries,
      again,
    } satisfies ToRoot);
  }

  private hear(message: ToMember): void {
    switch (message.type) {
      case 'admitted':
        this.address = this.channel!.remote.address;
        this.deadline.stop();
        this.reminder.stop();
        if (this.abortCode !== undefined) this.abort(this.abortCode);
        else this.send(this.request ?? { type: 'settled' });
        return;
      case 'page':
        if (this.known.push(...message.entries) < this.place.size)
          return this.ask({ type: 'page', from: this.known.length });
        this.request = undefined;
        this.send({ type: 'settled' });
        return this.events.formed(this.known);
      case 'released':
        this.close();
        return this.events.released();
      case 'failed':
        return this.fail(message.reason);
    }
  }

  private ask(request: Request): void {
    this.request = request;
    this.send(request);
  }

  /** Nothing follows `join` until `admitted`: a root that closed with bytes unread would reset, and its reason be lost. */
  private send(message: ToRoot): void {
    if (!this.deadline.pending) this.channel?.send(message);
  }

  private disconnected(reason: string, how: Closing): void {
    this.channel = undefined;
    if (this.deadline.pending) this.pause(reason);
    else if (how === 'broken') this.seek(this.patience.giveUpMs);
    else this.fail('rank 0 has died');
  }

  private giveUp(): void {
    const { joinMs, giveUpMs } = this.patience;
    const what =
      this.address === undefined
        ? `was not found within ${joinMs / 1000} s (HAWSER_JOIN_TIMEOUT)`
        : `has been out of reach for ${giveUpMs / 1000} s (HAWSER_GIVE_UP)`;
    this.fail(`rank 0 ${what} ${this.whereabouts()}`);
  }

  private whereabouts(): string {
    return `at ${this.place.root} (${this.obstacle})`;
  }

  /** Closes it, and reports why. */
  fail(reason: string): void {
    if (this.closed) return;
    this.close();
    this.events.failed(reason);
  }

  private close(): void {
    this.closed = true;
    for (const timer of [this.retry, this.deadline, this.reminder]) timer.stop();
    this.dial?.cancel();
    this.channel?.close();
  }
}
