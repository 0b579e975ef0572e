// Polls the rings of all a process's connections, but only those in use. The rest are armed and left until they ring.
import type { Timer, Timers } from '../../lib/base/timers.js';
import type { Rail, RailSink } from '../btl.js';

const SWEEP_MS = 8;
/** By then a frame that was missed as its ring was being armed has shown. */
const SECOND_LOOK_MS = 1;

export interface Sleeper extends Rail {
  poll(sink: RailSink): number;
  arm(): boolean;
  disarm(): void;
}

/** A rail's place in the dormitory. It starts asleep. */
export class Bed {
  /** It has had an event since the last sweep. */
  lively: boolean = false;
  state: 'awake' | 'asleep' | 'left' = 'asleep';

  constructor(
    private readonly dormitory: Dormitory,
    readonly rail: Sleeper,
    readonly sink: RailSink,
  ) {}

  /** Call whenever the rail may have something to report. */
  rouse(): void {
    this.lively = true;
    if (this.state === 'asleep') this.dormitory.wake(this);
  }

  leave(): void {
    this.state = 'left';
  }
}

export class Dormitory {
  private static readonly ofTimers: WeakMap<Timers, Dormitory> = new WeakMap();
  /** Only added to, or else replaced, since a sink may be called from a loop over it. */
  private awake: Bed[] = [];
  private readonly drowsy: Bed[] = [];
  private readonly sweeper: Timer;
  private readonly secondLook: Timer;

  private constructor(timers: Timers) {
    this.sweeper = timers.create(() => this.sweep());
    this.secondLook = timers.create(() => this.lookAgain());
  }

  static of(timers: Timers): Dormitory {
    const dormitory = Dormitory.ofTimers.get(timers) ?? new Dormitory(timers);
    Dormitory.ofTimers.set(timers, dormitory);
    return dormitory;
  }

  wake(bed: Bed): void {
    bed.state = 'awake';
    bed.rail.disarm();
    this.awake.push(bed);
    if (!this.sweeper.pending) this.sweeper.start(SWEEP_MS);
  }

  poll(): number {
    const { awake } = this;
    let count = 0;
    for (let index = 0; index < awake.length; index++) {
      const bed = awake[index];
      const found = bed.rail.poll(bed.sink);
      if (found === 0) continue;
      bed.lively = true;
      count += found;
    }
    return count;
  }

  arm(): boolean {
    return this.awake.every(({ rail }) => rail.arm());
  }

  disarm(): void {
    for (const { rail } of this.awake) rail.disarm();
  }

  private sweep(): void {
    for (const bed of this.awake) {
      if (bed.state === 'awake' && !bed.lively && bed.rail.arm()) {
        bed.state = 'asleep';
        this.drowsy.push(bed);
      }
      bed.lively = false;
    }
    this.awake = this.awake.filter(({ state }) => state === 'awake');
    if (this.awake.length > 0) this.sweeper.start(SWEEP_MS);
    if (this.drowsy.length > 0) this.secondLook.start(SECOND_LOOK_MS);
  }

  private lookAgain(): void {
    for (const bed of this.drowsy.splice(0)) if (bed.state === 'asleep' && !bed.rail.arm()) bed.rouse();
  }
}
