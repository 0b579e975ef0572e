// Opening a control channel. Each end signs a nonce of the other's, and the listener signs nothing for a stranger.
//
//   greeting >   < service and version   proof >   < welcome
import { constants } from 'node:os';
import { HawserError } from '../../lib/base/errors.js';
import { READABLE, WRITABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import { ControlChannel, type Protocol, showName, type SocketName } from './control.js';
import { FOREIGN, type Greeting, Handshake, REJECTED, SERVICES, WRONG_SECRET } from './handshake.js';
import { Listener, type ListenerHost } from './listener.js';
import { tcpSocket } from './native.js';

const SHORTEST_SECRET = 16;
/** A listener short of room drops a caller that was slow, so one hang-up proves nothing. */
const HANG_UPS_TO_FAIL = 6;
const RETRY_MS = 10;

/** Gives a copy of a secret's bytes, or throws. `name` is what the user calls it. */
export function checkSecret(secret: unknown, name: string = 'secret'): Uint8Array {
  const given = typeof secret === 'string' || secret instanceof Uint8Array;
  const bytes = Buffer.from(given ? secret : '');
  if (bytes.length >= SHORTEST_SECRET) return bytes;
  const problem = given ? `has only ${bytes.length} bytes` : 'is required, as a string or a Uint8Array';
  throw new HawserError(
    'HAWSER_INVALID_ARGUMENT',
    `${name} ${problem}: it needs ${SHORTEST_SECRET} random bytes or more, as from "openssl rand -hex 16"`,
  );
}

/** The address is numeric. */
export interface ControlAddress extends SocketName {
  readonly secret: Uint8Array;
  readonly protocol: Protocol;
}

/** For a port that also serves parties with secrets of their own, each known by the `from` of its greetings. */
export interface Parties {
  secretOf(party: number): Uint8Array | undefined;
  /** Takes over a connection that is not a control channel. */
  greeted(handshake: Handshake, greeting: Greeting): void;
}

function isControl({ service }: Greeting): boolean {
  return SERVICES[service] === 'connection' || SERVICES[service] === 'job';
}

/**
 * Listens at once, or throws HAWSER_SYSTEM. Port 0 picks a free one. Closing the listener leaves its channels open.
 * @param opened Hears of each caller that has proved its secret. `party` is 0 for the secret given here.
 */
export function listenForControl(
  host: ListenerHost,
  at: ControlAddress,
  opened: (channel: ControlChannel, party: number) => void,
  parties?: Parties,
): Listener {
  const { protocol } = at;
  const fd = sockets.listenTcp(at.address, at.port);
  if (fd < 0)
    throw new HawserError('HAWSER_SYSTEM', `cannot listen on ${showName(at)} (${describeErrno(fd)})`);
  const listener: Listener = new Listener(host, [fd], {
    explains: isControl,
    secretFor: (greeting) =>
      greeting.from === 0 && isControl(greeting) ? at.secret : parties?.secretOf(greeting.from),
    greeted(handshake, greeting) {
      if (!isControl(greeting)) return parties!.greeted(handshake, greeting);
      handshake.sendAnswer(SERVICES.indexOf(protocol.service), protocol.version);
      listener.awaitProof(handshake, () => {
        handshake.sendNumber(0);
        const secret = handshake.derive();
        opened(
          new ControlChannel(host.poller, handshake.fd, secret, protocol.maxMessageBytes, false),
          greeting.from,
        );
      });
    },
  });
  listener.start();
  return listener;
}

/** `refused`: nothing listens. `network`: it may pass. `foreign`: not Hawser. `version`: another version or service. */
export type DialFailure = 'refused' | 'network' | 'secret' | 'foreign' | 'version';

/** One of these is called, once, from the poller or a timer. */
export interface DialEvents {
  opened(channel: ControlChannel): void;
  /** The reason does not name the address. */
  failed(reason: string, kind: DialFailure): void;
}

/** One try at a control channel. It waits for as long as the kernel or the listener takes, so give it a time limit. */
export class ControlDial {
  private handshake: Handshake | undefined = undefined;
  private hangUps: number = 0;
  private readonly timer: Timer;

  constructor(
    private readonly host: Pick<ListenerHost, 'poller' | 'timers'>,
    private readonly to: ControlAddress,
    private readonly events: DialEvents,
    private readonly party: number = 0,
  ) {
    this.timer = host.timers.create(() => this.dial());
    this.timer.start(0);
  }

  /** Reports nothing more. A channel that it has opened stays open. */
  cancel(): void {
    this.timer.stop();
    if (this.handshake === undefined) return;
    this.host.poller.unwatch(this.handshake.fd);
    sockets.close(this.handshake.fd);
    this.handshake = undefined;
  }

  private dial(): void {
    const { address, port, secret, protocol } = this.to;
    const fd = sockets.connectTcp(address, port, '', '');
    if (fd < 0) return this.unconnected(fd);
    const handshake = (this.handshake = new Handshake(fd, secret));
    this.host.poller.watch(fd, WRITABLE, () => {
      const error = sockets.socketError(fd);
      if (error < 0) return this.unconnected(error);
      tcpSocket.keepAlive(fd, true);
      handshake.sendGreeting({
        ...{ service: SERVICES.indexOf(protocol.service), channel: 0 },
        ...{ from: this.party, fromIncarnation: 0, to: 0, toIncarnation: 0 },
      });
      this.host.poller.watch(fd, READABLE, () => this.hearAnswer(handshake));
    });
  }

  private hearAnswer(handshake: Handshake): void {
    const { service, version } = this.to.protocol;
    const answer = handshake.readAnswer();
    if (answer === undefined) return this.check(handshake);
    if (SERVICES[answer.service] !== service)
      return this.fail(`it listens for a ${SERVICES[answer.service]}, not for a ${service}`, 'version');
    if (answer.version !== version)
      return this.fail(`it has wire version ${answer.version}, and this Hawser has ${version}`, 'version');
    handshake.sendNumber(0);
    this.host.poller.watch(handshake.fd, READABLE, () => this.hearWelcome(handshake));
  }

  private hearWelcome(handshake: Handshake): void {
    if (handshake.readNumber() === undefined) return this.check(handshake);
    this.handshake = undefined;
    const { maxMessageBytes } = this.to.protocol;
    this.events.opened(
      new ControlChannel(this.host.poller, handshake.fd, handshake.derive(), maxMessageBytes, true),
    );
  }

  private check({ failure }: Handshake): void {
    if (failure === undefined) return;
    if (failure !== REJECTED)
      return this.fail(
        failure,
        failure === WRONG_SECRET ? 'secret' : failure === FOREIGN ? 'foreign' : 'network',
      );
    if (++this.hangUps === HANG_UPS_TO_FAIL)
      return this.fail('it hangs up without an answer, so it is not Hawser or is overrun', 'network');
    this.cancel();
    this.timer.start(RETRY_MS * 2 ** this.hangUps * Math.random());
  }

  private unconnected(error: number): void {
    if (error === -constants.errno.ECONNRESET) this.handshake!.failure = REJECTED;
    if (this.handshake?.failure !== undefined) return this.check(this.handshake);
    this.fail(describeErrno(error), error === -constants.errno.ECONNREFUSED ? 'refused' : 'network');
  }

  private fail(reason: string, kind: DialFailure): void {
    this.cancel();
    this.events.failed(reason, kind);
  }
}
