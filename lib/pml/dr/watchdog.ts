import type { Timer, Timers } from '../../base/timers.js';
import type { Lane } from '../../bml/lane.js';
import type { RoundTrip } from './round-trip.js';
import type { Flight } from './vfrag.js';

const MAX_ASK_INTERVAL_MS = 400;
/** Where a request cannot have been lost, it or its answer may yet have been damaged. */
const LOSSLESS_ASK_INTERVAL_MS = 30_000;
/** After this long without an answer on one lane, the peer is asked on the others. */
const OVERDUE_MS = 300;
/** A peer that has just stopped computing gets this long to reach every lane. */
const CATCH_UP_MS = 200;

export interface WatchdogHost {
  /** False if the lane did not take it. */
  requestAck(lane: Lane, serial: number): boolean;
  setSuspect(lane: Lane, suspect: boolean): void;
}

/**
 * Chases overdue acknowledgements. It never resends blindly: a peer that is computing would only collect copies.
 * It asks for an ack, which shows what was lost. A lane is left only when the peer answers on another.
 */
export class Watchdog {
  private readonly timer: Timer;

  constructor(
    private readonly timers: Timers,
    private readonly flights: readonly Flight[],
    private readonly roundTrip: RoundTrip,
    private readonly host: WatchdogHost,
  ) {
    this.timer = timers.create(() => this.check());
  }

  get running(): boolean {
    return this.timer.pending;
  }

  start(): void {
    if (!this.timer.pending) this.timer.start(this.roundTrip.timeoutMs);
  }

  /** New traffic should not inherit the long wait of a lane that has been silent. */
  hasten(): void {
    if (this.timer.pending)
      this.timer.start(Math.min(this.roundTrip.timeoutMs, this.timer.deadline - this.timers.now()));
  }

  stop(): void {
    this.timer.stop();
  }

  /** Asks for an ack on a lane, unless it was asked too recently. */
  ask(flight: Flight, now: number): void {
    if (flight.lane.down || now < flight.askedAt + this.intervalMs(flight)) return;
    const { resets } = flight.lane.rail;
    // Each would take one of the buffers of a peer that is computing.
    const outstanding = resets !== undefined && resets === flight.askedAfterResets;
    if (outstanding && now < flight.askedAt + LOSSLESS_ASK_INTERVAL_MS) return;
    flight.askedAt = now;
    flight.asks++;
    if (!this.host.requestAck(flight.lane, flight.serial + 1)) return;
    flight.askedSerial = ++flight.serial;
    flight.askedAfterResets = resets;
  }

  answered(flight: Flight, serial: number, now: number): void {
    if (serial > flight.serial) return;
    if (serial === flight.askedSerial && flight.asks === 1) this.roundTrip.sample(now - flight.askedAt);
    flight.overtakenBy = Math.max(flight.overtakenBy, serial);
    flight.heard(now);
    if (flight.lane.suspect) this.host.setSuspect(flight.lane, false);
    for (const other of this.flights) {
      if (now - other.silentSince >= OVERDUE_MS) other.doubtedAt = Math.min(other.doubtedAt, now);
    }
    this.hasten();
  }

  private intervalMs({ asks }: Flight): number {
    return Math.min(this.roundTrip.timeoutMs * 2 ** Math.max(asks - 1, 0), MAX_ASK_INTERVAL_MS);
  }

  private check(): void {
    const now = this.timers.now();
    let nextMs = Infinity;
    for (const flight of this.flights) {
      const { lane } = flight;
      if (lane.down || (flight.copies.first === undefined && !lane.suspect)) {
        flight.doubtedAt = Infinity;
        continue;
      }
      if (Number.isNaN(flight.quietSince)) flight.quietSince = now;
      const silentMs = now - flight.silentSince;
      if (lane.suspect || silentMs >= this.roundTrip.timeoutMs) this.ask(flight, now);
      if (!lane.suspect && now - flight.doubtedAt >= CATCH_UP_MS) this.host.setSuspect(lane, true);
      else if (silentMs >= OVERDUE_MS) for (const other of this.flights) this.ask(other, now);
      const failoverNear = this.flights.length > 1 && !lane.suspect && silentMs < 4 * OVERDUE_MS;
      nextMs = Math.min(nextMs, this.intervalMs(flight), failoverNear ? CATCH_UP_MS / 4 : Infinity);
    }
    if (nextMs !== Infinity) this.timer.start(nextMs);
  }
}
