// The traffic on one connection: credits, and what each posted request holds until it completes.
import { describeErrno } from '../../lib/base/sockets.js';
import type { Rail, RailSink } from '../btl.js';
import { frameBytes, type FramePool } from './frames.js';
import { native, type PairHandle, Send, SEND_QUEUE_DEPTH, SendFlag, Status } from './native.js';
import type { Plan } from './plan.js';
import type { RdmaTransfer } from './transfer.js';

const ID_MASK = SEND_QUEUE_DEPTH - 1;
/** Enough to keep a link busy. A frame waits behind all of them. */
const MOST_TRANSFERS = 4;
/** Closing the pair posts one last request. */
const MOST_REQUESTS = SEND_QUEUE_DEPTH - 1;
/** Frames leave room for the transfers, the path test, and the return of credits. */
const MOST_FRAME_SENDS = MOST_REQUESTS - MOST_TRANSFERS - 4;
const SIGNAL_EVERY = 16;
const NO_BUFFER = -1;

/** The port, as a queue pair on it sees it. */
export interface PairPort {
  readonly plan: Plan;
  readonly pool: FramePool;
  readonly send: Int32Array;
  countNotReady(): number;
  hasBufferFor(held: number): boolean;
  takeBuffer(): number;
  releaseBuffer(start: number): void;
  closePair(pair: QueuePair): void;
}

/** The rail, as its queue pair and its port see it. */
export interface PairRail extends Rail {
  readonly sink: RailSink;
  readonly connector: { peerHeard(): void; restart(): void; fail(reason: string): void };
  pathTestPassed(): void;
  portChanged(whyDown: string | undefined): void;
  resume(): void;
}

export class QueuePair {
  readonly number: number;
  readonly endpoint: Buffer;
  /** How many more of the peer's receive buffers this end may fill. */
  credits: number = 0;
  closed: boolean = false;
  /** Whether both ends can take packets, which is when the path test goes. */
  private testBegun: boolean = false;
  private testing: boolean = false;
  /** Whether anything has crossed the path, either way. */
  private proven: boolean = false;
  private readonly inlineBytes: number;
  private readonly notReadyAtStart: number;
  /** Credits that the peer has spent, and that go back with the next send. */
  private owed: number = 0;

  // Requests complete in order, and an id is a place in these two rings.
  private readonly buffers: Int32Array = new Int32Array(SEND_QUEUE_DEPTH).fill(NO_BUFFER);
  private readonly transfers: (RdmaTransfer | undefined)[] = new Array(SEND_QUEUE_DEPTH).fill(undefined);
  private oldest: number = 0;
  private posted: number = 0;
  private unsignalled: number = 0;
  private buffersHeld: number = 0;
  private transferCount: number = 0;

  // The frame that has been reserved.
  private frameStart: number = 0;
  private frameBytes: number = 0;

  constructor(
    readonly handle: PairHandle,
    private readonly port: PairPort,
    private readonly rail: PairRail,
  ) {
    const { number, inlineBytes, endpoint } = native.describePair(handle);
    this.number = number;
    this.notReadyAtStart = port.countNotReady();
    this.inlineBytes = inlineBytes;
    this.endpoint = endpoint;
  }

  get takesTransfer(): boolean {
    return this.transferCount < MOST_TRANSFERS && this.posted < MOST_REQUESTS;
  }

  get takesFrame(): boolean {
    const room = this.credits > 0 && this.posted < MOST_FRAME_SENDS;
    return room && this.port.hasBufferFor(this.buffersHeld);
  }

  /** Call only if it takes a frame. */
  reserve(payload: Uint8Array, offset: number, length: number): number {
    this.credits--;
    this.buffersHeld++;
    this.frameStart = this.port.takeBuffer();
    this.frameBytes = frameBytes(length);
    return this.port.pool.write(this.frameStart, payload, offset, length);
  }

  commit(): void {
    const { frameStart: start, frameBytes: length } = this;
    // A buffer comes back only with a completion, unless the post copies it.
    if (length <= this.inlineBytes) {
      this.releaseBuffer(start);
      this.send(start, length, SendFlag.Inline, NO_BUFFER);
    } else {
      this.send(start, length, SendFlag.Signalled, start);
    }
  }

  /** Its acknowledgement shows that the path works both ways. The send behind it tells the peer to test too. */
  testPath(): void {
    if (this.testBegun) return;
    this.testBegun = this.testing = true;
    this.send(0, 0, SendFlag.PathTest | SendFlag.Signalled, NO_BUFFER);
    if (!this.closed) this.sendEmpty();
  }

