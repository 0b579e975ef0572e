// A connection's control channel, and the next one after each reset. It stands in for the launcher in saying who is gone.
import { type Closing, type ControlChannel, showName, type SocketName } from '../../btl/net/control.js';
import { ControlDial, type DialFailure } from '../../btl/net/control-opening.js';
import type { SidebandEvents, Tether } from '../../btl/net/tethered.js';
import { messageOf } from '../base/errors.js';
import type { Timer } from '../base/timers.js';
import type { Hub } from '../runtime/hub.js';
import { fieldsOf, type Heard, printable, PROTOCOL } from './terms.js';

export const TICK_MS = 250;
/** A fresh dial sees a repair sooner than the kernel's doubling retries would. */
const TICKS_PER_DIAL = 12;

export interface LifelineEvents {
  /** What is neither a goodbye nor for a transport. It may throw, which loses the peer. */
  message(message: Heard): void;
  /** The peer is gone. No problem means that it said goodbye. */
  lost(problem: string | undefined): void;
}

/** The rails, which may still work while the control channel does not. */
export interface Pulse {
  /** Changes whenever a frame comes. */
  readonly frames: number;
  nudge(): void;
}

export class Lifeline implements Tether {
  readonly local: SocketName;
  /** The caller sets it to what it dialed, since the kernel's answer lacks a link-local address's interface. */
  remote: SocketName;
  /** The connection's, which is that of its first channel. */
  readonly secret: Uint8Array;
  party: number = 0;
  greeted: Tether['greeted'] = undefined;
  /** Set once the connection is open. Until then any break is final. */
  pulse: Pulse | undefined = undefined;
  /** At the listener: no proxy stands between, so only the end of the caller's process closes the socket unannounced. */
  direct: boolean = false;
  private channel: ControlChannel | undefined = undefined;
  private readonly sidebands: Map<unknown, SidebandEvents> = new Map();
  private readonly timer: Timer;
  private dial: ControlDial | undefined = undefined;
  private ticks: number = 0;
  private silentTicks: number = 0;
  private frames: number = 0;
  private breakage: string = '';

  /** @param bound What the listener's port is bound to, or undefined at the caller. */
  constructor(
    private readonly hub: Hub,
    channel: ControlChannel,
    readonly bound: SocketName | undefined,
    private readonly giveUpMs: number,
    public events: LifelineEvents,
  ) {
    ({ local: this.local, remote: this.remote, secret: this.secret } = channel);
    this.timer = hub.timers.create(() => this.tick());
    this.adopt(channel);
  }

  get up(): boolean {
    return this.channel !== undefined;
  }

  /** Dropped while the channel is down. */
  send(message: object): void {
    this.channel?.send(message);
  }

  sideband(btl: string, events: SidebandEvents): (value: unknown) => void {
    this.sidebands.set(btl, events);
    return (value) => this.send({ btl, value });
  }

  /** Takes the channel that the caller has dialed again. */
  resume(channel: ControlChannel): void {
    this.hangUp(true);
    this.adopt(channel);
    for (const sideband of this.sidebands.values()) sideband.reopened();
  }

  /** Says goodbye, or why this end cuts the connection, and reports nothing more. */
  close(problem: string | undefined): void {
    this.send({ goodbye: true, problem: problem && printable(problem) });
    this.hangUp(false);
    this.sidebands.clear();
  }

  private adopt(channel: ControlChannel): void {
    this.channel = channel;
    channel.events = {
      message: (value) => this.hear(fieldsOf(value)),
      closed: (reason, how) => this.broke(reason, how),
    };
  }

  private hangUp(reset: boolean): void {
    this.timer.stop();
    this.dial?.cancel();
    this.channel?.close(reset);
    this.dial = this.channel = undefined;
  }

  private hear(message: Heard): void {
    try {
      if ('btl' in message) this.sidebands.get(message.btl)?.message(message.value);
      else if (!('goodbye' in message)) this.events.message(message);
      else this.lose('problem' in message ? `the other end says: ${printable(message.problem)}` : undefined);
    } catch (error) {
      this.events.lost(messageOf(error));
    }
  }

  private broke(reason: string, how: Closing): void {
    this.channel = undefined;
    if (this.pulse === undefined || how === 'violated') return this.lose(reason);
    if (how === 'ended' && this.direct) return this.lose('its process ended without a goodbye');
    this.breakage = reason;
    this.ticks = this.silentTicks = 0;
    this.timer.start(Math.min(TICK_MS, this.giveUpMs));
    this.redial();
  }

  // Ticks are counted, not time, because nothing is tried while this process computes.
  private tick(): void {
    const { frames } = this.pulse!;
    this.silentTicks = frames === this.frames ? this.silentTicks + 1 : 0;
    this.frames = frames;
    if (this.silentTicks * TICK_MS >= this.giveUpMs)
      return this.lose(`nothing has come from it for ${this.giveUpMs / 1000} s (${this.breakage})`);
    this.timer.start(TICK_MS);
    this.pulse!.nudge();
    if (++this.ticks % TICKS_PER_DIAL === 0 || this.dial === undefined) this.redial();
  }

  private redial(): void {
    if (this.bound !== undefined) return;
    this.dial?.cancel();
    this.dial = new ControlDial(
      this.hub,
      { ...this.remote, secret: this.secret, protocol: PROTOCOL },
      { opened: (channel) => this.resume(channel), failed: (reason, kind) => this.undialed(reason, kind) },
      this.party,
    );
  }

  private undialed(reason: string, kind: DialFailure): void {
    this.dial = undefined;
    if (kind === 'network') this.breakage = reason;
    else if (kind === 'refused') this.lose(`it broke, and nothing listens at ${showName(this.remote)} now`);
    else this.lose(`it broke, and what listens at ${showName(this.remote)} now does not know it`);
  }

  private lose(problem: string | undefined): void {
    this.hangUp(false);
    this.events.lost(problem);
  }
}
