// One try at a connection, dialed or accepted, from the greeting to the verdict.
//
// After the dialer's greeting the ends take turns, so each signs a nonce of the other's. The higher rank says which
// connection it saw last, and the lower rank answers with this one's number or turns it down. Since one end decides,
// two ranks that dial each other at once keep the same connection, and no data is sent on the other.
//
//   lower dials:   greeting >   < seen        verdict >
//   higher dials:  < greeting   challenge >   < seen      verdict >
import { type Poller, READABLE, WRITABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets } from '../../lib/base/sockets.js';
import type { Greeting, Handshake } from './handshake.js';
import { tcpSocket } from './native.js';

/** In place of any number: try again shortly. */
export const NOT_NOW = 0xffffffff;

export interface Arbiter {
  readonly lower: boolean;
  /** The number of the latest connection, or 0. */
  readonly serial: number;
  /** At the lower rank: the new connection's number, or NOT_NOW. */
  judge(seen: number): number;
  won(attempt: Attempt, serial: number): void;
  /** The attempt is closed already. No reason means that it was turned down. */
  ended(attempt: Attempt, reason: string | undefined): void;
}

export class Attempt {
  private awaiting: 'socket' | 'challenge' | 'seen' | 'verdict' = 'socket';

  constructor(
    private readonly poller: Poller,
    private readonly arbiter: Arbiter,
    readonly handshake: Handshake,
  ) {}

  /** The peer's kernel has answered, though its program may be computing. */
  get reached(): boolean {
    return this.awaiting !== 'socket';
  }

  dial(greeting: Greeting): void {
    this.poller.watch(this.handshake.fd, WRITABLE, () => this.greet(greeting));
  }

  answer(): void {
    this.handshake.sendNumber(this.arbiter.serial);
    this.await(this.arbiter.lower ? 'seen' : 'verdict');
  }

  close(): void {
    this.poller.unwatch(this.handshake.fd);
    sockets.close(this.handshake.fd);
  }

  private greet(greeting: Greeting): void {
    const error = sockets.socketError(this.handshake.fd);
    if (error < 0) return this.end(describeErrno(error));
    this.handshake.sendGreeting(greeting);
    this.await(this.arbiter.lower ? 'seen' : 'challenge');
  }

  private await(message: 'challenge' | 'seen' | 'verdict'): void {
    this.awaiting = message;
    if (this.handshake.failure !== undefined) return this.end(this.handshake.failure);
    // No clock of ours limits the wait, so the kernel must say if the path dies during it.
    tcpSocket.keepAlive(this.handshake.fd, true);
    this.poller.watch(this.handshake.fd, READABLE, () => this.hear());
  }

  private hear(): void {
    const heard = this.handshake.readNumber();
    if (this.handshake.failure !== undefined) return this.end(this.handshake.failure);
    if (heard === undefined) return;
    if (heard === NOT_NOW) return this.end(undefined);
    if (this.awaiting === 'challenge') {
      this.handshake.sendNumber(this.arbiter.serial);
      return this.await('verdict');
    }
    const serial = this.arbiter.lower ? this.arbiter.judge(heard) : heard;
    if (this.arbiter.lower) this.handshake.sendNumber(serial);
    if (serial === NOT_NOW || this.handshake.failure !== undefined) return this.end(this.handshake.failure);
    tcpSocket.keepAlive(this.handshake.fd, false);
    this.poller.unwatch(this.handshake.fd);
    this.arbiter.won(this, serial);
  }

  private end(reason: string | undefined): void {
    this.close();
    this.arbiter.ended(this, reason);
  }
}
