// A listening port. Whatever connects is a stranger until it has sent a greeting signed with a secret.
import { constants } from 'node:os';
import { HawserError } from '../../lib/base/errors.js';
import { READABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext } from '../btl.js';
import { type Greeting, Handshake, type SecretFinder } from './handshake.js';

// A real peer that is dropped by either limit dials again, and no failure is reported.
const MOST_STRANGERS = 128;
const STRANGER_PATIENCE_MS = 5000;
/** So that a flood cannot keep the rank from its messages. */
const ACCEPTS_AT_ONCE = 32;
const PAUSE_MS = 200;
const EPHEMERAL_TRIES = 16;
const { EADDRINUSE, EACCES, EMFILE, ENFILE } = constants.errno;

/** Listens on every address at one port, or gives the first failure. */
function listenAt(addresses: readonly string[], wantedPort: number): number[] | number {
  const fds: number[] = [];
  for (const address of addresses) {
    const fd = sockets.listenTcp(address, fds.length > 0 ? sockets.localPort(fds[0]) : wantedPort);
    if (fd < 0) {
      for (const opened of fds) sockets.close(opened);
      return fd;
    }
    fds.push(fd);
  }
  return fds;
}

/** Opens a rank's port, as --port-range allows. */
export function listenInRange(addresses: readonly string[], { settings, rank, host }: BtlContext): number[] {
  if (addresses.length === 0) return [];
  const range = settings.portRange;
  const tries = range === undefined ? EPHEMERAL_TRIES : range.high - range.low + 1;
  let result: number[] | number = 0;
  for (let step = 0; step < tries; step++) {
    result = listenAt(addresses, range === undefined ? 0 : range.low + ((rank + step) % tries));
    if (typeof result !== 'number') return result;
    if (result !== -EADDRINUSE && result !== -EACCES) break;
  }
  const cause = describeErrno(result);
  if (range === undefined) {
    const message = `cannot listen on ${addresses.join(', ')} (${cause})`;
    throw new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', message);
  }
  throw new HawserError(
    'HAWSER_INVALID_SETTING',
    `rank ${rank} on ${host} can listen on no port of --port-range ${range.low}-${range.high} (${cause}): ` +
      'the range needs a free port for each rank of a host',
  );
}

export type ListenerHost = Pick<BtlContext, 'poller' | 'timers' | 'warn'>;

export interface Reception {
  readonly secretFor: SecretFinder;
  /** Takes over the connection. */
  greeted(handshake: Handshake, greeting: Greeting): void;
  /** Whether the sender of a badly signed greeting is told so. */
  explains?(greeting: Greeting): boolean;
}

interface Stranger {
  readonly cameAt: number;
  /** Set once it has greeted, if it has more to prove. */
  readonly proved: (() => void) | undefined;
}

export class Listener {
  readonly port: number;
  /** Oldest first. */
  private readonly strangers: Map<Handshake, Stranger> = new Map();
  private readonly expiry: Timer;
  private readonly pause: Timer;
  private warned: boolean = false;

  /** @param fds Listening sockets with one port number, which it closes. */
  constructor(
    private readonly context: ListenerHost,
    private fds: readonly number[],
    private readonly reception: Reception,
  ) {
    this.port = this.fds.length > 0 ? sockets.localPort(this.fds[0]) : 0;
    this.expiry = context.timers.create(() => this.expire());
    this.pause = context.timers.create(() => this.start());
  }

  start(): void {
    for (const fd of this.fds) this.context.poller.watch(fd, READABLE, () => this.accept(fd));
  }

  /** A greeting may be a recording, so its sender stays a stranger until it has signed this end's nonce. */
  awaitProof(handshake: Handshake, proved: () => void): void {
    this.detain(handshake, proved);
  }

  close(): void {
    this.expiry.stop();
    this.pause.stop();
    for (const handshake of this.strangers.keys()) this.drop(handshake);
    for (const fd of this.fds) {
      this.context.poller.unwatch(fd);
      sockets.close(fd);
    }
    this.fds = [];
  }

  private accept(listener: number): void {
    for (let count = 0; count < ACCEPTS_AT_ONCE && this.fds.length > 0; count++) {
      const fd = sockets.accept(listener);
      if (fd === WOULD_BLOCK) return;
      if (fd === -EMFILE || fd === -ENFILE) return this.makeRoom(fd);
      if (fd < 0) continue;
      const handshake = new Handshake(fd);
      this.detain(handshake, undefined);
      this.hear(handshake);
      while (this.strangers.size > MOST_STRANGERS) this.dropOldest();
    }
  }

  private detain(handshake: Handshake, proved: Stranger['proved']): void {
    this.strangers.set(handshake, { cameAt: this.context.timers.now(), proved });
    this.context.poller.watch(handshake.fd, READABLE, () => this.hear(handshake));
    if (!this.expiry.pending) this.expiry.start(STRANGER_PATIENCE_MS);
  }

  private hear(handshake: Handshake): void {
    const { reception } = this;
    const { proved } = this.strangers.get(handshake)!;
    const heard = proved ? handshake.readNumber() : handshake.readGreeting(reception.secretFor);
    if (heard !== undefined) {
      this.strangers.delete(handshake);
      if (typeof heard === 'number') proved!();
      else reception.greeted(handshake, heard);
    } else if (handshake.failure !== undefined) {
      if (handshake.unsigned && reception.explains?.(handshake.unsigned)) handshake.sendRefusal();
      this.drop(handshake);
    }
  }

  private makeRoom(error: number): void {
    if (this.strangers.size > 0) return this.dropOldest();
    if (!this.warned)
      this.context.warn(`cannot accept a connection (${describeErrno(error)}): raise "ulimit -n"`);
    this.warned = true;
    for (const fd of this.fds) this.context.poller.unwatch(fd);
    this.pause.start(PAUSE_MS);
  }

  private expire(): void {
    for (const { cameAt } of this.strangers.values()) {
      const leftMs = cameAt + STRANGER_PATIENCE_MS - this.context.timers.now();
      if (leftMs > 0) return this.expiry.start(leftMs);
      this.dropOldest();
    }
  }

  private dropOldest(): void {
    const [oldest] = this.strangers.keys();
    const stranger = this.strangers.get(oldest);
    // Its greeting may have come while this rank was computing.
    this.hear(oldest);
    if (this.strangers.get(oldest) === stranger) this.drop(oldest);
  }

  private drop(handshake: Handshake): void {
    this.strangers.delete(handshake);
    this.context.poller.unwatch(handshake.fd);
    sockets.close(handshake.fd);
  }
}
