// The traffic on one connection. Small and large frames have a queue pair each, and are put back in order here.
import { describeErrno } from '../../lib/base/sockets.js';
import type { Rail, RailSink, Span } from '../btl.js';
import { frameBytes, FramePool } from './frames.js';
import {
  Address,
  addresses,
  type ConnectionHandle,
  native,
  request,
  Request,
  SendFlag,
  Size,
  Status,
} from './native.js';
import type { OwnReceives } from './own-receives.js';
import { smallPayloadOf } from './plan.js';
import type { DomainBuffers } from './domain-buffers.js';
import type { SendBuffer, SendBuffers } from './send-buffers.js';
import { SendQueue } from './send-queue.js';
import type { RdmaTransfer } from './transfer.js';

// V8 would look it up in a hash table at every call.
const { send } = native;

/** Enough to keep a link busy. A large frame waits behind all of them. */
const MOST_TRANSFERS = 4;
/** A send that is no frame. Some adapters refuse an empty one. */
const NOTE_BYTES = 8;

/** A send's immediate data: the credits that it returns for each size, and its frame's number. */
const enum Immediate {
  CreditMask = 0xff,
  LargeShift = 8,
  NumberShift = 16,
  NumberMask = 0x7fff,
}

/** The domain, as a connection in it sees it. */
export interface ConnectionDomain {
  readonly buffers: DomainBuffers;
  /** By Size. */
  readonly credits: readonly number[];
  readonly port: { countNotReady(): number };
  /** Rails that wait for a send buffer. */
  readonly starved: ReadonlySet<ConnectionRail>;
  feedStarved(): void;
  closeConnection(connection: Connection): void;
}

/** The rail, as its connection and its port see it. */
export interface ConnectionRail extends Rail {
  readonly sink: RailSink;
  readonly connector: { peerHeard(): void; restart(): void; fail(reason: string): void };
  pathTestPassed(): void;
  portChanged(whyDown: string | undefined): void;
  resume(): void;
  /** Whether it waits for one of these, with none out. */
  holdsNoneOf(buffers: SendBuffers): boolean;
}

interface EarlyFrame {
  readonly copy: FramePool;
  readonly queue: SendQueue;
}

export class Connection {
  readonly endpoint: Buffer;
  readonly small: SendQueue;
  readonly large: SendQueue;
  closed: boolean = false;
  /** The length of the path test, once both ends can take packets and it has gone. */
  private testBytes: number = 0;
  private testing: boolean = false;
  /** Whether anything has crossed the path, either way. */
  private proven: boolean = false;
  private readonly smallBytes: number;
  private readonly inlineBytes: number;
  private readonly notReadyAtStart: number;
  private readonly receivePool: FramePool;
  private readonly inlineBuffer: SendBuffer;
  private nextSent: number = 0;
  private nextReceived: number = 0;
  /** Copies of frames that have overtaken one of the other size. Holding their buffers could starve that one. */
  private readonly early: Map<number, EarlyFrame> = new Map();

  /** Where the frame that has been reserved lies. */
  buffer: SendBuffer;
  private frameBytes: number = 0;

  constructor(
    readonly handle: ConnectionHandle,
    readonly domain: ConnectionDomain,
    private readonly rail: ConnectionRail,
    readonly ownReceives: OwnReceives | undefined,
  ) {
    const { smallNumber, largeNumber, inlineBytes, endpoint } = native.describeConnection(handle);
    const { credits } = domain;
    const { sendBuffers, pool, inlineBuffer } = domain.buffers;
    this.small = new SendQueue(Size.Small, smallNumber, sendBuffers[Size.Small], credits[Size.Small]);
    this.large = new SendQueue(Size.Large, largeNumber, sendBuffers[Size.Large], credits[Size.Large]);
    this.notReadyAtStart = domain.port.countNotReady();
    this.smallBytes = frameBytes(smallPayloadOf(rail.record.maxSendSize));
    this.inlineBytes = Math.min(inlineBytes, this.smallBytes);
    this.endpoint = endpoint;
    this.receivePool = ownReceives?.pool ?? pool;
    this.buffer = this.inlineBuffer = inlineBuffer;
  }

  get takesTransfer(): boolean {
    return this.large.transferCount < MOST_TRANSFERS && this.large.takesRequest;
  }

  queueFor(length: number): SendQueue {
    return frameBytes(length) <= this.smallBytes ? this.small : this.large;
  }

  /** Where a frame with this payload would be built, if there is room for it. */
  bufferFor(length: number): SendBuffer | undefined {
    const queue = this.queueFor(length);
    if (!queue.takesFrame) return undefined;
    return frameBytes(length) <= this.inlineBytes ? this.inlineBuffer : queue.buffers.next(queue.buffersHeld);
  }

  /** As `Outlet.reserve`. */
  reserve(payload: Uint8Array, offset: number, length: number): number {
    const buffer = this.bufferFor(length);
    if (buffer === undefined) return -1;
    this.buffer = buffer;
    this.frameBytes = frameBytes(length);
    return buffer.pool.write(buffer.start, payload, offset, length);
  }

  nextPayload(length: number): Span | undefined {
    const buffer = this.bufferFor(length);
    return buffer?.pool.payloadAt(buffer.start, length);
  }

  commit(): void {
    const { buffer, frameBytes: length } = this;
    const queue = length <= this.smallBytes ? this.small : this.large;
    const id = queue.push();
    const held = length > this.inlineBytes;
    const number = this.nextSent;
    this.nextSent = (number + 1) & Immediate.NumberMask;
    queue.credits--;
    if (held) queue.holdBuffer(id, buffer);
    this.send(queue, id, buffer, length, held, number);
  }

