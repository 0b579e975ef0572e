import type { Timer } from '../../lib/base/timers.js';
import type { Cut } from '../../lib/settings/faults.js';
import { HEADER_BYTES, HEADER_WORDS } from '../btl.js';
import type { BtlRecord, Commit, Outlet, Rail, RailSink, Region, Span, Transfer } from '../btl.js';
import type { Injector } from './injector.js';

/** A reordered frame waits for the next one to pass it, but no longer than this. */
const OVERTAKE_MS = 1;

type Done = (ok: boolean) => void;

interface Frame {
  readonly header: Int32Array;
  payload: Uint8Array;
}

/** A Buffer's own `slice` would share its memory. */
function copyOf(bytes: Uint8Array, offset: number, length: number): Uint8Array {
  return new Uint8Array(bytes.subarray(offset, offset + length));
}

class FaultyTransfer implements Transfer {
  inner: Transfer | undefined = undefined;

  constructor(private done: Done | undefined) {}

  finish(ok: boolean): void {
    const { done } = this;
    this.done = this.inner = undefined;
    done?.(ok);
  }

  cancel(): void {
    this.inner?.cancel();
    this.done = this.inner = undefined;
  }
}

/** Frames meet their faults as they arrive, where no full queue can get in the way; puts and gets as they start. */
export class FaultyRail implements Rail, Outlet {
  readonly outlet: Outlet = this;
  readonly btl: string;
  readonly device: string;
  readonly peer: number;
  readonly record: BtlRecord;
  private readonly timers: Set<Timer> = new Set();
  private overtaken: Frame | undefined = undefined;
  private reportedCut: boolean = false;
  private innerDown: boolean = false;
  private closed: boolean = false;

  /** @param spared The rail keeps acks and checksums on, as its other end does, but suffers nothing. */
  constructor(
    private readonly inner: Rail,
    private readonly sink: RailSink,
    private readonly injector: Injector,
    private readonly spared: boolean,
    private readonly cuts: readonly Cut[],
  ) {
    this.btl = inner.btl;
    this.device = inner.device;
    this.peer = inner.peer;
    this.record = { ...inner.record, needsAck: true, needsChecksum: true };
    this.watchCuts();
  }

  get words(): Int32Array {
    return this.inner.outlet.words;
  }

  reserve(payload: Uint8Array, offset: number, length: number): number {
    return this.refuses() ? -1 : this.inner.outlet.reserve(payload, offset, length);
  }

  commit(how: Commit): boolean {
    return this.inner.outlet.commit(how);
  }

  flush(): void {
    this.inner.flush();
  }

  registrationPays(span: Span): boolean {
    return this.inner.registrationPays?.(span) ?? true;
  }

  expose(span: Span, access: 'read' | 'write'): Region | undefined {
    return this.refuses() ? undefined : this.inner.expose!(span, access);
  }

  put(span: Span, key: Uint8Array, keyOffset: number, done: Done): Transfer | undefined {
    const { injector, inner } = this;
    if (this.spared) return inner.put!(span, key, keyOffset, done);
    if (this.refuses()) return undefined;
    const transfer = new FaultyTransfer(done);
    if (this.loses(transfer)) return transfer;

    const corrupt = span.length > 0 && injector.strikes('corrupt');
    const late = injector.strikes('delay') || injector.strikes('reorder');
    const repeated = injector.strikes('duplicate');
    if (corrupt || late || repeated) {
      span = { bytes: copyOf(span.bytes, span.offset, span.length), offset: 0, length: span.length };
      key = copyOf(key, 0, key.length);
    }
    if (corrupt) injector.damage(span.bytes, 0, span.length);
    if (repeated) this.after(injector.delayMs(), () => inner.put!(span, key, keyOffset, () => {}));
    if (!late) {
      transfer.inner = inner.put!(span, key, keyOffset, (ok) => transfer.finish(ok));
      return transfer.inner && transfer;
    }
    // It is on the wire, so it lands even after a cancel or a report of failure.
    if (injector.random.chance(0.5)) this.after(0, () => transfer.finish(false));
    this.after(injector.delayMs(), () => {
      if (!inner.put!(span, key, keyOffset, (ok) => transfer.finish(ok))) transfer.finish(false);
    });
    return transfer;
  }

