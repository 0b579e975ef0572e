import { type Poller, READABLE, WRITABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';
import type { Commit, Rail, RailSink, Span } from '../btl.js';
import { Health, HEALTH_STATE_WORDS, tcpSocket } from '../net/native.js';
import { GOODBYE, PING } from './framing.js';
import { FrameReader } from './reader.js';
import { FrameWriter } from './writer.js';

/** So that one busy peer cannot keep the rank from the others. */
const READS_AT_ONCE = 8;
const CHECKS_BEFORE_SHRINKING = 16;

export interface ConnectionOwner extends Rail {
  /** The connection is closed already. No reason means that the peer said goodbye. */
  disconnected(reason: string | undefined): void;
  /** The poller, rather than a spin, found frames. */
  woken(connection: Connection): void;
}

/** One authenticated socket that carries frames. */
export class Connection {
  /** Polls in a row that found nothing. */
  misses: number = 0;
  open: boolean = true;
  private readonly reader: FrameReader;
  private readonly writer: FrameWriter;
  private readonly handler: (events: number) => void = (events) => this.handle(events);
  private readonly healthState: Uint32Array = new Uint32Array(HEALTH_STATE_WORDS);
  private idleChecks: number = 0;
  private delivering: boolean = false;
  /** The kernel has refused bytes, and the sink has yet to hear that it has taken them. */
  private awaitingRoom: boolean = false;

  constructor(
    private readonly fd: number,
    private readonly poller: Poller,
    private readonly owner: ConnectionOwner,
    private readonly sink: RailSink,
    backlogBytes: number,
  ) {
    this.reader = new FrameReader(fd, owner, sink);
    this.writer = new FrameWriter(fd, backlogBytes);
    poller.watch(fd, READABLE, this.handler);
  }

  get words(): Int32Array {
    return this.writer.words;
  }

  reserve(payload: Uint8Array, offset: number, length: number): number {
    this.idleChecks = 0;
    return this.writer.reserve(payload, offset, length);
  }

  nextPayload(length: number): Span | undefined {
    return this.writer.nextPayload(length);
  }

  commit(how: Commit): boolean {
    const wantsFlush = this.writer.commit(how);
    this.awaitRoom();
    return wantsFlush;
  }

  flush(): void {
    this.writer.endBurst();
    this.awaitRoom();
  }

  /** As `read`, for a spin loop. A read locks the socket, and so would hold up the packet that it waits for. */
  poll(): number {
    if (!this.open) return 0;
    const events = sockets.waitFor(this.fd, this.awaitingRoom ? READABLE | WRITABLE : READABLE, 0);
    if (events === 0) return 0;
    const found = events === WRITABLE ? 0 : this.read();
    return events > 0 && events & WRITABLE ? found + this.useRoom() : found;
  }

  /** Delivers what has come. Above 0 if anything happened. */
  private read(): number {
    // A sink that blocks, as to look up a card, may run the poller again.
    if (this.delivering) return 0;
    let events = 0;
    for (let reads = 0; reads < READS_AT_ONCE; reads++) {
      const count = this.reader.fill();
      if (count === WOULD_BLOCK) break;
      if (count <= 0) return this.fail(this.endReason(count));
      events++;
      if (this.deliver() > 0) this.idleChecks = 0;
      if (!this.open) break;
      if (this.reader.ending === 'goodbye') return this.fail(undefined);
      if (this.reader.ending === 'damaged') return this.fail('a frame boundary was damaged on its way');
      if (!this.reader.hungry) break;
    }
    return events;
  }

  /** Asks the kernel whether the peer's kernel still answers, and gives it a reason to after `quietMs`. */
  checkHealth(quietMs: number): void {
    if (++this.idleChecks === CHECKS_BEFORE_SHRINKING && !this.delivering) {
      this.reader.shrink();
      this.writer.shrink();
    }
    const health = tcpSocket.health(this.fd, this.healthState, quietMs);
    if (health === Health.Dead) this.abandon("the peer's host has stopped answering");
    if (health !== Health.Quiet) return;
    this.writer.signal(PING);
    this.awaitRoom();
  }

  /** Closes one that the peer has given up. */
  discard(): void {
    this.detach();
    tcpSocket.reset(this.fd);
  }

  /** Closes without a report at either end. */
  close(): void {
    this.writer.signal(GOODBYE);
    // Closing with bytes unread would reset the connection, and drop those of ours that are still on their way.
    const unread = new Uint8Array(4096);
    for (let reads = 0; reads < 256 && sockets.read(this.fd, unread, 0, unread.length) > 0; reads++);
    this.detach();
    sockets.close(this.fd);
  }

  private deliver(): number {
    this.delivering = true;
    try {
      return this.reader.deliver();
    } finally {
      this.delivering = false;
    }
  }

  private awaitRoom(): void {
    if (!this.writer.blocked || this.awaitingRoom) return;
    this.awaitingRoom = true;
    this.poller.watch(this.fd, READABLE | WRITABLE, this.handler);
  }

  private handle(events: number): void {
    if (events !== WRITABLE && this.read() > 0 && this.open) this.owner.woken(this);
    this.useRoom();
  }

  /** Writes what the kernel had refused. Above 0 if it had refused any. */
  private useRoom(): number {
    if (!this.open || !this.awaitingRoom) return 0;
    this.writer.flush();
    if (this.writer.error !== 0) {
      this.abandon(describeErrno(this.writer.error));
    } else if (!this.writer.blocked) {
      this.awaitingRoom = false;
      this.poller.watch(this.fd, READABLE, this.handler);
      this.sink.railReady(this.owner);
    }
    return 1;
  }

  private endReason(readResult: number): string {
    const error = readResult || this.writer.error;
    return error === 0 ? 'the peer closed the connection' : describeErrno(error);
  }

  /** Reads first, since a goodbye may be waiting. */
  private abandon(reason: string): void {
    while (this.open && this.read() > 0);
    if (this.open) this.fail(reason);
  }

  private fail(reason: string | undefined): number {
    this.discard();
    this.owner.disconnected(reason);
    return 1;
  }

  private detach(): void {
    this.open = false;
    this.reader.ending = 'goodbye';
    this.writer.close();
    this.poller.unwatch(this.fd);
  }
}
