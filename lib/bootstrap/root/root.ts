// Where the ranks of a job with no launcher meet. It hands out their cards, and ends the job when one dies.
import type { Closing, ControlChannel } from '../../../btl/net/control.js';
import { listenForControl } from '../../../btl/net/control-opening.js';
import type { Listener, ListenerHost } from '../../../btl/net/listener.js';
import type { Timer } from '../../base/timers.js';
import { nameRanks } from '../../diagnostics/text.js';
import type { Place } from './place.js';
import {
  type Entries,
  JOB_PROTOCOL,
  type Join,
  LONG_WAIT_MS,
  PAGE_BYTES,
  type Patience,
  type Request,
  type ToMember,
  type ToRoot,
} from './protocol.js';

/** How long a job that could not form stays to give the reason to ranks that are still starting. */
const LINGER_MS = 5000;

/** A process that dies with bytes unread resets its connection, as a network may. One that lives dials again at once. */
const REDIAL_MS = 2000;

interface Seat {
  readonly join: Join;
  /** Runs while its channel is broken. */
  readonly giveUp: Timer;
  channel: ControlChannel;
  /** Not answered yet. */
  request: Request | undefined;
  /** It has said nothing since it was last sent something. */
  unread: boolean;
  /** What has become of it, if `giveUp` fires. */
  fate: string;
}

function tell(channel: ControlChannel, message: ToMember): void {
  channel.send(message);
}

function dismiss(channel: ControlChannel, reason: string): void {
  tell(channel, { type: 'failed', reason });
  channel.end();
}

export class Root {
  private state: 'forming' | 'running' | 'releasing' | 'failed' = 'forming';
  private readonly seats: Map<number, Seat> = new Map();
  private readonly leaving: Set<number> = new Set();
  /** Why the job could not form. */
  private refusal: string | undefined = undefined;
  private arrivals: number = 0;
  private linger: Timer | undefined = undefined;
  private readonly listener: Listener;
  private readonly deadline: Timer;
  private readonly reminder: Timer;

  /** Listens at once, or throws. */
  constructor(
    private readonly host: ListenerHost,
    address: string,
    private readonly place: Place,
    private readonly patience: Patience,
  ) {
    const at = { address, port: place.port, secret: place.secret, protocol: JOB_PROTOCOL };
    this.listener = listenForControl(host, at, (channel) => {
      channel.events = { message: (join) => this.admit(channel, join as Join), closed: () => {} };
    });
    this.deadline = host.timers.create(() => {
      this.fail(`${this.missing()} did not join within ${patience.joinMs / 1000} s (HAWSER_JOIN_TIMEOUT)`);
      this.arrivals = place.size;
    });
    this.deadline.start(patience.joinMs);
    this.reminder = host.timers.create(() => host.warn(`still waiting for ${this.missing()} to join`));
    this.reminder.start(LONG_WAIT_MS);
  }

  close(done: () => void): void {
    this.stopWaiting();
    this.linger = this.host.timers.create(() => {
      this.listener.close();
      for (const { channel, giveUp } of this.seats.values()) {
        giveUp.stop();
        channel.close();
      }
      done();
    });
    this.linger.start(this.refusal !== undefined && this.arrivals < this.place.size ? LINGER_MS : 0);
  }

  private admit(channel: ControlChannel, join: Join): void {
    const seat = this.seats.get(join.rank);
    if (seat?.join.id === join.id && this.state !== 'failed') return this.seat(seat, channel);
    if (++this.arrivals >= this.place.size) this.linger?.start(0);
    if (this.refusal !== undefined) return dismiss(channel, this.refusal);
    // It may belong to the next job at this address, and will dial again.
    if (this.state === 'releasing' || this.state === 'failed') return channel.close();
    if (join.again) return dismiss(channel, 'rank 0 has ended, and another process has taken its place');
    const conflict = this.conflictOf(join, seat);
    if (conflict !== undefined) {
      dismiss(channel, conflict);
      if (this.state === 'forming') this.fail(conflict);
      return;
    }

    const giveUp = this.host.timers.create(() => this.lose(join, added.fate));
    const added: Seat = { join, giveUp, channel, request: undefined, unread: false, fate: '' };
    this.seat(added, channel);
    if (this.seats.size < this.place.size) return;
    this.state = 'running';
    this.stopWaiting();
    this.answerAll();
  }

