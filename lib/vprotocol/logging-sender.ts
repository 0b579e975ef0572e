import { mix } from '../base/hash.js';
import { Chain } from '../base/chain.js';
import type { Timer } from '../base/timers.js';
import type { Convertor } from '../data/convertor.js';
import { DONE } from '../pml/operation.js';
import { type Pml, SendMode } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import { keyOf, flowOf, stampOf } from './digest.js';
import { Loans } from './loans.js';
import { LoggedSend } from './logged-send.js';
import { type Note, sendPing, sendSkip } from './notes.js';
import type { SendFlow, PayloadLog } from './payload-log.js';
import type { Entry } from './segment.js';
import type { Surroundings } from './surroundings.js';

/** What a message in flight costs, beside its bytes. */
const MESSAGE_BYTES = 256;
const WINDOW_BYTES = 16 * 2 ** 20;
const STALL_MS = 1000;

/** A send whose message goes from the log. */
interface Waiter {
  readonly key: string;
  readonly flow: SendFlow;
  readonly number: number;
  readonly length: number;
  /** Undefined once the program has been told that the send is done. */
  request: LoggedSend | undefined;
}

/**
 * Sends to one peer. A message is logged, and then goes straight from the program's buffer. After either rank
 * restarts, the whole log goes again, a window at a time, and new messages queue in it until it has.
 */
export class LoggingSender {
  /** Whether either rank has restarted. */
  upset: boolean;
  private readonly loans: Loans<Waiter>;
  private eagerLimit: number | undefined = undefined;
  private readonly sends: Chain<Request> = new Chain();
  private readonly waiters: Map<string, Waiter> = new Map();
  /** The weight of the program's sends that are not complete, and the most that it has been. */
  private pending: number = 0;
  peakPending: number = 0;
  /** The weight of messages from the log that are with the PML. */
  private inFlight: number = 0;
  private extraWindow: number = 0;
  /** Counts the peer's restarts, so that what was sent to an earlier incarnation is ignored. */
  private epoch: number = 0;
  private pumping: boolean = false;
  private readonly onCaughtUp: (() => void)[] = [];
  private readonly stall: Timer;

  constructor(
    private readonly peer: number,
    readonly log: PayloadLog,
    private readonly pml: Pml,
    private readonly around: Surroundings,
  ) {
    this.upset = around.incarnation > 0;
    this.loans = new Loans(
      around,
      (length) => this.hasCredit(length),
      (waiter) => this.finish(waiter, undefined),
    );
    this.stall = around.timers.create(() => this.widenIfStuck());
  }

  /**
   * Undefined if the send is done.
   * @param repeating An earlier incarnation made this send, so the log may say that it was done by now.
   */
  send(
    flow: SendFlow,
    data: Convertor,
    digest: number,
    context: number,
    tag: number,
    signature: number,
    mode: SendMode,
    repeating: boolean,
    late: boolean,
  ): LoggedSend | undefined {
    const { log } = this;
    const synchronous = mode === SendMode.Synchronous;
    const early = !synchronous && repeating;
    if (!log.reading && (early || (this.upset && !synchronous && this.starves(data.length))))
      log.readFromHere();
    const fromLog = log.reading;
    const stamp = stampOf((flow.chain = mix((flow.chain + 1) | 0, digest)), synchronous);
    // The message leaves before it is copied, which then overlaps its flight.
    const inner = fromLog
      ? undefined
      : this.pml.send(data, this.peer, context, tag, signature, late ? SendMode.Synchronous : mode, stamp);
    log.append(flow, data, context, tag, signature, stamp);
    if (!fromLog) flow.announced++;
    this.peakPending = Math.max(this.peakPending, this.pending + weightOf(data.length));
    if (inner === undefined && !fromLog) return undefined;
    const send = early ? undefined : new LoggedSend(this.peer, context, tag, data.length, flow.next - 1);
    if (send !== undefined) this.track(Object.assign(send, { synchronous, late }), inner);
    this.pump();
    return send;
  }

  /** The program's sends that are not done. */
  unfinished(): LoggedSend[] {
    return this.sends.toArray() as LoggedSend[];
  }

  /** Whether a standard send of this length can be done before its receive. */
  mayBeEager(length: number): boolean {
    return length <= (this.eagerLimit ??= this.around.eagerLimit(this.peer));
  }

  /** Frees the messages that the peer's checkpoint has consumed. */
  cover(covered: Note): void {
    for (const [id, { bounds }] of covered) this.log.flow(id).covered.addAll(bounds);
    this.log.collect();
  }

  /** Calls back, perhaps at once, when the last message of the log has been handed to the PML. */
  whenCaughtUp(then: () => void): void {
    if (this.log.reading) this.onCaughtUp.push(then);
    else then();
  }

  /** Ends a send without waiting for its message. */
  cutShort(request: LoggedSend, error: Error | undefined): void {
    request.inner = undefined;
    const waiter = this.waiters.get(keyOf(this.peer, request.context, request.ordinal));
    if (waiter === undefined) this.conclude(request, error);
    else this.release(waiter, error);
  }

