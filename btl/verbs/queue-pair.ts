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
/** Frames leave room for the transfers, the probe, and the return of credits. */
const MOST_FRAME_SENDS = MOST_REQUESTS - MOST_TRANSFERS - 4;
const SIGNAL_EVERY = 16;
const NO_BUFFER = -1;

/** The port, as a queue pair on it sees it. */
export interface PairPort {
  readonly plan: Plan;
  readonly pool: FramePool;
  readonly sends: Int32Array;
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
  probePassed(): void;
  portChanged(whyDown: string | undefined): void;
  resume(): void;
}

export class QueuePair {
  readonly number: number;
  readonly endpoint: Buffer;
  /** How many more of the peer's receive buffers this end may fill. */
  credits: number = 0;
  closed: boolean = false;
  /** Whether both ends can take packets, which is when the probe goes. */
  private probed: boolean = false;
  private probing: boolean = false;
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
    // A buffer comes back only with a completion, unless the post below copies it.
    const inline = length <= this.inlineBytes;
    const id = this.describe(0, start, length, inline ? SendFlag.Inline : SendFlag.Signalled);
    if (inline) this.releaseBuffer(start);
    else this.buffers[id] = start;
    this.check(native.send(this.handle, 1));
  }

  /** Its acknowledgement shows that the path works both ways. The send behind it tells the peer to probe too. */
  probe(): void {
    if (this.probed) return;
    this.probed = this.probing = true;
    // Credits would be lost on the probe, which the peer never sees.
    const { owed } = this;
    this.describe(0, 0, 0, SendFlag.Probe | SendFlag.Signalled);
    this.owed = owed;
    this.sendEmpty(1);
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
    if (!this.probed) rail.connector.peerHeard();
    if (length > 0) this.owed++;
    if (!this.closed) port.pool.deliver(start, length, rail.sink, rail);
    this.moveOn();
  }

  completed(id: number): void {
    for (let count = ((id - this.oldest) & ID_MASK) + 1; count > 0 && !this.closed; count--) {
      this.retire()?.finish(true);
    }
    if (this.probing && !this.closed) {
      this.probing = false;
      this.proven = true;
      this.rail.probePassed();
    }
    this.moveOn();
  }

  failed(status: number, receiving: boolean): void {
    // The request that caused the flush reports it, at one end or the other.
    if (receiving && status === Status.Flushed) return;
    if (this.linkIsSound(status)) return this.rail.connector.restart();
    const request = this.probing ? 'the probe' : 'a request';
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

  /** Whether an error ends only this connection. If that is wrong, the next one's probe says so. */
  private linkIsSound(status: number): boolean {
    // Soft-RoCE, unlike an adapter, spends its retries while a receiver is not ready.
    if (status === Status.RetriesExceeded)
      return !this.probing && this.port.countNotReady() > this.notReadyAtStart;
    // A put or get has outlived its key.
    return this.proven && (status === Status.RemoteAccess || status === Status.Flushed);
  }

  private moveOn(): void {
    if (this.closed) return;
    this.rail.resume();
    const due = this.probed && !this.closed && 2 * this.owed >= this.port.plan.credits;
    if (due && this.posted < MOST_REQUESTS) this.sendEmpty(0);
  }

  /** It costs no credit, or two full rails could never free each other. */
  private sendEmpty(index: number): void {
    this.describe(index, 0, 0, SendFlag.Inline);
    this.check(native.send(this.handle, index + 1));
  }

  private describe(index: number, start: number, length: number, flags: number): number {
    const { sends } = this.port;
    const at = index * Send.Words;
    const id = this.nextId();
    if (flags & SendFlag.Signalled || ++this.unsignalled === SIGNAL_EVERY) this.unsignalled = 0;
    sends[at + Send.Id] = id;
    sends[at + Send.Flags] = this.unsignalled === 0 ? flags | SendFlag.Signalled : flags;
    sends[at + Send.Offset] = start;
    sends[at + Send.Length] = length;
    sends[at + Send.Immediate] = this.owed;
    this.owed = 0;
    return id;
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