  /**
   * Writes a full packet, which a switch with too small an MTU would drop. Its acknowledgement shows that the path works,
   * and it needs no receive buffer. The note tells the peer to test too.
   */
  testPath(key: Uint8Array, packetBytes: number): void {
    const { pool, start } = this.domain.buffers.testPage;
    this.testBytes = packetBytes;
    this.testing = true;
    this.check(
      native.transfer(this.handle, this.large.push(), true, pool.memory, start, key, 0, packetBytes),
    );
    if (!this.closed) this.sendNote();
  }

  start(transfer: RdmaTransfer): void {
    const id = this.large.push();
    const { write, lease, key, keyOffset, length } = transfer;
    transfer.posted = true;
    this.large.holdTransfer(id, transfer);
    this.check(
      native.transfer(this.handle, id, write, lease.pin.memory, lease.offset, key, keyOffset, length),
    );
  }

  /** As `RailSink.receive`. */
  received(queue: SendQueue, start: number, length: number, immediate: number): boolean {
    let awaited = true;
    this.small.credits += immediate & Immediate.CreditMask;
    this.large.credits += (immediate >> Immediate.LargeShift) & Immediate.CreditMask;
    if (!this.proven || this.testBytes === 0) this.firstHeard();
    if (length > NOTE_BYTES && !this.closed) {
      const number = immediate >> Immediate.NumberShift;
      if (number !== this.nextReceived) this.keepEarly(queue, number, start, length);
      else awaited = this.deliver(queue, this.receivePool, start, length);
      if (this.early.size > 0) this.deliverEarly();
    }
    if (this.closed) return true;
    if (this.ownReceives !== undefined) this.check(this.ownReceives.post(this.handle, queue.size, start));
    this.moveOn();
    return awaited;
  }

  completed(queue: SendQueue, id: number): void {
    queue.retire(id)?.finish(true);
    if (this.testing && queue === this.large && !this.closed) {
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
      `${request} ended with completion status ${status} (${native.statusText(status)})${this.hint}`,
    );
  }

  /** Gives the transfers that it cut short. */
  close(): RdmaTransfer[] {
    this.closed = true;
    this.domain.closeConnection(this);
    return [...this.small.retireAll(), ...this.large.retireAll()];
  }

  /** A note that arrived while the test did not points to the path's MTU. */
  get hint(): string {
    return this.testing && this.proven
      ? `, though a packet shorter than its ${this.testBytes} bytes came through`
      : '';
  }

  private firstHeard(): void {
    this.proven = true;
    if (this.testBytes === 0) this.rail.connector.peerHeard();
  }

  private deliver(queue: SendQueue, pool: FramePool, start: number, length: number): boolean {
    this.nextReceived = (this.nextReceived + 1) & Immediate.NumberMask;
    queue.owed++;
    return pool.deliver(start, length, this.rail.sink, this.rail);
  }

  private keepEarly(queue: SendQueue, number: number, start: number, length: number): void {
    // The peer has no credits for more.
    if (this.early.size === this.small.granted + this.large.granted) return this.rail.connector.restart();
    this.early.set(number, {
      queue,
      copy: new FramePool(this.receivePool.bytes.slice(start, start + (length & ~3)), 0),
    });
  }

  private deliverEarly(): void {
    for (let frame; !this.closed && (frame = this.early.get(this.nextReceived));) {
      this.early.delete(this.nextReceived);
      this.deliver(frame.queue, frame.copy, 0, frame.copy.bytes.length);
    }
  }

  /** Whether an error ends only this connection. If that is wrong, the next one's path test says so. */
  private linkIsSound(status: number): boolean {
    // Soft-RoCE, unlike an adapter, spends its retries while a receiver is not ready.
    if (status === Status.RetriesExceeded)
      return !this.testing && this.domain.port.countNotReady() > this.notReadyAtStart;
    // A put or get has outlived its key.
    return this.proven && (status === Status.RemoteAccess || status === Status.Flushed);
  }

  private moveOn(): void {
    const { small, large } = this;
    if (this.closed) return;
    this.rail.resume();
    const due = 2 * small.owed >= small.granted || 2 * large.owed >= large.granted;
    if (due && this.testBytes > 0 && !this.closed && small.takesRequest) this.sendNote();
  }

  /** It costs no credit, or two full rails could never free each other. */
  private sendNote(): void {
    this.send(this.small, this.small.push(), this.domain.buffers.testPage, NOTE_BYTES, false, 0);
  }

  /** @param held The buffer comes back only with a completion. */
  private send(
    queue: SendQueue,
    id: number,
    buffer: SendBuffer,
    length: number,
    held: boolean,
    number: number,
  ): void {
    const { small, large } = this;
    addresses[Address.Connection] = this.handle;
    addresses[Address.Memory] = buffer.pool.memory;
    request[Request.Size] = queue.size;
    request[Request.Id] = id;
    request[Request.Flags] =
      (queue.signals(held) ? SendFlag.Signalled : SendFlag.None) |
      (length <= this.inlineBytes ? SendFlag.Inline : SendFlag.None);
    request[Request.Offset] = buffer.start;
    request[Request.Length] = length;
    request[Request.Immediate] =
      small.owed | (large.owed << Immediate.LargeShift) | (number << Immediate.NumberShift);
    small.owed = large.owed = 0;
    send();
    this.check(request[Request.Result]);
  }

  private check(result: number): void {
    if (result < 0) this.rail.connector.fail(`the adapter refused a request (${describeErrno(result)})`);
  }
}
