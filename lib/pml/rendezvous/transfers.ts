import type { Span, Transfer } from '../../../btl/btl.js';
import type { Timer } from '../../base/timers.js';
import type { Lane } from '../../bml/lane.js';
import { Chain, type Linked } from '../../base/chain.js';
import type { Convertor } from '../../data/convertor.js';
import type { Core } from '../core.js';

const TICK_MS = 250;
// A rail reports its own failures, and cancelling can cost it the connection. So this counts from when that should have.
const STALL_MS = 1250;
const SLOWEST_BYTES_PER_MS = 1000;

interface Running extends Linked<Running> {
  readonly lane: Lane;
  readonly length: number;
  readonly done: (ok: boolean) => void;
  /** Undefined once it has ended. */
  transfer: Transfer | undefined;
}

/** The start of a run of a message, as one end of a put or get. */
export function pieceOf(
  data: Convertor,
  { bytes, offset }: Span,
  length: number,
  messageLength: number,
): Span {
  return { bytes, offset, length, messageLength: data.scatter === undefined ? messageLength : undefined };
}

/** The puts and gets that this rank is making to one peer. Each ends: by itself, with its rail, or as stalled. */
export class Transfers {
  private readonly running: Chain<Running> = new Chain();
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
    const { rail } = lane;
    const put = how === 'put';
    if (lane.down || lane.suspect || !(put ? rail.record.put : rail.record.get)) return false;
    const running: Running = {
      lane,
      length: span.length,
      done,
      transfer: undefined,
      previous: undefined,
      next: undefined,
    };
    const ended = this.ended.bind(this, running, put);
    running.transfer = put ? rail.put!(span, key, keyOffset, ended) : rail.get!(span, key, keyOffset, ended);
    if (running.transfer === undefined) return false;
    if (put) this.core.counters.puts++;
    else this.core.counters.gets++;
    if (this.running.first === undefined) this.quietMs = 0;
    this.running.push(running);
    if (!this.timer.pending) this.timer.start(TICK_MS);
    return true;
  }

  /** Cancels those on one lane, or all, and reports them as failed. */
  fail(lane?: Lane): void {
    for (const running of this.running.toArray()) {
      if ((lane !== undefined && running.lane !== lane) || running.transfer === undefined) continue;
      this.remove(running).cancel();
      running.done(false);
    }
  }

  /** Cancels all, and reports nothing. */
  close(): void {
    for (const running of this.running.toArray()) this.remove(running).cancel();
    this.timer.stop();
  }

  private ended(running: Running, put: boolean, ok: boolean): void {
    const { lane, length, done } = running;
    this.remove(running);
    this.quietMs = 0;
    if (ok && put) lane.traffic.bytesSent += length;
    else if (ok) lane.traffic.bytesReceived += length;
    done(ok);
  }

  private remove(running: Running): Transfer {
    const transfer = running.transfer!;
    running.transfer = undefined;
    this.running.remove(running);
    return transfer;
  }

  private tick(): void {
    const oldest = this.running.first;
    if (oldest === undefined) return;
    this.timer.start(TICK_MS);
    this.quietMs += TICK_MS;
    const { retryMs = 0 } = oldest.lane.rail.record;
    if (this.quietMs >= retryMs + STALL_MS + oldest.length / SLOWEST_BYTES_PER_MS) this.fail(oldest.lane);
  }
}
