import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { constants } from 'node:os';
import { HawserError } from '../../lib/base/errors.js';
import { READABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext } from '../btl.js';
import { decodeHello, type Hello, HELLO_BYTES, segmentBytes, type SmAddress } from './hello.js';
import { native } from './native.js';

const { EAGAIN, EBADF, ECONNABORTED } = constants.errno;
const MAX_SILENT = 32;
const ACCEPTS_PER_EVENT = 4096;
const RETRY_MS = 100;

/** A ring that a rank of this job has handed over. Whoever takes it closes `fd`. */
export interface Handover {
  readonly hello: Hello;
  readonly segment: ArrayBuffer;
  readonly fd: number;
}

/** Takes in the rings of peers, and drops everyone else. */
export class Listener {
  readonly address: SmAddress;
  private readonly fd: number;
  /** Connections that have not said who they are, oldest first. */
  private readonly silent: Set<number> = new Set();
  /** Those of peers whose rings must wait for a free descriptor, or for memory. */
  private readonly postponed: Set<number> = new Set();
  private readonly retry: Timer;
  private warned: boolean = false;
  private closed: boolean = false;

  constructor(
    private readonly context: BtlContext,
    private readonly arrived: (handover: Handover) => void,
  ) {
    this.address = {
      name: `hawser-${randomBytes(12).toString('base64url')}`,
      uid: process.geteuid!(),
      pid: process.pid,
      pidNs: statSync('/proc/self/ns/pid', { throwIfNoEntry: false })?.ino ?? 0,
    };
    this.fd = sockets.listenUnix(this.address.name);
    if (this.fd < 0) {
      const message = `sm cannot listen on a Unix socket (${describeErrno(this.fd)}): use --btl tcp`;
      throw new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', message);
    }
    this.retry = context.timers.create(() => this.start());
  }

  start(): void {
    this.context.poller.watch(this.fd, READABLE, () => this.acceptAll());
    for (const fd of [...this.postponed]) if (!this.closed) this.greet(fd);
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.retry.stop();
    for (const fd of [...this.silent, ...this.postponed]) this.drop(fd);
    this.context.poller.unwatch(this.fd);
    sockets.close(this.fd);
  }

  acceptAll(): void {
    for (let i = 0; i < ACCEPTS_PER_EVENT && !this.closed; i++) {
      const fd = sockets.accept(this.fd);
      if (fd === -EAGAIN || fd === -ECONNABORTED) return;
      if (fd < 0) return this.pause(fd);
      if (native.peer(fd).uid === this.address.uid) this.greet(fd);
      else sockets.close(fd);
      if (this.silent.size > MAX_SILENT) this.dismissOldest();
    }
  }

  /** It may be a slow peer. Once refused, its hello has either arrived or will fail, and then it connects again. */
  private dismissOldest(): void {
    const [fd] = this.silent;
    native.refuse(fd);
    this.greet(fd);
  }

  private greet(fd: number): void {
    const bytes = new Uint8Array(HELLO_BYTES);
    const { count, passed } = native.peek(fd, bytes, 0, HELLO_BYTES);
    if (count === -EAGAIN) {
      this.silent.add(fd);
      return this.context.poller.watch(fd, READABLE, () => this.greet(fd));
    }
    const hello = count === HELLO_BYTES ? this.check(bytes) : undefined;
    const segment = hello && passed >= 0 ? native.mapSegment(passed, segmentBytes(hello)) : passed;
    if (passed >= 0) sockets.close(passed);
    if (hello === undefined || segment === -EBADF) return this.drop(fd);
    this.release(fd);
    if (typeof segment !== 'number') return this.arrived({ hello, segment, fd });
    if (this.context.guarded && this.postponed.size > 0) return void sockets.close(fd);
    this.postponed.add(fd);
    this.pause(segment);
  }

  private check(bytes: Uint8Array): Hello | undefined {
    const { rank, size, incarnation } = this.context;
    const hello = decodeHello(bytes, this.context.secret(), this.address.name);
    const forThisRank = hello?.to === rank && hello.toIncarnation === incarnation;
    return forThisRank && hello.from < size && hello.from !== rank ? hello : undefined;
  }

  /** The peer has sent its frames already, so a shortage here can only be waited out. */
  private pause(errno: number): void {
    this.context.poller.unwatch(this.fd);
    this.retry.start(RETRY_MS);
    if (this.warned) return;
    this.warned = true;
    this.context.warn(
      `sm cannot accept a peer (${describeErrno(errno)}) and keeps trying: check ulimit -n and -v`,
    );
  }

  private release(fd: number): void {
    this.postponed.delete(fd);
    if (this.silent.delete(fd)) this.context.poller.unwatch(fd);
  }

  private drop(fd: number): void {
    this.release(fd);
    sockets.close(fd);
  }
}
