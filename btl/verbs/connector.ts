// Keeps one rail supplied with a working connection.
//
// An end that wants one makes it and sends an offer. The other end joins it to its own, making a new one if that is
// joined to an older offer, and answers with that. So two ends that offer at once join the same two. The end
// that offered then tests the path, and so does the other. Whichever end drops its connection of its own accord offers again.
import { PathRetries, SILENT_TEST_MS, SLOWEST_RETRY_MS } from '../../lib/base/path-retries.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext } from '../btl.js';
import type { Exchanges, Outcome } from '../net/exchange.js';
import { connect } from './connect.js';
import { Size } from './native.js';
import { type Answer, type Ends, failureIn, type Offer, offerIn } from './offer.js';
import type { Connection } from './connection.js';

/** The peer's own test, if it gets through, says far sooner that it is ready. */
const UNHEARD_MS = 500;
/** Queue pairs take milliseconds to make, so a peer that is not trusted gets new ones no more often. */
const GUARDED_PACE_MS = 50;

/** The rail, as its connector sees it. */
export interface Owner {
  readonly peer: number;
  /** The rail's place in the list that both ends have. */
  readonly place: number;
  /** Whether another rail reaches the peer. */
  readonly spare: boolean;
  /** Why the rail is down, if it is. */
  readonly failure: string | undefined;
  /** A new connection, or why there can be none. */
  openConnection(): Connection | string;
  closeConnection(connection: Connection): void;
  describe(connection: Connection): Ends;
  markDown(reason: string): void;
  markUp(): void;
}

export class Connector {
  private connection: Connection | undefined = undefined;
  private epoch: number = 0;
  /** The latest of the peer's offers, and whether `connection` is joined to it. */
  private peerEpoch: number = 0;
  private joined: boolean = false;
  /** Set while the adapter looks for the path. */
  private stopJoining: (() => void) | undefined = undefined;
  /** Answers the peer's offer. A path test that came before the adapter had the path would be lost, for an ack timeout. */
  private heldAnswer: (() => void) | undefined = undefined;
  private peerListens: boolean = false;
  private asking: boolean = false;
  private testKey: Uint8Array = new Uint8Array(0);
  private packetBytes: number = 0;
  private readonly retries: PathRetries = new PathRetries();
  private readonly timer: Timer;
  private readonly doubtTimer: Timer;
  private readonly testTimer: Timer;
  private testBegun: boolean = false;
  private mayOpenAt: number = -Infinity;
  /** Answers the latest offer that came too soon. */
  private putOff: (() => void) | undefined = undefined;
  private readonly paceTimer: Timer;

  constructor(
    private readonly owner: Owner,
    private readonly context: BtlContext,
    private readonly exchanges: Exchanges,
  ) {
    this.timer = context.timers.create(() => this.offer());
    this.paceTimer = context.timers.create(() => this.putOff?.());
    this.doubtTimer = context.timers.create(() => this.doubtFailure());
    this.testTimer = context.timers.create(() =>
      owner.markDown(
        `the path test has had no answer for ${SILENT_TEST_MS / 1000} s${this.connection!.hint}`,
      ),
    );
  }

  /** Connects, unless that is under way. */
  want(): void {
    if (this.timer.pending || this.asking || this.peerListens) return;
    this.timer.start(this.connection === undefined ? 0 : UNHEARD_MS);
  }

  /** Cuts short the wait before the next try. */
  hurry(): void {
    if (this.timer.pending) this.timer.start(0);
  }

  /** Replaces the connection, with no word of a failure. */
  restart(): void {
    this.drop();
    this.timer.start(this.paceMs);
  }

  fail(reason: string): void {
    this.drop();
    this.owner.markDown(reason);
    this.timer.start(this.retries.failed(this.owner.spare));
  }

  succeeded(): void {
    this.retries.succeeded();
    this.testTimer.stop();
  }

  /** The peer's connection is joined to this one, so a path test that fails now says something about the path. */
  peerHeard(): void {
    this.peerListens = true;
    this.timer.stop();
    this.testPathIfReady();
  }

