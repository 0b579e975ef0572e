import { HawserError } from '../base/errors.js';
import { NO_BYTES } from '../base/bytes.js';
import { keyOf } from './digest.js';
import { EventBatch, EventKind, eventsIn, type LoggedEvent } from './events.js';
import type { Surroundings } from './surroundings.js';

export const NO_VALUES: readonly number[] = [];

/**
 * A rank's event log. Its clock counts the program's calls, which come in the same order in every incarnation,
 * so a call's number finds what became of it before.
 */
export class Journal {
  clock: number = 0;
  loggedEvents: number = 0;
  /** Hears of each call, while set. */
  onCall: (() => void) | undefined = undefined;

  /** The last call after which an earlier incarnation printed. */
  readonly printedBefore: number = 0;
  /** The sends within collectives that failed before, and that the replay has yet to make. */
  readonly undelivered: Map<string, LoggedEvent> = new Map();

  /** The last call that earlier incarnations are known to have made. */
  private readonly horizon: number = 0;
  // What is left to replay, with the next event last.
  private readonly outcomes: LoggedEvent[] = [];
  private readonly settlements: LoggedEvent[] = [];
  readonly withdrawals: LoggedEvent[];

  private readonly batch: EventBatch = new EventBatch();
  private printed: number;
  private missed: boolean = false;
  private unflushed: boolean = false;

  constructor(private readonly around: Surroundings) {
    for (const batch of [...around.events.setupEvents, ...around.events.laterEvents]) {
      for (const event of eventsIn(batch)) {
        const { kind, call, values } = event;
        if (kind === EventKind.Printed) {
          this.printedBefore = Math.max(this.printedBefore, call);
          continue;
        }
        this.horizon = Math.max(this.horizon, kind === EventKind.Settled ? values[0] : call);
        if (kind === EventKind.Settled) this.settlements.push(event);
        else if (kind === EventKind.Undelivered)
          this.undelivered.set(keyOf(values[0], values[1], values[2]), event);
        else if (kind !== EventKind.Reached) this.outcomes.push(event);
      }
    }
    this.printed = this.printedBefore;
    this.outcomes.sort((a, b) => b.call - a.call);
    this.settlements.reverse();
    this.withdrawals = this.outcomes
      .filter(({ kind }) => kind === EventKind.Withdrawn)
      .sort((a, b) => b.values[0] - a.values[0]);
  }

  /** True while the log still says what happens next. */
  get replaying(): boolean {
    return this.clock < this.horizon || this.settlements.length > 0;
  }

  /** True if an earlier incarnation made the call that was just counted. */
  get repeating(): boolean {
    return this.clock <= this.horizon;
  }

  /** The logged outcome of the next call, if it has one. */
  peek(): LoggedEvent | undefined {
    const next = this.clock < this.horizon ? this.outcomes.at(-1) : undefined;
    return next?.call === this.clock + 1 ? next : undefined;
  }

  /** Counts a call, and gives its logged outcome if it has one. That must be `kind`, or else a way of giving up. */
  count(what: string, kind?: EventKind): LoggedEvent | undefined {
    const event = this.peek();
    const call = ++this.clock;
    this.onCall?.();
    if (event === undefined) return undefined;
    this.outcomes.pop();
    const gaveUp = event.kind === EventKind.Withdrawn || event.kind === EventKind.Failed;
    if (event.kind !== kind && !(gaveUp && canGiveUp(kind))) {
      this.diverged(`its call ${call} is ${what}, which it was not before`);
    }
    return event;
  }

  /** The next promise to settle in the replay, once the program has made as many calls as it had then. */
  dueSettlement(): LoggedEvent | undefined {
    const next = this.settlements.at(-1);
    return next !== undefined && next.values[0] <= this.clock ? next : undefined;
  }

  takeUndelivered(key: string): LoggedEvent | undefined {
    const event = this.undelivered.get(key);
    this.undelivered.delete(key);
    return event;
  }

  passSettlement(): void {
    this.settlements.pop();
  }

  record(kind: EventKind, call: number, values = NO_VALUES, bytes: Uint8Array = NO_BYTES): void {
    this.batch.add(kind, call, values, bytes);
    this.loggedEvents++;
    this.append();
  }

  /** Notes that something had not happened by this call. A run of these costs one event, when it must be stored. */
  miss(): void {
    if (this.clock > this.horizon) this.missed = true;
  }

  /** Call before output. */
  publish(): void {
    if (this.missed) this.append();
    if (this.clock <= this.printed) return;
    this.printed = this.clock;
    this.batch.add(EventKind.Printed, this.clock, NO_VALUES, NO_BYTES);
    this.around.events.append(this.batch.take());
  }

  /** Call before anything reaches a peer. */
  flush(): void {
    if (this.missed) this.append();
    if (!this.unflushed) return;
    this.unflushed = false;
    this.around.events.flush();
  }

  diverged(detail: string): never {
    return this.around.fail(divergence(this.around.rank, detail));
  }

  private append(): void {
    if (this.missed) {
      this.missed = false;
      this.loggedEvents++;
      this.batch.add(EventKind.Reached, this.clock, NO_VALUES, NO_BYTES);
    }
    this.unflushed = true;
    this.around.events.append(this.batch.take());
  }
}

function canGiveUp(kind: EventKind | undefined): boolean {
  return kind === EventKind.Matched || kind === EventKind.Probed || kind === EventKind.Selected;
}

export function divergence(rank: number, detail: string): HawserError {
  return new HawserError(
    'HAWSER_REPLAY_DIVERGED',
    `rank ${rank} ran differently after its restart: ${detail}. ` +
      'Pass clocks, random numbers and other changing input through logged()',
  );
}