  start(transfer: RdmaTransfer): void {
    const id = this.nextId();
    const { lease } = transfer;
    transfer.posted = true;
    this.transfers[id] = transfer;
    this.transferCount++;
    this.unsignalled = 0;
    const { write, key, keyOffset, length } = transfer;
    this.check(
      native.transfer(this.handle, id, write, lease.pin.memory!, lease.offset, key, keyOffset, length),
    );
  }

  received(start: number, length: number, credits: number): void {
    const { rail, port } = this;
    this.credits += credits & ID_MASK;
    this.proven = true;
    if (!this.testBegun) rail.connector.peerHeard();
    if (length > 0) this.owed++;
    if (!this.closed) port.pool.deliver(start, length, rail.sink, rail);
    this.moveOn();
  }

  completed(id: number): void {
    for (let count = ((id - this.oldest) & ID_MASK) + 1; count > 0 && !this.closed; count--) {
      this.retire()?.finish(true);
    }
    if (this.testing && !this.closed) {
      this.testing = false;
      this.proven = true;
      this.rail.pathTestPassed();
    }
    this.moveOn();
  }

  failed(status: number, receiving: boolean): void {
    // The request that caused the flush reports it, at one end or the other.
    if (receiving && status === Status.Flushed) return;
    if (this.linkIsSound(status)) return this.rail.connector.restart();
    const request = this.testing ? 'the path test' : 'a request';
    this.rail.connector.fail(
      `${request} ended with completion status ${status} (${native.statusText(status)})`,
    );
  }

  /** Gives the transfers that it cut short. */
  close(): RdmaTransfer[] {
    this.closed = true;
    this.port.closePair(this);

    const unfinished = [];
    while (this.posted > 0) unfinished.push(this.retire());
    return unfinished.filter((transfer) => transfer !== undefined);
  }

  /** Whether an error ends only this connection. If that is wrong, the next one's path test says so. */
  private linkIsSound(status: number): boolean {
    // Soft-RoCE, unlike an adapter, spends its retries while a receiver is not ready.
    if (status === Status.RetriesExceeded)
      return !this.testing && this.port.countNotReady() > this.notReadyAtStart;
    // A put or get has outlived its key.
    return this.proven && (status === Status.RemoteAccess || status === Status.Flushed);
  }

  private moveOn(): void {
    if (this.closed) return;
    this.rail.resume();
    const due = this.testBegun && !this.closed && 2 * this.owed >= this.port.plan.credits;
    if (due && this.posted < MOST_REQUESTS) this.sendEmpty();
  }

  /** It costs no credit, or two full rails could never free each other. */
  private sendEmpty(): void {
    this.send(0, 0, SendFlag.Inline, NO_BUFFER);
  }

  /** @param buffer What the request holds until it completes. */
  private send(start: number, length: number, flags: number, buffer: number): void {
    const { send } = this.port;
    const id = this.nextId();
    this.buffers[id] = buffer;
    if (flags & SendFlag.Signalled || ++this.unsignalled === SIGNAL_EVERY) this.unsignalled = 0;
    send[Send.Id] = id;
    send[Send.Flags] = this.unsignalled === 0 ? flags | SendFlag.Signalled : flags;
    send[Send.Offset] = start;
    send[Send.Length] = length;
    send[Send.Immediate] = this.owed;
    // The peer never sees a path test, so that returns no credits.
    if (!(flags & SendFlag.PathTest)) this.owed = 0;
    this.check(native.send(this.handle));
  }

  private nextId(): number {
    return (this.oldest + this.posted++) & ID_MASK;
  }

  private retire(): RdmaTransfer | undefined {
    const { buffers, transfers, oldest } = this;
    this.oldest = (oldest + 1) & ID_MASK;
    this.posted--;
    if (buffers[oldest] !== NO_BUFFER) this.releaseBuffer(buffers[oldest]);
    buffers[oldest] = NO_BUFFER;
    const transfer = transfers[oldest];
    if (transfer !== undefined) this.transferCount--;
    transfers[oldest] = undefined;
    return transfer;
  }

  private releaseBuffer(start: number): void {
    this.buffersHeld--;
    this.port.releaseBuffer(start);
  }

  private check(result: number): void {
    if (result < 0) this.rail.connector.fail(`the adapter refused a request (${describeErrno(result)})`);
  }
}
