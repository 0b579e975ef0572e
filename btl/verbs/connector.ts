// Keeps one rail supplied with a working queue pair.
//
// An end that wants one makes it and sends an offer. The other end joins it to its own, making a new one if that is
// joined to an older offer, and answers with that. So two ends that offer at once join the same two. The end
// that offered then tests the path, and so does the other. Whichever end drops its pair of its own accord offers again.
import { READABLE } from '../../lib/base/poller.js';
import { describeErrno } from '../../lib/base/sockets.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext } from '../btl.js';
import type { Exchanges, Outcome } from '../net/exchange.js';
import type { Join } from './gids.js';
import { native } from './native.js';
import { type Answer, failureIn, type Offer, offerIn } from './offer.js';
import type { QueuePair } from './queue-pair.js';

const FIRST_RETRY_MS = 50;
const SLOWEST_RETRY_MS = 400;

/** The rail, as its connector sees it. */
export interface Owner {
  readonly peer: number;
  readonly join: Join;
  /** Why the rail is down, if it is. */
  readonly failure: string | undefined;
  /** A new pair, or why there can be none. */
  openPair(): QueuePair | string;
  closePair(pair: QueuePair): void;
  markDown(reason: string): void;
  markUp(): void;
}

export class Connector {
  private pair: QueuePair | undefined = undefined;
  private epoch: number = 0;
  /** The latest of the peer's offers, and whether `pair` is joined to it. */
  private peerEpoch: number = 0;
  private joined: boolean = false;
  /** Readable when the adapter has the path, else -1. */
  private connectFd: number = -1;
  private peerListens: boolean = false;
  private retryMs: number = FIRST_RETRY_MS;
  private readonly timer: Timer;
  private readonly doubtTimer: Timer;
  private readonly channel: number;

  /** @param peerCredits How many receive buffers the peer grants a new connection. */
  constructor(
    private readonly owner: Owner,
    private readonly context: BtlContext,
    private readonly exchanges: Exchanges,
    private readonly peerCredits: number,
  ) {
    this.timer = context.timers.create(() => this.offer());
    this.doubtTimer = context.timers.create(() => this.doubtFailure());
    this.channel = context.rank < owner.peer ? owner.join.local : owner.join.remote;
  }

  /** Connects, unless that is under way. */
  want(): void {
    if (this.pair === undefined && !this.timer.pending) this.timer.start(0);
  }

  /** Cuts short the wait before the next try. */
  hurry(): void {
    if (this.timer.pending) this.timer.start(0);
  }

  /** Replaces the pair, with no word of a failure. */
  restart(): void {
    this.drop();
    this.timer.start(0);
  }

  fail(reason: string): void {
    this.drop();
    this.owner.markDown(reason);
    this.timer.start(this.retryMs);
    this.retryMs = Math.min(2 * this.retryMs, SLOWEST_RETRY_MS);
  }

  succeeded(): void {
    this.retryMs = FIRST_RETRY_MS;
  }

  /** The peer's pair is joined to this one, so a path test that fails now says something about the path. */
  peerHeard(): void {
    this.peerListens = true;
    this.testPathIfReady();
  }

  answer(offer: Offer): Answer {
    if (offer.epoch < this.peerEpoch) return { failure: 'the offer came late' };
    if (!this.joined || offer.epoch !== this.peerEpoch) {
      if (this.joined) this.drop();
      if (offer.failure !== undefined) this.owner.markDown(offer.failure);
      const failure = this.open() ?? this.join(offer);
      if (failure !== undefined) {
        this.fail(failure);
        return { failure };
      }
    }
    return this.describe(undefined);
  }

  drop(): void {
    const { pair } = this;
    this.timer.stop();
    this.doubtTimer.stop();
    if (this.connectFd >= 0) this.context.poller.unwatch(this.connectFd);
    this.connectFd = -1;
    this.joined = this.peerListens = false;
    this.pair = undefined;
    if (pair !== undefined) this.owner.closePair(pair);
  }

  private open(): string | undefined {
    this.timer.stop();
    if (this.pair !== undefined) return undefined;
    const pair = this.owner.openPair();
    if (typeof pair === 'string') return pair;
    this.pair = pair;
    this.epoch++;
    return undefined;
  }

  private describe(failure: string | undefined): Offer {
    const endpoint = this.pair!.endpoint.toString('base64');
    return { port: this.owner.join.local, epoch: this.epoch, endpoint, failure };
  }

  private offer(): void {
    const failure = this.open();
    if (failure !== undefined) return this.fail(failure);
    const { pair, owner } = this;
    if (owner.failure !== undefined) this.doubtTimer.start((this.context.settings.giveUp * 1000) / 2);
    this.exchanges.ask(owner.peer, this.channel, this.describe(owner.failure), (outcome) => {
      if (this.pair === pair) this.hear(outcome);
    });
  }

  /** Only the peer can show that the rail is mended. While it computes, that must not run out the time to give up. */
  private doubtFailure(): void {
    if (this.owner.failure === undefined) return;
    if (this.exchanges.reached(this.owner.peer, this.channel)) this.owner.markUp();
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

  private join({ epoch, endpoint }: Offer): string | undefined {
    const pair = this.pair!;
    const fd = native.connect(pair.handle, Buffer.from(endpoint, 'base64'));
    if (fd < 0) return `the queue pair does not connect (${describeErrno(fd)})`;
    pair.credits = this.peerCredits;
    this.peerEpoch = epoch;
    this.joined = true;
    this.connectFd = fd;
    this.context.poller.watch(fd, READABLE, () => {
      this.context.poller.unwatch(fd);
      this.connectFd = -1;
      const result = native.connected(pair.handle);
      if (result < 0) this.fail(`the adapter finds no path to the peer (${describeErrno(result)})`);
      else this.testPathIfReady();
    });
    return undefined;
  }

  private testPathIfReady(): void {
    if (this.joined && this.peerListens && this.connectFd < 0) this.pair!.testPath();
  }
}
