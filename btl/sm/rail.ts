import { constants } from 'node:os';
import { describeErrno, sockets } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext, BtlRecord, Card, Rail, RailSink, Region, Span, Transfer } from '../btl.js';
import type { FinishedCopies } from '../memory/copies.js';
import type { Bed } from '../memory/dormitory.js';
import { RingReader, type RingShape, RingWriter } from '../memory/ring.js';
import { Doorbell } from './doorbell.js';
import { dial } from './dial.js';
import type { SmAddress } from './hello.js';
import { type LocalRegions, RemoteRegions } from './keys.js';
import type { Handover } from './listener.js';
import { native } from './native.js';
import type { Yama } from './yama.js';

const { EAGAIN, ECONNREFUSED, ECONNRESET, EPIPE } = constants.errno;
const ETOOMANYREFS = 109;
/** The peer has not got round to its listener, or closed it just now. */
const PASSING_ERRORS = [EAGAIN, ECONNRESET, EPIPE, ETOOMANYREFS];
const REDIAL_MS = 20;

/** What a rank's sm rails share. */
export interface RailHome {
  readonly context: BtlContext;
  readonly address: SmAddress;
  readonly record: BtlRecord;
  readonly shape: RingShape;
  readonly copies: FinishedCopies;
  /** Undefined where nothing is copied between processes. */
  readonly yama: Yama | undefined;
  readonly sink: RailSink;
  /** The rail has a ring now, and so needs polling. */
  activate(rail: SmRail): void;
}

/** The two rings between this rank and a peer. Each is made by its writer, on first use. */
export class SmRail implements Rail {
  readonly btl: string = 'sm';
  readonly device: string = 'memory';
  readonly record: BtlRecord;

  /** Set on a connection, whose rail is polled only while it is in use. */
  bed: Bed | undefined = undefined;
  private readonly rouse = (): void => this.bed?.rouse();
  readonly outlet: RingWriter = new RingWriter(() => this.connect(), this.rouse);
  private localRegions: LocalRegions | undefined = undefined;
  private inlet: RingReader | undefined = undefined;
  private remoteRegions: RemoteRegions | undefined = undefined;
  private readerDoorbell: Doorbell | undefined = undefined;

  private readonly redial: Timer;
  private down: boolean = false;
  private peerGone: boolean = false;
  private closed: boolean = false;

  constructor(
    private readonly home: RailHome,
    readonly peer: number,
    readonly card: Card,
  ) {
    this.record = home.record;
    this.redial = home.context.timers.create(() => this.dialAgain());
  }

  flush(): void {}

  expose(span: Span, access: 'read' | 'write'): Region | undefined {
    if (!this.record.get || (!this.outlet.attached && !this.connect())) return undefined;
    return this.localRegions!.expose(span, access === 'write');
  }

  put(span: Span, key: Uint8Array, keyOffset: number, done: (ok: boolean) => void): Transfer | undefined {
    return this.finish(this.remoteRegions?.copy(span, key, keyOffset, true), done);
  }

  get(span: Span, key: Uint8Array, keyOffset: number, done: (ok: boolean) => void): Transfer | undefined {
    return this.finish(this.remoteRegions?.copy(span, key, keyOffset, false), done);
  }

  /** Starts to read the peer's ring. A peer has only one. */
  adopt({ hello, segment, fd }: Handover): void {
    if (this.inlet !== undefined || this.closed) return void sockets.close(fd);
    this.remoteRegions = new RemoteRegions(segment, this.record.get ? native.peer(fd).pid : 0);
    this.readerDoorbell = new Doorbell(fd, this.home.context.poller, this.rouse);
    this.inlet = new RingReader(segment, hello, this.readerDoorbell.ring);
    this.home.activate(this);
  }

  poll(sink: RailSink): number {
    let count = this.inlet?.peek() === true ? this.inlet.deliver(sink, this) : 0;
    if (count < 0) {
      this.close();
      sink.railDown(this, `the ring from rank ${this.peer} is damaged`);
      return 1;
    }
    if (this.outlet.unblocked()) {
      sink.railReady(this);
      count++;
    }
    return count;
  }

  arm(): boolean {
    return this.inlet?.arm() !== false && this.outlet.arm();
  }

  disarm(): void {
    this.inlet?.disarm();
    this.outlet.disarm();
  }

  close(): void {
    this.closed = true;
    this.bed?.leave();
    this.redial.stop();
    this.home.copies.cancelAll(this);
    this.inlet?.stop();
    this.localRegions?.close();
    this.readerDoorbell?.close();
    this.outlet.detach();
    this.inlet = this.localRegions = this.remoteRegions = this.readerDoorbell = undefined;
  }

  private finish(ok: boolean | undefined, done: (ok: boolean) => void): Transfer | undefined {
    return ok === undefined ? undefined : this.home.copies.add(this, ok, done);
  }

  private connect(): boolean {
    if (this.closed || this.peerGone || this.redial.pending) return false;
    if (this.dial() === 0) return true;
    // The timer reports the failure, since the sink may not be called from here.
    this.redial.start(0);
    return false;
  }

  /** Returns 0, or a negative errno. */
  private dial(): number {
    const { home } = this;
    const departure = dial(home.context, home.address, this.peer, this.card, home.shape, this.rouse);
    if (typeof departure === 'number') return departure;
    home.yama?.admit(departure.pid);
    const { ring } = departure.doorbell;
    this.localRegions = departure.regions;
    this.outlet.attach(departure.segment, home.shape, () => {
      ring();
      // An answer is likely, and would otherwise have to ring in turn.
      this.rouse();
    });
    home.activate(this);
    return 0;
  }

  private dialAgain(): void {
    const { sink } = this.home;
    const errno = this.dial();
    if (errno === 0) {
      if (this.down) sink.railUp(this);
      this.down = false;
      return sink.railReady(this);
    }
    // That is for the launcher to report.
    this.peerGone = errno === -ECONNREFUSED;
    if (this.peerGone) return;
    this.redial.start(REDIAL_MS);
    if (this.down || PASSING_ERRORS.includes(-errno)) return;
    this.down = true;
    sink.railDown(this, `cannot make a ring: ${describeErrno(errno)}`);
  }
}