  private conflictOf({ rank, size, name }: Join, seat: Seat | undefined): string | undefined {
    if (size !== this.place.size)
      return `rank ${rank} (${name}) has HAWSER_SIZE=${size}, and rank 0 has HAWSER_SIZE=${this.place.size}`;
    return seat && `rank ${rank} is repeated: both ${seat.join.name} and ${name} have HAWSER_RANK=${rank}`;
  }

  private seat(seat: Seat, channel: ControlChannel): void {
    if (seat.channel !== channel) seat.channel.close(true);
    seat.channel = channel;
    seat.request = undefined;
    seat.giveUp.stop();
    this.seats.set(seat.join.rank, seat);
    channel.events = {
      message: (message) => this.hear(seat, message as Exclude<ToRoot, Join>),
      closed: (reason, how) => this.closed(seat, reason, how),
    };
    tell(channel, { type: 'admitted' });
    seat.unread = true;
  }

  private hear(seat: Seat, message: Exclude<ToRoot, Join>): void {
    const { rank, name } = seat.join;
    seat.unread = false;
    if (message.type === 'settled') return;
    if (message.type === 'abort')
      return this.fail(`rank ${rank} (${name}) exited with status ${message.code}`);
    seat.request = message;
    if (message.type === 'leave') this.leaving.add(rank);
    if (this.state !== 'running' || this.leaving.size < this.place.size) return this.answer(seat);
    this.state = 'releasing';
    this.answerAll();
  }

  private answerAll(): void {
    for (const seat of this.seats.values()) this.answer(seat);
  }

  private answer(seat: Seat): void {
    const { request, channel, join } = seat;
    if (request === undefined || this.state === 'forming') return;
    if (request.type === 'page') tell(channel, { type: 'page', entries: this.pageAt(request.from) });
    // Rank 0 goes last, since it takes the root with it.
    else if (this.state === 'releasing' && (join.rank !== 0 || this.seats.size === 1))
      tell(channel, { type: 'released' });
    else return;
    seat.request = undefined;
    seat.unread = true;
  }

  private pageAt(from: number): Entries[] {
    const page: Entries[] = [];
    for (let rank = from, bytes = 0; rank < this.place.size && bytes < PAGE_BYTES; rank++) {
      const { entries } = this.seats.get(rank)!.join;
      page.push(entries);
      for (const text of Object.values(entries)) bytes += text.length;
    }
    return page;
  }

  private closed(seat: Seat, reason: string, how: Closing): void {
    if (how !== 'broken') return this.lose(seat.join, 'has died');
    const { giveUpMs } = this.patience;
    const likelyDead = seat.unread && reason.startsWith('ECONNRESET');
    seat.fate = likelyDead ? 'has died' : `has been out of reach for ${giveUpMs / 1000} s (HAWSER_GIVE_UP)`;
    seat.giveUp.start(likelyDead ? REDIAL_MS : giveUpMs);
  }

  private lose({ rank, name }: Join, what: string): void {
    if (this.state !== 'releasing') return this.fail(`rank ${rank} (${name}) ${what}`);
    this.seats.delete(rank);
    if (this.seats.size === 1) this.answerAll();
  }

  private fail(reason: string): void {
    if (this.state === 'forming') this.refusal = reason;
    this.state = 'failed';
    this.stopWaiting();
    for (const { channel, giveUp } of this.seats.values()) {
      giveUp.stop();
      dismiss(channel, reason);
    }
  }

  private stopWaiting(): void {
    this.deadline.stop();
    this.reminder.stop();
  }

  private missing(): string {
    return nameRanks([...Array(this.place.size).keys()].filter((rank) => !this.seats.has(rank)));
  }
}
