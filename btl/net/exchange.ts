// One question and one answer, as JSON, over a connection that lasts no longer. verbs sets up its queue pairs so.
import { crc32c } from '../../lib/base/crc.js';
import { type Poller, READABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';
import type { BtlContext } from '../btl.js';
import { type Dialer, type DialerEvents, Network, type NetworkAddress, type Path } from './index.js';
import { tcpSocket } from './native.js';

/** Every message is padded to this size, so that no length comes from the wire. A new connection takes it whole. */
const MESSAGE_BYTES = 2048;
const SUM_BYTES = 4;

export type Outcome = { answer: unknown; failure?: undefined } | { failure: string };
export type Serve = (peer: number, question: unknown, reply: (answer: unknown) => void) => void;

export interface Exchanges {
  /** Goes on the rank's card. A connection has none. */
  readonly address: NetworkAddress | undefined;
  /** @param serve Replies, at once or later, to a peer's question, whose shape it must check. */
  start(serve: Serve): void;
  reaches(peer: number): boolean;
  /**
   * Asks a peer that it `reaches`, and waits for as long as that peer computes.
   * `done` runs once, never inside this call, and not after another question on the channel or `forget`.
   */
  ask(peer: number, channel: number, question: unknown, done: (outcome: Outcome) => void): void;
  /** Whether a question on the channel has got as far as the peer's kernel, and awaits only the peer. */
  reached(peer: number, channel: number): boolean;
  forget(peer: number): void;
  close(): void;
}

function encode(value: unknown): Buffer {
  const text = JSON.stringify(value ?? null);
  if (Buffer.byteLength(text) > MESSAGE_BYTES - SUM_BYTES) throw new Error(`too long to exchange: ${text}`);
  const message = Buffer.alloc(MESSAGE_BYTES, ' ');
  message.write(text, SUM_BYTES);
  message.writeInt32LE(crc32c(0, message, SUM_BYTES, MESSAGE_BYTES - SUM_BYTES));
  return message;
}

function decode(message: Buffer): Outcome {
  if (message.readInt32LE() !== crc32c(0, message, SUM_BYTES, MESSAGE_BYTES - SUM_BYTES)) {
    return { failure: 'the handshake was damaged on its way' };
  }
  try {
    return { answer: JSON.parse(message.toString('utf8', SUM_BYTES)) };
  } catch {
    return { failure: 'the handshake was malformed' };
  }
}

/** One end of the exchanges that one rank starts on one channel. */
class Line implements DialerEvents {
  readonly dialer: Dialer;
  /** Sent as soon as there is a connection, at the end that asks. */
  question: Buffer | undefined = undefined;
  heard: ((outcome: Outcome) => void) | undefined = undefined;
  private fd: number = -1;

  constructor(
    private readonly poller: Poller,
    makeDialer: (events: DialerEvents) => Dialer,
  ) {
    this.dialer = makeDialer(this);
  }

  get reached(): boolean {
    return this.fd >= 0 || this.dialer.reached();
  }

  connected(fd: number): void {
    this.closeSocket();
    this.fd = fd;
    tcpSocket.keepAlive(fd, true);
    if (this.question !== undefined) this.say(this.question);
    const message = Buffer.alloc(MESSAGE_BYTES);
    let filled = 0;
    this.poller.watch(fd, READABLE, () => {
      const count = sockets.read(fd, message, filled, MESSAGE_BYTES - filled);
      if (count === WOULD_BLOCK) return;
      if (count <= 0)
        return this.failed(count === 0 ? 'the peer closed the handshake' : describeErrno(count));
      filled += count;
      if (filled === MESSAGE_BYTES) this.heard?.(decode(message));
    });
  }

  failed(failure: string): void {
    this.heard?.({ failure });
  }

  reachable(): void {}

  say(message: Buffer): void {
    if (this.fd >= 0) sockets.write(this.fd, message, 0, message.length);
  }

  hangUp(): void {
    this.dialer.lost();
    this.closeSocket();
  }

  close(): void {
    this.dialer.close();
    this.hangUp();
  }

  private closeSocket(): void {
    if (this.fd < 0) return;
    this.poller.unwatch(this.fd);
    sockets.close(this.fd);
    this.fd = -1;
  }
}

/** A job's, each on a connection of its own to any of the peer's addresses. */
export class DialedExchanges implements Exchanges {
  readonly address: NetworkAddress;
  private readonly network: Network;
  private readonly lines: Map<number, Map<number, Line>> = new Map();

  /** @param addressOf Takes a peer's `address` from its card. */
  constructor(
    private readonly context: BtlContext,
    private readonly addressOf: (peer: number) => NetworkAddress | undefined,
  ) {
    this.network = new Network(context, 'verbs');
    this.address = this.network.address;
  }

  start(serve: Serve): void {
    this.network.start((peer, id) => {
      const line = this.lineTo(peer, id);
      if (line === undefined || id % 2 === this.sideOf(peer)) return undefined;
      line.heard = (outcome) => {
        if (outcome.failure !== undefined) return line.hangUp();
        const { serial } = line.dialer;
        serve(peer, outcome.answer, (answer) => {
          // The peer has asked something else since.
          if (line.dialer.serial !== serial) return;
          line.say(encode(answer));
          line.hangUp();
        });
      };
      return line.dialer;
    });
  }

  reaches(peer: number): boolean {
    return this.pathTo(peer) !== undefined;
  }

  ask(peer: number, channel: number, question: unknown, done: (outcome: Outcome) => void): void {
    const line = this.lineTo(peer, channel * 2 + this.sideOf(peer));
    if (line === undefined) throw new Error(`there is no line to rank ${peer}`);
    line.close();
    line.question = encode(question);
    line.heard = (outcome) => {
      line.close();
      done(outcome);
    };
    line.dialer.connect();
  }

  reached(peer: number, channel: number): boolean {
    return this.lines.get(peer)?.get(channel * 2 + this.sideOf(peer))?.reached ?? false;
  }

  forget(peer: number): void {
    for (const line of this.lines.get(peer)?.values() ?? []) line.close();
    this.lines.delete(peer);
  }

  close(): void {
    for (const peer of this.lines.keys()) this.forget(peer);
    this.network.close();
  }

  /** Each end asks on lines of its own, so both may ask at once. */
  private sideOf(peer: number): number {
    return Number(this.context.rank > peer);
  }

  private pathTo(peer: number): Path | undefined {
    const address = this.addressOf(peer);
    const paths = address === undefined ? [] : this.network.pathsTo(peer, address);
    return paths.length > 0 ? { ...paths[0], routes: paths.flatMap(({ routes }) => routes) } : undefined;
  }

  private lineTo(peer: number, id: number): Line | undefined {
    const lines = this.lines.get(peer) ?? new Map<number, Line>();
    this.lines.set(peer, lines);
    const path = lines.has(id) ? undefined : this.pathTo(peer);
    if (path !== undefined) {
      lines.set(id, new Line(this.context.poller, (events) => this.network.dialer(peer, id, path, events)));
    }
    return lines.get(id);
  }
}