  /** Call before the PML fails what was in flight to the peer's old process. */
  disconnect(): void {
    this.epoch++;
    this.inFlight = this.extraWindow = 0;
    // From here on, a send made by a callback queues behind the log.
    this.log.rewind();
    this.pumping = true;
    this.upset = true;
    this.eagerLimit = undefined;
    for (const flow of this.log.flows.values()) flow.announced = 0;
    for (const request of this.unfinished()) {
      if (request.inner === undefined) continue;
      request.inner = undefined;
      this.addWaiter(request);
    }
  }

  /** Sends the log from its start, after `disconnect`. */
  resend(): void {
    for (const waiter of [...this.waiters.values()]) {
      if (waiter.request !== undefined) waiter.request.late = false;
      if (waiter.flow.covered.has(waiter.number)) this.release(waiter, undefined);
      else this.offerLoan(waiter);
    }
    this.pumping = false;
    this.pump();
  }

  private track(send: LoggedSend, inner: Request | undefined): void {
    this.sends.push(send);
    this.pending += weightOf(send.length);
    if (inner === undefined) return this.offerLoan(this.addWaiter(send));
    send.inner = inner;
    inner.ordinal = send.ordinal;
    inner.whenDone(this.innerDone.bind(this, send, inner));
  }

  private innerDone(send: LoggedSend, inner: Request): void {
    if (send.inner === inner) this.conclude(send, inner.error);
  }

  private conclude(send: LoggedSend, error: Error | undefined): void {
    this.sends.remove(send);
    this.pending -= weightOf(send.length);
    send.inner = undefined;
    send.complete(error);
  }

  /** Whether a send would wait for its receive, only for want of credit. It then goes from the log, so that it need not. */
  private starves(length: number): boolean {
    return this.mayBeEager(length) && !this.hasCredit(length);
  }

  private hasCredit(length: number): boolean {
    return this.around.hasCredit(this.peer, length, this.pending + this.inFlight);
  }

  private addWaiter(request: LoggedSend): Waiter {
    const { context, ordinal: number, length } = request;
    const key = keyOf(this.peer, context, number);
    const waiter = { key, flow: this.log.flow(flowOf(context)), number, length, request };
    this.waiters.set(key, waiter);
    return waiter;
  }

  private offerLoan(waiter: Waiter): void {
    const { request, length } = waiter;
    if (request !== undefined && !request.awaitsMatch && this.mayBeEager(length)) this.loans.offer(waiter);
  }

  private release(waiter: Waiter, error: Error | undefined): void {
    if (!this.waiters.delete(waiter.key)) return;
    this.loans.end(waiter, waiter.request === undefined);
    this.finish(waiter, error);
  }

  private finish(waiter: Waiter, error: Error | undefined): void {
    const { request } = waiter;
    waiter.request = undefined;
    if (request !== undefined) this.conclude(request, error);
  }

  /**
   * The peer took its messages before with no more than `peakPending` and its credit outstanding, so it can again.
   */
  private window(): number {
    return WINDOW_BYTES + this.peakPending + 4 * this.around.credit + this.extraWindow;
  }

  private pump(): void {
    if (this.pumping || !this.log.reading) return;
    this.pumping = true;
    for (let entry; this.inFlight < this.window() && (entry = this.log.read());) this.sendEntry(entry);
    this.pumping = false;
    if (this.log.reading) return this.stall.start(STALL_MS);
    this.stall.stop();
    this.extraWindow = 0;
    for (const flow of this.log.flows.values()) this.skipTo(flow, flow.next);
    if (this.onCaughtUp.length > 0) for (const then of this.onCaughtUp.splice(0)) then();
  }

  private sendEntry({ data, context, tag, signature, stamp, number }: Entry): void {
    const { length } = data;
    const { epoch, pml } = this;
    const flow = this.log.flow(flowOf(context));
    const key = keyOf(this.peer, context, number);
    this.skipTo(flow, number);
    flow.announced++;
    this.inFlight += weightOf(length);
    const mode = this.waiters.get(key)?.request?.awaitsMatch ? SendMode.Synchronous : SendMode.Standard;
    const inner = pml.send(data, this.peer, context, tag, signature, mode, stamp);
    (inner ?? DONE).whenDone(() => {
      if (epoch !== this.epoch) return;
      const error = inner?.error;
      this.inFlight -= weightOf(length);
      const waiter = this.waiters.get(key);
      // Nobody waits for this message, so nobody else could report its loss.
      if (error !== undefined && waiter?.request === undefined) this.around.fail(error);
      if (waiter !== undefined) this.release(waiter, error);
      this.pump();
    });
  }

  private skipTo(flow: SendFlow, number: number): void {
    sendSkip(this.pml, this.peer, flow.id, number - flow.announced);
    flow.announced = number;
  }

  /** A rank that replayed its sends has lost their true peak. A peer that answers, yet takes nothing, may need more. */
  private widenIfStuck(): void {
    sendPing(this.pml, this.peer, () => {
      if (this.stall.pending || !this.log.reading) return;
      this.extraWindow += WINDOW_BYTES;
      this.pump();
    });
  }
}

function weightOf(length: number): number {
  return length + MESSAGE_BYTES;
}
