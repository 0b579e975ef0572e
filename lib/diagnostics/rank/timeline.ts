import type { Timer, Timers } from '../../base/timers.js';
import {
  type DiagnosticMessage,
  LANES,
  type Mark,
  nanoseconds,
  type Slice,
  type TraceEvent,
} from '../messages.js';

const MAX_EVENTS = 500;
/** A rank that is killed, or goes off to compute, takes little more than this much of its trace with it. */
const MAX_AGE_MS = 10;
const MAX_AGE_NS = MAX_AGE_MS * 1e6;

/** A rank's trace. It holds a few hundred events at most, and hands them on to the launcher. */
export class Timeline {
  private events: TraceEvent[] = [];
  /** The operation on each lane, as it would look if it never ended. */
  private readonly lanes: (Slice | undefined)[] = new Array(LANES).fill(undefined);
  private readonly timer: Timer;
  private flushedAt: number = 0;
  private closed: boolean = false;

  constructor(
    timers: Timers,
    private readonly send: (message: DiagnosticMessage) => void,
  ) {
    this.timer = timers.create(() => this.flush());
  }

  begin(operation: Omit<Slice, 'start' | 'end' | 'lane' | 'outcome'>): Slice {
    const free = this.lanes.indexOf(undefined);
    const start = nanoseconds();
    const slice = { start, end: start, lane: free < 0 ? LANES : free, outcome: 'unfinished', ...operation };
    if (free >= 0) this.lanes[free] = slice;
    if (!this.timer.pending) this.timer.start(MAX_AGE_MS);
    return slice;
  }

  /** Takes what `begin` gave, with what has been learnt since. */
  end(slice: Slice): void {
    const now = nanoseconds();
    // The launcher must not be left thinking that it never ended.
    const calledUnfinished = this.flushedAt - slice.start > MAX_AGE_NS;
    if (slice.lane < LANES) {
      this.lanes[slice.lane] = undefined;
      slice.end = now;
    } else if (slice.kind !== 'send') {
      slice.start = slice.end = now;
    }
    this.add(slice, now, calledUnfinished && slice.lane < LANES);
  }

  mark(name: string, details: Mark['details']): void {
    const start = nanoseconds();
    this.add({ kind: 'mark', start, name, details }, start, false);
  }

  flush(): void {
    if (this.closed) return;
    const { events } = this;
    this.events = [];
    this.timer.stop();
    this.flushedAt = nanoseconds();
    const open = this.lanes.filter((slice) => slice !== undefined);
    const unfinished = open.filter(({ start }) => this.flushedAt - start > MAX_AGE_NS);
    for (const slice of unfinished) slice.end = this.flushedAt;
    if (unfinished.length < open.length) this.timer.start(MAX_AGE_MS);
    this.send({ type: 'trace', sentAt: this.flushedAt, events, unfinished });
  }

  close(): void {
    this.flush();
    this.closed = true;
  }

  private add(event: TraceEvent, now: number, urgent: boolean): void {
    if (this.events.push(event) >= MAX_EVENTS || now - this.flushedAt > MAX_AGE_NS || urgent) this.flush();
    else if (!this.timer.pending) this.timer.start(MAX_AGE_MS);
  }
}
