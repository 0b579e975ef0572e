import type { Poller } from '../../lib/base/poller.js';
import type { Timer, Timers } from '../../lib/base/timers.js';
import type { Connection } from './connection.js';

/** Reading a socket costs about what asking epoll does, and saves a second call, but only for a very few. */
const MOST_HOT = 2;
/** About a millisecond of spinning, after which a silent socket stops slowing the other transports. */
const MISSES_TO_COOL = 4096;
const CHECK_EVERY_MS = 125;
const QUIET_MS = 400;
/** With many peers, idle connections are pinged less often, so that a rank's pings stay near 40 a second. */
const QUIET_MS_PER_CONNECTION = 25;

/** Looks after a rank's open connections: spins on those that are busy, and checks the health of all. */
export class Activity {
  private static readonly ofPoller: WeakMap<Poller, Activity> = new WeakMap();
  private readonly all: Set<Connection> = new Set();
  private hot: Connection[] = [];
  private readonly timer: Timer;
  /** Polls left in which the poller is asked instead, because more connections are busy than can be hot. */
  private crowded: number = 0;

  constructor(
    private readonly poller: Poller,
    timers: Timers,
  ) {
    this.timer = timers.create(() => this.check());
  }

  /** The one that all of a process's guarded contexts have. */
  static shared(poller: Poller, timers: Timers): Activity {
    const activity = Activity.ofPoller.get(poller) ?? new Activity(poller, timers);
    Activity.ofPoller.set(poller, activity);
    return activity;
  }

  add(connection: Connection): void {
    this.all.add(connection);
    if (!this.timer.pending) this.timer.start(CHECK_EVERY_MS);
  }

  remove(connection: Connection): void {
    this.all.delete(connection);
    this.cool(connection);
    if (this.all.size === 0) this.timer.stop();
  }

  warm(connection: Connection): void {
    connection.misses = 0;
    if (this.hot.includes(connection)) return;
    if (this.hot.length === MOST_HOT) this.crowded = MISSES_TO_COOL;
    this.hot = this.hot.length === MOST_HOT ? [connection] : [...this.hot, connection];
  }

  poll(): number {
    if (this.crowded > 0) {
      this.crowded--;
      return this.poller.wait(0);
    }
    const { hot } = this;
    let events = 0;
    for (let i = 0; i < hot.length; i++) {
      const connection = hot[i];
      const found = connection.poll();
      events += found;
      if (found > 0) connection.misses = 0;
      else if (++connection.misses > MISSES_TO_COOL) this.cool(connection);
    }
    return events;
  }

  /** Every socket is always in the poller. */
  arm(): boolean {
    return true;
  }

  disarm(): void {}

  /** Replaces the list, since `poll` may be going through it. */
  private cool(connection: Connection): void {
    this.hot = this.hot.filter((other) => other !== connection);
  }

  private check(): void {
    this.timer.start(CHECK_EVERY_MS);
    const quietMs = Math.max(QUIET_MS, this.all.size * QUIET_MS_PER_CONNECTION);
    for (const connection of this.all) connection.checkHealth(quietMs);
  }
}