  get(span: Span, key: Uint8Array, keyOffset: number, done: Done): Transfer | undefined {
    const { injector, inner } = this;
    if (this.spared) return inner.get!(span, key, keyOffset, done);
    if (this.refuses()) return undefined;
    const transfer = new FaultyTransfer(done);
    if (this.loses(transfer)) return transfer;

    const { bytes, offset, length } = span;
    transfer.inner = inner.get!(span, key, keyOffset, (ok) => {
      transfer.inner = undefined;
      if (ok && length > 0 && injector.strikes('corrupt')) injector.damage(bytes, offset, length);
      const late = injector.strikes('delay') || injector.strikes('reorder');
      if (late) this.after(injector.delayMs(), () => transfer.finish(ok));
      else transfer.finish(ok);
    });
    return transfer.inner && transfer;
  }

  arrive(words: Int32Array, at: number, bytes: Uint8Array, offset: number, length: number): void {
    const { injector, overtaken } = this;
    if (this.spared) return void this.sink.receive(this, words, at, bytes, offset, length);
    if (injector.meets(this.cuts) || injector.strikes('drop')) return;

    const frame = { header: words.slice(at, at + HEADER_WORDS), payload: copyOf(bytes, offset, length) };
    if (injector.strikes('duplicate')) {
      const twin = { header: frame.header.slice(), payload: frame.payload.slice() };
      this.after(injector.random.chance(0.5) ? 0 : injector.delayMs(), () => this.deliver(twin));
    }
    if (injector.strikes('corrupt')) this.corrupt(frame);

    if (injector.strikes('delay')) {
      this.after(injector.delayMs(), () => this.deliver(frame));
    } else if (overtaken === undefined && injector.strikes('reorder')) {
      this.overtaken = frame;
      this.after(OVERTAKE_MS, () => this.release(frame));
    } else {
      this.deliver(frame);
      if (overtaken !== undefined) this.release(overtaken);
    }
  }

  innerFailed(reason: string): void {
    this.innerDown = true;
    this.sink.railDown(this, reason);
  }

  innerMended(): void {
    this.innerDown = false;
    if (!this.reportedCut) this.sink.railUp(this);
  }

  close(): void {
    this.closed = true;
    for (const timer of this.timers) timer.stop();
    this.timers.clear();
  }

  private corrupt(frame: Frame): void {
    const { injector } = this;
    const { length } = frame.payload;
    if (length === 0 || injector.random.chance(0.4)) {
      injector.damage(new Uint8Array(frame.header.buffer), 0, HEADER_BYTES);
    } else if (injector.random.chance(0.1)) {
      frame.payload = frame.payload.subarray(0, injector.random.below(length));
    } else {
      injector.damage(frame.payload, 0, length);
    }
  }

  private release(frame: Frame): void {
    if (this.overtaken !== frame) return;
    this.overtaken = undefined;
    this.deliver(frame);
  }

  private deliver({ header, payload }: Frame): void {
    if (!this.closed) this.sink.receive(this, header, 0, payload, 0, payload.length);
  }

  /** Whether a put or get moves nothing. Half of those dropped claim success, which only a checksum exposes. */
  private loses(transfer: FaultyTransfer): boolean {
    const { injector } = this;
    const cut = injector.meets(this.cuts);
    if (cut) this.after(cut.endMs - injector.elapsedMs, () => transfer.finish(false));
    else if (injector.strikes('drop')) this.after(0, () => transfer.finish(injector.random.chance(0.5)));
    else return false;
    return true;
  }

  private refuses(): boolean {
    if (this.reportedCut) this.injector.counts.cut++;
    return this.reportedCut;
  }

  private watchCuts(): void {
    const now = this.injector.elapsedMs;
    const loud = this.cuts.filter((cut) => !cut.silent && cut.endMs > now);
    const edges = loud.flatMap((cut) => [Math.max(cut.startMs, now), cut.endMs]);
    // Timers that are overdue together fire in the order in which they were started.
    for (const edgeMs of edges.filter(Number.isFinite).sort((a, b) => a - b)) {
      const down = loud.some(({ startMs, endMs }) => startMs <= edgeMs && edgeMs < endMs);
      this.after(edgeMs - now, () => this.reportCut(down));
    }
  }

  private reportCut(down: boolean): void {
    if (down === this.reportedCut) return;
    this.reportedCut = down;
    if (down) return this.sink.railDown(this, 'cut by --faults');
    if (this.innerDown) return;
    this.sink.railUp(this);
    this.sink.railReady(this);
  }

  private after(delayMs: number, action: () => void): void {
    if (delayMs === Infinity || this.closed) return;
    const timer = this.injector.timers.create(() => {
      this.timers.delete(timer);
      action();
    });
    this.timers.add(timer);
    timer.start(delayMs);
  }
}
