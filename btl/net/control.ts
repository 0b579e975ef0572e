// A control channel: signed JSON messages between two processes that have proved a secret to each other.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { type Poller, READABLE, WRITABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';
import { SIGNATURE_BYTES } from './handshake.js';
import { tcpSocket } from './native.js';

const LENGTH_BYTES = 4;
/** So that a flood cannot keep the process from its other work. */
const READS_AT_ONCE = 64;
/** An end that leaves so many of the longest messages unread is cut off. */
const MOST_UNSENT_MESSAGES = 16;

/** What a control channel is for. Both ends must give the same `service` and `version`. */
export interface Protocol {
  readonly service: 'connection' | 'job';
  readonly version: number;
  /** Of a message's JSON. */
  readonly maxMessageBytes: number;
}

/** `ended`: the other end closed it. `broken`: a reset, or its host fell silent. `violated`: it broke the rules. */
export type Closing = 'ended' | 'broken' | 'violated';

/** These are called from the poller, never from inside a method of the channel. */
export interface ControlEvents {
  /** Whatever JSON the other end sent, so check its shape. */
  message(value: unknown): void;
  /** The channel is closed already. */
  closed(reason: string, how: Closing): void;
}

export interface SocketName {
  readonly address: string;
  readonly port: number;
}

function nameOf(fd: number, remote: boolean): SocketName {
  const { address, port } = sockets.nameOf(fd, remote);
  return { address: address.replace(/^::ffff:(?=.*\.)/, ''), port };
}

export function showName({ address, port }: SocketName): string {
  return address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
}

export class ControlChannel {
  readonly local: SocketName;
  readonly remote: SocketName;
  /** May be replaced at any time. Set it before returning to the poller. */
  events: ControlEvents | undefined = undefined;
  private state: 'open' | 'closing' | 'closed' = 'open';
  private readonly head: Buffer = Buffer.alloc(LENGTH_BYTES);
  private input: Buffer = this.head;
  private filled: number = 0;
  private output: Buffer[] = [];
  private unsentBytes: number = 0;
  private writeError: number = 0;
  private sent: number = 0;
  private received: number = 0;

  /** @param secret Known to these two ends alone, and new for each channel. */
  constructor(
    private readonly poller: Poller,
    private readonly fd: number,
    readonly secret: Uint8Array,
    private readonly maxMessageBytes: number,
    private readonly dialed: boolean,
  ) {
    this.local = nameOf(fd, false);
    this.remote = nameOf(fd, true);
    tcpSocket.keepAlive(fd, true);
    this.watch();
  }

  /** Whether the kernel has taken all that was sent, or never will. */
  get flushed(): boolean {
    return this.output.length === 0;
  }

  /** Does nothing once it is closed. */
  send(value: unknown): void {
    if (this.state !== 'open' || this.clogged) return;
    const body = Buffer.from(JSON.stringify(value));
    if (body.length > this.maxMessageBytes) throw new Error(`a control message has ${body.length} bytes`);
    const message = Buffer.concat([this.head, body, this.sign(body, this.dialed, this.sent++)]);
    message.writeUInt32LE(body.length);
    this.output.push(message);
    this.unsentBytes += message.length;
    this.flush();
  }

  /** Reports nothing more, and closes once the kernel has taken what was sent. */
  end(): void {
    if (this.state !== 'open') return;
    this.state = 'closing';
    this.flush();
  }

  /** Closes at once and reports nothing. With `reset`, the other end finds it `broken`. */
  close(reset: boolean = false): void {
    if (this.state === 'closed') return;
    this.state = 'closed';
    this.output = [];
    this.poller.unwatch(this.fd);
    if (reset) tcpSocket.reset(this.fd);
    else sockets.close(this.fd);
  }

  private get clogged(): boolean {
    return this.unsentBytes > MOST_UNSENT_MESSAGES * this.maxMessageBytes;
  }

  /** The direction and the count keep a message from being reflected, repeated or moved. */
  private sign(body: Uint8Array, byDialer: boolean, count: number): Buffer {
    return createHmac('sha256', this.secret).update(`control ${byDialer} ${count} `).update(body).digest();
  }

  private watch(): void {
    this.poller.watch(this.fd, this.flushed ? READABLE : READABLE | WRITABLE, this.handle);
  }

  private flush(): void {
    while (!this.flushed) {
      const [first] = this.output;
      const count = sockets.write(this.fd, first, 0, first.length);
      // A write that fails takes the socket's error with it, and a read would then find an orderly end.
      if (count < 0 && count !== WOULD_BLOCK) this.writeError ||= count;
      if (count < 0) break;
      this.unsentBytes -= count;
      if (count === first.length) this.output.shift();
      else this.output[0] = first.subarray(count);
    }
    if (this.state === 'closing' && this.flushed) this.close();
    else this.watch();
  }

  private readonly handle = (): void => {
    if (this.clogged) return this.fail('it does not read its control channel', 'violated');
    if (!this.flushed) this.flush();
    for (let reads = 0; reads < READS_AT_ONCE && this.state !== 'closed'; reads++) {
      const count = sockets.read(this.fd, this.input, this.filled, this.input.length - this.filled);
      if (count === WOULD_BLOCK) return;
      if (count <= 0) return this.finished(count || this.writeError);
      this.filled += count;
      if (this.filled < this.input.length) continue;
      this.filled = 0;
      if (this.input === this.head) this.expect(this.head.readUInt32LE());
      else this.deliver();
    }
  };

  private finished(error: number): void {
    if (error === 0) this.fail('the other end closed the connection', 'ended');
    else this.fail(describeErrno(error), 'broken');
  }

  private expect(length: number): void {
    if (length <= this.maxMessageBytes) this.input = Buffer.alloc(length + SIGNATURE_BYTES);
    else this.fail(`it announced a control message of ${length} bytes`, 'violated');
  }

  private deliver(): void {
    const { input } = this;
    const body = input.subarray(0, -SIGNATURE_BYTES);
    this.input = this.head;
    if (!timingSafeEqual(input.subarray(body.length), this.sign(body, !this.dialed, this.received++)))
      return this.fail('a control message was damaged or forged', 'broken');
    let value: unknown;
    try {
      value = JSON.parse(body.toString());
    } catch {
      return this.fail('a control message was malformed', 'violated');
    }
    if (this.state === 'open') this.events?.message(value);
  }

  private fail(reason: string, how: Closing): void {
    const heard = this.state === 'open';
    this.close(how !== 'ended');
    if (heard) this.events?.closed(reason, how);
  }
}
