import type { Timer, Timers } from '../base/timers.js';
import type { Endpoint } from './endpoint.js';
import type { Lane } from './lane.js';

// A peer's exit closes its rails a moment before the launcher says why, and that is no news of the network.
const ANNOUNCE_DELAY_MS = 250;
// The kernel or the adapter usually explains a silence by then.
const ANNOUNCE_SILENCE_MS = 2000;
const TICK_MS = 250;

export interface HealthOptions {
  readonly timers: Timers;
  readonly giveUpMs: number;
  warn(message: string): void;
}

export interface HealthHost {
  readonly rank: number;
  /** This rank has finalized. */
  readonly leaving: boolean;
  /** Whether this rank has anything to send to the peer, or waits on it. */
  needed(): boolean;
  laneChanged(lane: Lane, state: 'up' | 'down' | 'silent'): void;
  unreachable(problem: string): void;
}

/** The state of the rails to one peer: failover, return, what the user is told, and when to give up. */
export class RailHealth {
  /** The lanes that the user has been told are down. */
  private readonly announced: Set<Lane> = new Set();
  private readonly announceTimer: Timer;
  private readonly silenceTimer: Timer;
  private readonly giveUpTimer: Timer;
  private triedMs: number = 0;

  constructor(
    private readonly options: HealthOptions,
    private readonly endpoint: Endpoint,
    private readonly host: HealthHost,
  ) {
    this.announceTimer = options.timers.create(() => this.announce());
    this.silenceTimer = options.timers.create(() => this.announceSilence());
    this.giveUpTimer = options.timers.create(() => this.tick());
  }

  down(lane: Lane, reason: string): void {
    lane.lastError = reason;
    if (lane.down) return;
    if (!lane.suspect) this.countFailover(lane);
    lane.down = true;
    lane.suspect = false;
    if (!this.announceTimer.pending) this.announceTimer.start(ANNOUNCE_DELAY_MS);
    this.changed(lane, 'down');
    if (this.endpoint.send.length > 0) return;
    this.triedMs = 0;
    this.giveUpTimer.start(Math.min(TICK_MS, this.options.giveUpMs));
  }

  up(lane: Lane): void {
    if (!lane.down) return;
    this.announce();
    this.announceReturn(lane);
    lane.down = false;
    lane.forgetMeasurements();
    this.giveUpTimer.stop();
    this.changed(lane, 'up');
  }

  setSuspect(lane: Lane, suspect: boolean): void {
    if (suspect) {
      this.countFailover(lane);
      this.silenceTimer.start(ANNOUNCE_SILENCE_MS);
    } else {
      this.announceReturn(lane);
      lane.forgetMeasurements();
    }
    lane.suspect = suspect;
    this.changed(lane, suspect ? 'silent' : 'up');
  }

  close(): void {
    this.announceTimer.stop();
    this.silenceTimer.stop();
    this.giveUpTimer.stop();
  }

  private countFailover(lane: Lane): void {
    const { send, lanes } = this.endpoint;
    if (send.includes(lane) && lanes.some((other) => other !== lane && !other.down))
      this.endpoint.unconfirmedFailovers++;
  }

  private changed(lane: Lane, state: 'up' | 'down' | 'silent'): void {
    this.endpoint.rebuild();
    this.host.laneChanged(lane, state);
  }

  private announce(): void {
    for (const lane of this.endpoint.lanes) if (lane.down) this.announceLoss(lane, lane.lastError);
  }

  private announceSilence(): void {
    for (const lane of this.endpoint.lanes) {
      if (lane.suspect) this.announceLoss(lane, 'the peer answers only on other rails');
    }
  }

  private announceLoss(lane: Lane, reason: string): void {
    if (this.announced.has(lane) || (this.host.leaving && !this.host.needed())) return;
    this.announced.add(lane);
    this.tell(lane, `is down: ${reason}`);
  }

  private announceReturn(lane: Lane): void {
    if (this.announced.delete(lane)) this.tell(lane, 'is up again');
  }

  private tell(lane: Lane, news: string): void {
    this.options.warn(`rail ${lane.name} to rank ${this.host.rank} ${news}`);
  }

  // Ticks are counted, not time, because while this rank computes its rails are not being tried.
  private tick(): void {
    const { giveUpMs } = this.options;
    this.triedMs = this.host.needed() ? this.triedMs + TICK_MS : 0;
    if (this.triedMs < giveUpMs) return this.giveUpTimer.start(TICK_MS);
    this.announce();
    const errors = this.endpoint.lanes.map((lane) => `${lane.name}: ${lane.lastError}`);
    this.host.unreachable(
      `no rail to rank ${this.host.rank} has been up for ${giveUpMs / 1000} s (${errors.join('; ')})`,
    );
  }
}
