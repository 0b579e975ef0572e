import { WRITABLE } from '../../lib/base/poller.js';
import { describeErrno, sockets } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext } from '../btl.js';
import { type Arbiter, Attempt, NOT_NOW } from './attempt.js';
import { type Greeting, Handshake, REJECTED } from './handshake.js';
import type { Path, Route } from './paths.js';

/** These are called from the poller or a timer, never from inside a method of the link. */
export interface DialerEvents {
  /** Hands over an authenticated socket. The peer has given up any earlier one, so close that. */
  connected(fd: number): void;
  /** Every route has failed, by the kernel's word. Dialing goes on, so this repeats. */
  failed(reason: string): void;
  /** The peer's host answers, but the peer is too busy to finish the handshake. This repeats too. */
  reachable(): void;
}

/** Finds the link that a peer is dialing, building it if need be. */
export type DialerFinder = (peer: number, channel: number) => Dialer | undefined;

/** A fresh dial this often sees a repair sooner than the kernel's doubling retries would. */
const DIAL_EVERY_MS = 250;
/** Long enough for the kernel to repeat a lost SYN. */
const DIAL_PATIENCE_MS = 1250;
const RETRY_SOON_MS = 20;
const UNLIKELY_DIAL_EVERY_MS = 10_000;
/** A listener short of room drops a peer that was slow to greet, so one rejection proves nothing. */
const REJECTIONS_TO_FAIL = 3;
/** More than a peer ever has open, so only replayed greetings meet this. */
const MOST_ANSWERS = 16;

/** Gets one connection to one peer, whichever end dials, and another whenever that is lost. */
export class Dialer implements Arbiter {
  readonly lower: boolean;
  serial: number = 0;
  /** Says that a path which is only a guess is not needed just now, so that it is dialed seldom. */
  spare: boolean = false;
  private connected: boolean = false;
  private wanted: boolean = false;
  private failing: boolean = false;
  private rejections: number = 0;
  private nextRoute: number = 0;
  private readonly dials: Map<Attempt, { route: Route; startedAt: number }> = new Map();
  private readonly answers: Set<Attempt> = new Set();
  private readonly errors: Map<Route, string> = new Map();
  private readonly timer: Timer;

  /** @param summon At an end that never dials: asks the peer to, and says whether the peer's host can be reached. */
  constructor(
    private readonly context: BtlContext,
    private readonly greeting: Greeting,
    private readonly path: Path,
    private readonly events: DialerEvents,
    private readonly summon?: () => boolean,
  ) {
    this.lower = greeting.from < greeting.to;
    this.timer = context.timers.create(() => this.tick());
  }

  /** Dials until there is a connection. Further calls change nothing. */
  connect(delayMs: number = 0): void {
    if (this.wanted || this.connected) return;
    this.wanted = true;
    this.timer.start(delayMs > 0 ? delayMs : DIAL_EVERY_MS);
    if (delayMs === 0) this.dial();
  }

  /** Says that the socket which was handed over is closed. Nothing is dialed until `connect`. */
  lost(): void {
    this.connected = false;
  }

  /** Ends every attempt. The socket that was handed over is its owner's to close. */
  close(): void {
    this.stopDialing();
    for (const attempt of this.answers) attempt.close();
    this.answers.clear();
  }

  /** Whether the peer's kernel has taken a dial, on `route` if one is given, so that only the peer is awaited. */
  reached(route?: Route): boolean {
    return [...this.dials].some(([attempt, dial]) => attempt.reached && (route ?? dial.route) === dial.route);
  }

  /** Takes a connection whose greeting named this link. */
  answer(handshake: Handshake): void {
    const attempt = new Attempt(this.context.poller, this, handshake);
    if (this.answers.size >= MOST_ANSWERS) {
      const [oldest] = this.answers;
      this.answers.delete(oldest);
      oldest.close();
    }
    this.answers.add(attempt);
    attempt.answer();
  }

  judge(seen: number): number {
    // A peer that has not seen the present connection yet soon will. One that has, and still dials, has lost it.
    return this.connected && seen < this.serial ? NOT_NOW : Math.max(seen, this.serial) + 1;
  }

  won(attempt: Attempt, serial: number): void {
    this.answers.delete(attempt);
    const dial = this.dials.get(attempt);
    this.dials.delete(attempt);
    if (serial <= this.serial) return attempt.close();
    if (dial !== undefined) this.nextRoute = this.path.routes.indexOf(dial.route);
    this.serial = serial;
    this.connected = true;
    this.stopDialing();
    this.events.connected(attempt.handshake.fd);
  }

  ended(attempt: Attempt, reason: string | undefined): void {
    this.answers.delete(attempt);
    const dial = this.dials.get(attempt);
    if (dial === undefined) return;
    this.dials.delete(attempt);
    if (reason === undefined || (reason === REJECTED && ++this.rejections < REJECTIONS_TO_FAIL)) {
      return this.timer.start(RETRY_SOON_MS);
    }
    this.errors.set(dial.route, reason);
    if (this.errors.size < this.path.routes.length) this.timer.start(0);
    this.report();
  }

  private stopDialing(): void {
    this.timer.stop();
    for (const attempt of this.dials.keys()) attempt.close();
    this.dials.clear();
    this.errors.clear();
    this.wanted = this.failing = false;
    this.rejections = 0;
  }

  private dial(): void {
    if (this.summon !== undefined) return void this.summon();
    const { routes } = this.path;
    const route = routes[this.nextRoute];
    this.nextRoute = (this.nextRoute + 1) % routes.length;
    if (this.reached(route)) return;
    const fd = sockets.connectTcp(route.address, route.port, route.source, route.device);
    if (fd < 0) return void this.errors.set(route, describeErrno(fd));
    const attempt = new Attempt(this.context.poller, this, new Handshake(fd, this.context.secret()));
    this.dials.set(attempt, { route, startedAt: this.context.timers.now() });
    attempt.dial(this.greeting);
  }

  private awaitDial(summon: () => boolean): void {
    this.timer.start(DIAL_EVERY_MS);
    if (summon()) this.events.reachable();
    else this.events.failed('the caller has not dialed again');
  }

  private tick(): void {
    if (this.summon !== undefined) return this.awaitDial(this.summon);
    const now = this.context.timers.now();
    let waitingOnPeer = false;
    for (const [attempt, { route, startedAt }] of this.dials) {
      if (attempt.reached) {
        waitingOnPeer ||= now - startedAt >= DIAL_EVERY_MS;
      } else if (
        now - startedAt >= DIAL_PATIENCE_MS &&
        sockets.waitFor(attempt.handshake.fd, WRITABLE, 0) === 0
      ) {
        attempt.close();
        this.dials.delete(attempt);
        this.errors.set(route, 'no answer');
      }
    }
    const unlikely = this.spare && this.serial === 0 && !this.path.direct && this.failing;
    this.timer.start(unlikely ? UNLIKELY_DIAL_EVERY_MS : DIAL_EVERY_MS);
    this.dial();
    if (!waitingOnPeer) return this.report();
    this.errors.clear();
    this.failing = false;
    this.events.reachable();
  }

  private report(): void {
    if (this.errors.size < this.path.routes.length || this.reached()) return;
    this.failing = true;
    const reasons = [...this.errors].map(
      ([{ address, port }, reason]) => `${address} port ${port} (${reason})`,
    );
    this.events.failed(`cannot connect to ${reasons.join(' or ')}`);
  }
}
