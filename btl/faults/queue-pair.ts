// Faults in windows' RDMA. No CPU checks those bytes, so it only does what an adapter may: it is late, or it fails.
import type { Timer } from '../../lib/base/timers.js';
import type { Cut } from '../../lib/settings/faults.js';
import { Opcode, type QueuePair, type QueuePairSink, type RdmaPath, type WorkRequest } from '../one-sided.js';
import type { Injector } from './injector.js';

/** How long the adapter seems to go on trying a silent path. */
const RETRY_MS = 3000;
const CUT = 'cut by --faults';

class FaultyQueuePair implements QueuePair, QueuePairSink {
  /** Set by `faultyPath`. */
  inner: QueuePair = undefined!;
  /** Requests keep their order, so those behind a late one wait too. */
  private readonly held: WorkRequest[] = [];
  private next: (() => void) | undefined = undefined;
  private readonly timer: Timer;
  private closed: boolean = false;

  constructor(
    private readonly sink: QueuePairSink,
    private readonly injector: Injector,
    private readonly cuts: readonly Cut[],
  ) {
    this.timer = injector.timers.create(() => {
      const { next } = this;
      this.next = undefined;
      next!();
      this.advance();
    });
  }

  get address(): string {
    return this.inner.address;
  }

  connect(address: string): void {
    this.inner.connect(address);
  }

  post(request: WorkRequest): void {
    this.held.push(request);
    this.advance();
  }

  close(): void {
    this.closed = true;
    this.timer.stop();
    this.inner.close();
  }

  connected(): void {
    this.sink.connected();
  }

  completed(): void {
    this.sink.completed();
  }

  failed(reason: string): void {
    this.sink.failed(reason);
  }

  private advance(): void {
    while (this.next === undefined && !this.closed && this.held.length > 0)
      this.meetFaults(this.held.shift()!);
  }

  private meetFaults(request: WorkRequest): void {
    const { injector, inner } = this;
    const cut = injector.meets(this.cuts);
    if (cut !== undefined) {
      const leftMs = cut.endMs - injector.elapsedMs;
      if (cut.silent && leftMs < RETRY_MS) this.after(leftMs, () => inner.post(request));
      else this.after(cut.silent ? RETRY_MS : 0, () => this.failed(CUT));
      // An atomic that is dropped fails its call, and faults must not change a program's result.
    } else if (request.opcode <= Opcode.Read && injector.strikes('drop')) {
      // Half the time, only its acknowledgement is lost.
      if (injector.random.chance(0.5)) inner.post(request);
      this.after(0, () => this.failed('dropped by --faults'));
    } else if (injector.strikes('delay') || injector.strikes('reorder')) {
      this.after(injector.delayMs(), () => inner.post(request));
    } else {
      inner.post(request);
    }
  }

  private after(delayMs: number, action: () => void): void {
    this.next = action;
    this.timer.start(delayMs);
  }
}

/** Requests meet their faults at the end that posts them. */
export function faultyPath(path: RdmaPath, injector: Injector, cuts: readonly Cut[]): RdmaPath {
  const open: RdmaPath['open'] = (depth, sink) => {
    if (depth === 0) return path.open(depth, sink);
    if (injector.meets(cuts) !== undefined) return CUT;
    const pair = new FaultyQueuePair(sink, injector, cuts);
    const inner = path.open(depth, pair);
    if (typeof inner === 'string') return inner;
    pair.inner = inner;
    return pair;
  };
  return { ...path, open };
}
