// Stands between the engine and one connection's PML, so that what its peer provokes ends that connection alone.
import type { Rail, RailSink, Span } from '../../btl/btl.js';
import { messageOf } from '../base/errors.js';
import { type Timer, Timers } from '../base/timers.js';
import type { Pmls } from '../engine/pmls.js';
import type { Guard } from '../pml/core.js';
import type { DrPml } from '../pml/dr-pml.js';

class CatchingTimers extends Timers {
  constructor(
    private readonly real: Timers,
    private readonly firewall: Firewall,
  ) {
    super(real.now);
  }

  override create(fire: () => void): Timer {
    return this.real.create(() => this.firewall.attempt(fire));
  }
}

export class Firewall implements RailSink, Guard {
  /** How many have come. It wraps. */
  frames: number = 0;
  readonly timers: Timers;
  /** Set by `shield`. */
  private pml: DrPml = undefined!;
  private sink: RailSink = undefined!;
  private breached: boolean = false;

  constructor(
    timers: Timers,
    private readonly pmls: Pmls,
    private readonly cut: (problem: string) => void,
  ) {
    this.timers = new CatchingTimers(timers, this);
  }

  /** Gives what to start the transports with. */
  shield(pml: DrPml): RailSink {
    this.pml = pml;
    this.sink = pml.sink;
    return this;
  }

  receive(
    rail: Rail,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean {
    if (this.breached === true) return false;
    this.frames = (this.frames + 1) & 0x3fffffff;
    try {
      return this.sink.receive(rail, words, at, bytes, offset, length);
    } catch (error) {
      this.caught(error);
      return false;
    }
  }

  placeOf(rail: Rail, words: Int32Array, at: number, length: number): Span | undefined {
    try {
      return this.breached ? undefined : this.sink.placeOf(rail, words, at, length);
    } catch (error) {
      return void this.caught(error);
    }
  }

  railReady(rail: Rail): void {
    this.sink.railReady(rail);
  }

  railDown(rail: Rail, reason: string): void {
    this.attempt(() => this.sink.railDown(rail, reason));
  }

  railUp(rail: Rail): void {
    this.attempt(() => this.sink.railUp(rail));
  }

  roused(): void {
    this.pmls.schedule(this);
  }

  progress(): number {
    try {
      return this.pml.progress();
    } catch (error) {
      this.caught(error);
      return 1;
    }
  }

  violated(problem: string): void {
    this.breached = true;
    this.cut(problem);
  }

  attempt(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.caught(error);
    }
  }

  private caught(error: unknown): void {
    this.violated(`what it sent could not be handled (${messageOf(error)})`);
  }
}
