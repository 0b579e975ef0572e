import type { Span, Transfer } from '../../btl/btl.js';
import type { Timer } from '../base/timers.js';
import type { Lane } from '../bml/lane.js';
import type { Core } from './core.js';

const TICK_MS = 250;
// An adapter reports its own failures, and cancelling can cost it the connection. So this is a last resort, and generous.
const STALL_MS = 1250;
const SLOWEST_BYTES_PER_MS = 1000;

interface Running {
  readonly lane: Lane;
  readonly length: number;
  readonly done: (ok: boolean) => void;
  transfer: Transfer | undefined;
}

/** The puts and gets that this rank is making to one peer. Each ends: by itself, with its rail, or as stalled. */
export class Transfers {
  private readonly running: Set<Running> = new Set();
  private readonly timer: Timer;
  private quietMs: number = 0;

  constructor(private readonly core: Core) {
    this.timer = core.timers.create(() => this.tick());
  }

  /** False, and `done` never runs, if the rail cannot just now. */
  start(
    how: 'put' | 'get',
    lane: Lane,
    span: Span,
    key: Uint8Array,
    keyOffset: number,
    done: (ok: boolean) => void,
  ): boolean {
    if (lane.down || lane.suspect || !lane.rail.record[how]) return false;
    const running: Running = { lane, length: span.length, done, transfer: undefined };
    running.transfer = lane.rail[how](span, key, keyOffset, (ok) => {
      this.running.delete(running);
      this.quietMs = 0;
      if (ok) lane.traffic[how === 'put' ? 'bytesSent' : 'bytesReceived'] += span.length;
      done(ok);
    });
    if (running.transfer === undefined) return false;
    this.core.counters[how === 'put' ? 'puts' : 'gets']++;
    if (this.running.size === 0) this.quietMs = 0;
    this.running.add(running);
    if (!this.timer.pending) this.timer.start(TICK_MS);
    return true;
  }

  /** Cancels those on one lane, or all, and reports them as failed. */
  fail(lane?: Lane): void {
    for (const running of [...this.running]) {
      if ((lane !== undefined && running.lane !== lane) || !this.running.delete(running)) continue;
      running.transfer!.cancel();
      running.done(false);
    }
  }

  /** Cancels all, and reports nothing. */
  close(): void {
    for (const { transfer } of this.running) transfer!.cancel();
    this.running.clear();
    this.timer.stop();
  }

  private tick(): void {
    if (this.running.size === 0) return;
    this.timer.start(TICK_MS);
    this.quietMs += TICK_MS;
    const [oldest] = this.running;
    if (this.quietMs >= STALL_MS + oldest.length / SLOWEST_BYTES_PER_MS) this.fail(oldest.lane);
  }
}
