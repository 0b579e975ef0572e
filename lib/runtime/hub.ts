import { performance } from 'node:perf_hooks';
import { nativeModule } from '../base/addon.js';
import { cpuQuota } from '../base/cpu-quota.js';
import { createPoller } from '../base/epoll.js';
import type { Poller } from '../base/poller.js';
import { Timers } from '../base/timers.js';
import { Progress } from '../engine/progress.js';
import { RealEngine } from '../engine/real-engine.js';
import { type Scheduler, SpinPolicy } from '../engine/spin-policy.js';
import type { Settings } from '../settings/table.js';

const scheduler = nativeModule<Scheduler>('scheduler');

function now(): number {
  return performance.now();
}

/** What a thread's job and connections share, so that a wait on any of them moves them all. */
export class Hub {
  static current: Hub | undefined = undefined;
  readonly poller: Poller = createPoller();
  readonly timers: Timers = new Timers(now);
  readonly spin: SpinPolicy = new SpinPolicy(undefined, now, scheduler);
  readonly engine: RealEngine = new RealEngine(new Progress(this.poller, this.timers), this.spin);
  readonly operator: { running: boolean } = { running: false };
  /** Once it has, it lasts as long as the thread. */
  servesConnections: boolean = false;

  private constructor() {
    this.poller.attach(() => this.engine.wake());
  }

  static open(): Hub {
    return (Hub.current ??= new Hub());
  }

  /** Spinning under a CPU quota spends the time that the host's other ranks need, and no yield shows it. */
  limitSpin({ spin }: Settings, ranksOnHost: () => number): void {
    if (spin !== undefined) return this.spin.limitTo(spin / 1000);
    const quota = cpuQuota();
    if (quota !== Infinity && ranksOnHost() > quota) this.spin.limitTo(0);
  }

  /** The job has ended. */
  release(): void {
    this.engine.progress.dismissJob();
    this.engine.parking = undefined;
    if (this.servesConnections) return;
    Hub.current = undefined;
    this.engine.close();
    this.poller.close();
  }
}
