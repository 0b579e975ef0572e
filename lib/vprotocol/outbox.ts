import type { Timer } from '../base/timers.js';
import { Parts, type Payload } from '../data/convertor.js';
import { type Pml, type Request, SendMode } from '../pml/pml.js';
import { keyOf, laneOf } from './digest.js';
import { Loans } from './loans.js';
import type { LoggedRequest } from './logged-request.js';
import { type Note, sendPing, sendSkip, whenOver } from './notes.js';
import type { Lane, PayloadLog } from './payload-log.js';
import type { Entry } from './segment.js';
import type { Surroundings } from './surroundings.js';

/** What a message in flight costs, beside its bytes. */
const MESSAGE_BYTES = 256;
const WINDOW_BYTES = 16 * 2 ** 20;
const STALL_MS = 1000;

/** A send whose message goes from the log. */
interface Waiter {
  readonly key: string;
  readonly lane: Lane;
  readonly number: number;
  readonly length: number;
  /** Undefined once the program has been told that the send is done. */
  request: LoggedRequest | undefined;
}

/**
 * Sends to one peer. A message is logged, and then goes straight from the program's buffer. After either rank
 * restarts, the whole log goes again, a window at a time, and new messages queue in it until it has.
 */
export class Outbox {
  /** Whether either rank has restarted. */
  upset: boolean;
  private readonly loans: Loans<Waiter>;
  private eagerLimit: number | undefined = undefined;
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

  /** @param repeating An earlier incarnation made this send, so the log may say that it was done by now. */
  send(request: LoggedRequest, data: Payload, mode: SendMode, repeating: boolean): void {
    const { log } = this;
    const { context, tag, signature } = request;
    const sync = mode === SendMode.Synchronous;
    const early = !sync && repeating;
    if (!log.reading && (early || (this.upset && !sync && this.starves(lengthOf(data))))) log.readFromHere();
    const lane = log.lane(laneOf(context));
    request.stamp = 2 * lane.next + (sync ? 1 : 0);
    const stamp = log.append(lane, data, context, tag, signature, sync);
    request.length = log.length;
    this.pending += weightOf(request.length);

    if (log.reading) {
      if (early) this.conclude(request, undefined);
      else this.offerLoan(this.addWaiter(request));
      this.pump();
    } else {
      lane.announced++;
      if (request.late) mode = SendMode.Synchronous;
      request.follow(this.pml.send(data, this.peer, context, tag, mode, signature, stamp));
    }
    if (this.pending > this.peakPending) this.peakPending = this.pending;
  }

  /** Whether `sendShort` may be used. */
  isClear(length: number): boolean {
    return !this.upset || !(this.log.reading || this.starves(length));
  }

  /** Whether a standard send of this length can be done before its receive. */
  mayBeEager(length: number): boolean {
    return length <= (this.eagerLimit ??= this.around.eagerLimit(this.peer));
  }

  /** A short cut through `send`. Gives the PML's request, for `adopt`, unless the send is complete. */
  sendShort(
    data: Payload,
    bytes: Uint8Array,
    context: number,
    tag: number,
    signature: number,
  ): Request | undefined {
    const { log } = this;
    const lane = log.lane(laneOf(context));
    const stamp = log.stampShort(lane, bytes, context, tag, signature);
    const inner = this.pml.sendAtOnce!(data, this.peer, context, tag, signature, stamp);
    log.appendShort(lane, bytes, context, tag, signature, stamp);
    lane.announced++;
    return inner;
  }

  adopt(request: LoggedRequest, inner: Request): void {
    request.stamp = 2 * (this.log.lane(laneOf(request.context)).next - 1);
    this.pending += weightOf(request.length);
    request.follow(inner);
    this.peakPending = Math.max(this.peakPending, this.pending);
  }

  /** Frees the messages that the peer's checkpoint has consumed. */
  cover(covered: Note): void {
    for (const [id, { bounds }] of covered) this.log.lane(id).covered.addAll(bounds);
    this.log.collect();
  }

  conclude(request: LoggedRequest, error: Error | undefined): void {
    this.pending -= weightOf(request.length);
    request.complete(error);
  }

  /** Calls back, perhaps at once, when the last message of the log has been handed to the PML. */
  whenCaughtUp(then: () => void): void {
    if (this.log.reading) this.onCaughtUp.push(then);
    else then();
  }

  /** Ends a send without waiting for its message. */
  cutShort(request: LoggedRequest, error: Error | undefined): void {
    request.letGo();
    const waiter = this.waiters.get(keyOf(this.peer, request.context, request.number));
    if (waiter === undefined) this.conclude(request, error);
    else this.release(waiter, error);
  }

  /** Call before the PML fails what was in flight to the peer's old process. */
  disconnect(sends: readonly LoggedRequest[]): void {
    this.epoch++;
    this.inFlight = this.extraWindow = 0;
    // From here on, a send made by a callback queues behind the log.
    this.log.rewind();
    this.pumping = true;
    this.upset = true;
    this.eagerLimit = undefined;
    for (const lane of this.log.lanes.values()) lane.announced = 0;
    for (const request of sends) {
      request.letGo();
      this.addWaiter(request);
    }
  }

  /** Sends the log from its start, after `disconnect`. */
  resend(): void {
    for (const waiter of [...this.waiters.values()]) {
      if (waiter.request !== undefined) waiter.request.late = false;
      if (waiter.lane.covered.has(waiter.number)) this.release(waiter, undefined);
      else this.offerLoan(waiter);
    }
    this.pumping = false;
    this.pump();
  }

  /** Whether a send would wait for its receive, only for want of credit. It then goes from the log, so that it need not. */
  private starves(length: number): boolean {
    return this.mayBeEager(length) && !this.hasCredit(length);
  }

  private hasCredit(length: number): boolean {
    return this.around.hasCredit(this.peer, length, this.pending + this.inFlight);
  }

  private addWaiter(request: LoggedRequest): Waiter {
    const { context, number, length } = request;
    const key = keyOf(this.peer, context, number);
    const waiter = { key, lane: this.log.lane(laneOf(context)), number, length, request };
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
    for (const lane of this.log.lanes.values()) this.skipTo(lane, lane.next);
    if (this.onCaughtUp.length > 0) for (const then of this.onCaughtUp.splice(0)) then();
  }

  private sendEntry({ data, context, tag, signature, stamp, number, length }: Entry): void {
    const { epoch, pml } = this;
    const lane = this.log.lane(laneOf(context));
    const key = keyOf(this.peer, context, number);
    this.skipTo(lane, number);
    lane.announced++;
    this.inFlight += weightOf(length);
    const mode = this.waiters.get(key)?.request?.awaitsMatch ? SendMode.Synchronous : SendMode.Standard;
    whenOver(pml, pml.send(data, this.peer, context, tag, mode, signature, stamp), ({ error }) => {
      if (epoch !== this.epoch) return;
      this.inFlight -= weightOf(length);
      const waiter = this.waiters.get(key);
      // Nobody waits for this message, so nobody else could report its loss.
      if (error !== undefined && waiter?.request === undefined) this.around.fail(error);
      if (waiter !== undefined) this.release(waiter, error);
      this.pump();
    });
  }

  private skipTo(lane: Lane, number: number): void {
    sendSkip(this.pml, this.peer, lane.id, number - lane.announced);
    lane.announced = number;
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

function lengthOf(data: Payload): number {
  return data instanceof Parts ? data.arrays.reduce((sum, part) => sum + part.length, 0) : data.byteLength;
}