  answer(offer: Offer, reply: (answer: Answer) => void): void {
    this.paceTimer.stop();
    if (offer.epoch < this.peerEpoch) return reply({ failure: 'the offer came late' });
    if (!this.joined || offer.epoch !== this.peerEpoch) {
      if ((this.joined || this.connection === undefined) && this.paceMs > 0) {
        this.putOff = () => this.answer(offer, reply);
        return this.paceTimer.start(this.paceMs);
      }
      if (this.joined) this.drop();
      if (offer.failure !== undefined) this.owner.markDown(offer.failure);
      const failure = this.open() ?? this.join(offer);
      if (failure !== undefined) {
        this.fail(failure);
        return reply({ failure });
      }
    }
    const answer = this.describe(undefined);
    if (this.stopJoining === undefined) reply(answer);
    else this.heldAnswer = () => reply(answer);
  }

  close(): void {
    this.paceTimer.stop();
    this.drop();
  }

  drop(): void {
    const { connection } = this;
    this.timer.stop();
    this.doubtTimer.stop();
    this.testTimer.stop();
    this.stopJoining?.();
    this.endJoining();
    this.joined = this.peerListens = this.asking = this.testBegun = false;
    this.connection = undefined;
    if (connection !== undefined) this.owner.closeConnection(connection);
  }

  /** How long new queue pairs must wait. One look-up of a path is under way at a time, since each takes a thread. */
  private get paceMs(): number {
    if (this.context.guarded !== true) return 0;
    return this.stopJoining ? GUARDED_PACE_MS : Math.max(this.mayOpenAt - this.context.timers.now(), 0);
  }

  private open(): string | undefined {
    this.timer.stop();
    if (this.connection !== undefined) return undefined;
    this.mayOpenAt = this.context.timers.now() + GUARDED_PACE_MS;
    const connection = this.owner.openConnection();
    if (typeof connection === 'string') return connection;
    this.connection = connection;
    this.epoch++;
    return undefined;
  }

  private describe(failure: string | undefined): Offer {
    return { ...this.owner.describe(this.connection!), rail: this.owner.place, epoch: this.epoch, failure };
  }

  private offer(): void {
    const failure = this.open();
    if (failure !== undefined) return this.fail(failure);
    const { connection, owner } = this;
    if (owner.failure !== undefined) this.doubtTimer.start((this.context.settings.giveUp * 1000) / 2);
    this.asking = true;
    this.exchanges.ask(owner.peer, owner.place, this.describe(owner.failure), (outcome) => {
      if (this.connection === connection) this.hear(outcome);
    });
  }

  /** Only the peer can show that the rail is mended. While it computes, that must not run out the time to give up. */
  private doubtFailure(): void {
    if (this.owner.failure === undefined) return;
    if (this.exchanges.reached(this.owner.peer, this.owner.place)) this.owner.markUp();
    else this.doubtTimer.start(SLOWEST_RETRY_MS);
  }

  private hear(outcome: Outcome): void {
    if (outcome.failure !== undefined) {
      // The peer's own offer may have got through.
      if (!this.peerListens) this.fail(`no handshake over TCP: ${outcome.failure}`);
      return;
    }
    const offer = offerIn(outcome.answer);
    if (offer === undefined) return this.fail(failureIn(outcome.answer) ?? 'the peer refused the connection');
    if (this.joined && offer.epoch !== this.peerEpoch) return this.restart();
    const failure = this.joined ? undefined : this.join(offer);
    if (failure === undefined) this.peerHeard();
    else this.fail(failure);
  }

  private join({ epoch, endpoint, testKey, credits }: Offer): string | undefined {
    const connection = this.connection!;
    const joining = connect(this.context.poller, connection.handle, endpoint, (outcome) => {
      this.endJoining();
      if (typeof outcome === 'string') return this.fail(outcome);
      this.packetBytes = outcome;
      this.testPathIfReady();
    });
    if (typeof joining === 'string') return joining;
    connection.small.credits = credits[Size.Small];
    connection.large.credits = credits[Size.Large];
    this.testKey = Buffer.from(testKey, 'base64');
    this.peerEpoch = epoch;
    this.joined = true;
    this.stopJoining = joining;
    return undefined;
  }

  private endJoining(): void {
    this.heldAnswer?.();
    this.stopJoining = this.heldAnswer = undefined;
  }

  private testPathIfReady(): void {
    if (!this.joined || !this.peerListens || this.stopJoining !== undefined || this.testBegun) return;
    this.testBegun = true;
    this.testTimer.start(SILENT_TEST_MS);
    this.connection!.testPath(this.testKey, this.packetBytes);
  }
}
