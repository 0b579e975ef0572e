import { hostname } from 'node:os';
import { performance } from 'node:perf_hooks';
import { type Btl, type Card, Commit, type Rail } from '../../../btl/btl.js';
import { createPoller } from '../../base/epoll.js';
import type { Poller } from '../../base/poller.js';
import { Timers } from '../../base/timers.js';
import { SECOND_LOOK_MS } from '../../engine/progress.js';
import type { Subject } from '../subject.js';
import type { Frame, Sender } from './frame.js';
import { type Hearer, Witness } from './witness.js';

export const SIZE = 4;
const HOST = { host: hostname(), hostId: 'conformance' };
/** So that a rail that takes every payload to begin its array is found out. */
const PAYLOAD_OFFSET = 5;

export interface Identity {
  readonly rank: number;
  readonly incarnation: number;
  readonly secret: Buffer;
}

export interface Writing {
  readonly how?: Commit;
  /** Build the payload at `nextPayload`. */
  readonly inPlace?: boolean;
  readonly flush?: boolean;
}

/** A rank that has one transport and nothing above it. It polls and sleeps as the engine does, so a missed wake-up shows. */
export class BareRank implements Hearer {
  readonly rank: number;
  readonly secret: Buffer;
  readonly card: Card;
  readonly cards: Map<number, Card> = new Map();
  readonly btl: Btl;
  readonly witness: Witness;
  readonly poller: Poller = createPoller();
  readonly timers: Timers = new Timers(() => performance.now());
  readonly watched: Set<number> = new Set();
  /** It computes, and so makes no call. */
  busy: boolean = false;
  closed: boolean = false;
  private readonly polled: NonNullable<Btl['shared']>;
  private readonly rails: Set<Rail> = new Set();
  private started: boolean = false;
  private armedAt: number | undefined = undefined;
  private lookedAgain: boolean = false;

  constructor(
    { module, settings }: Subject,
    { rank, incarnation, secret }: Identity,
    frames: readonly Frame[],
  ) {
    this.rank = rank;
    this.secret = secret;
    this.witness = new Witness(this, frames);
    const onceStarted = <T>(call: string, value: T): T => {
      if (!this.started) throw new Error(`${call}() was called before start()`);
      return value;
    };
    this.btl = module.open({
      ...{ rank, size: SIZE, incarnation, ...HOST, settings, timers: this.timers },
      poller: this.notingPoller(),
      secret: () => onceStarted('secret', secret),
      cardOf: (peer) =>
        onceStarted('cardOf', this.cards.get(peer) ?? { ...HOST, incarnation: 0, addresses: {} }),
      warn: (message) => (this.witness.trouble = message),
    });
    this.polled = this.btl.shared ?? this.btl;
    this.card = JSON.parse(
      JSON.stringify({ ...HOST, incarnation, addresses: { [module.name]: this.btl.address } }),
    );
    this.cards.set(rank, this.card);
  }

  /** Nothing but the poller or a timer can wake it. */
  get asleep(): boolean {
    return this.armedAt !== undefined && this.lookedAgain;
  }

  start(): void {
    this.started = true;
    this.btl.start(this.witness);
  }

  knows({ rank, card }: Sender): boolean {
    return this.cards.get(rank) === card;
  }

  railsTo(peer: number): readonly Rail[] {
    const rails = this.btl.railsTo(peer);
    for (const rail of rails) this.rails.add(rail);
    return rails;
  }

  railTo(peer: number): Rail {
    const [rail] = this.railsTo(peer);
    if (rail === undefined)
      throw new Error(`railsTo(${peer}) gives rank ${this.rank} no rail to a peer on its host`);
    return rail;
  }

  /** Runs a method of a rail. */
  call<T>(method: string, call: () => T): T {
    this.wake();
    this.witness.inside = method;
    try {
      return call();
    } finally {
      this.witness.inside = undefined;
    }
  }

  /** False if the rail refuses it. */
  write(frame: Frame, { how = Commit.Now, inPlace, flush }: Writing = {}): boolean {
    const rail = this.railTo(frame.to);
    const { outlet } = rail;
    const span = inPlace
      ? this.call('nextPayload', () => outlet.nextPayload!(frame.length))
      : { bytes: new Uint8Array(PAYLOAD_OFFSET + frame.length + 1), offset: PAYLOAD_OFFSET };
    if (span === undefined) return false;
    span.bytes.set(frame.payload(), span.offset);
    const at = this.call('reserve', () => outlet.reserve(span.bytes, span.offset, frame.length));
    if (!Number.isInteger(at)) throw new Error(`reserve() returned ${at}, which is no index`);
    if (at < 0 && inPlace) throw new Error('reserve() refused a payload that nextPayload() had placed');
    if (at < 0) return false;
    outlet.words.set(frame.header, at);
    this.call('commit', () => outlet.commit(how));
    // It is the caller's again.
    if (!inPlace && how !== Commit.Lent) span.bytes.fill(0);
    if (flush) this.call('flush', () => rail.flush());
    return true;
  }

  /** Counts what happened. */
  step(): number {
    const { poller, polled, timers } = this;
    let events = poller.wait(0);
    if (events === 0 && this.sleepsOn(timers.now())) return 0;
    this.wake();
    const found = polled.poll();
    if (!Number.isInteger(found)) throw new Error(`poll() returned ${found}, which is no count`);
    events += found;
    timers.run(timers.now());
    if (events > 0) return events;
    this.armedAt = timers.now();
    this.lookedAgain = false;
    if (!polled.arm()) this.wake();
    return 0;
  }

  forget(peer: number): void {
    this.wake();
    for (const rail of this.rails) if (rail.peer === peer) this.witness.closed.add(rail);
    this.btl.forget(peer);
  }

  /** Its poller and timers go on, as those that a process's contexts share do. */
  close(): void {
    if (this.closed) return;
    this.wake();
    this.closed = true;
    for (const rail of this.rails) this.witness.closed.add(rail);
    this.btl.close();
  }

  private sleepsOn(now: number): boolean {
    if (this.armedAt === undefined || now >= this.timers.nextDeadline) return false;
    if (this.lookedAgain || now - this.armedAt < SECOND_LOOK_MS) return true;
    this.lookedAgain = true;
    return this.polled.arm();
  }

  private wake(): void {
    if (this.armedAt !== undefined) this.polled.disarm();
    this.armedAt = undefined;
  }

  private notingPoller(): Poller {
    const { poller, watched } = this;
    return {
      watch: (fd, events, handler) => (watched.add(fd), poller.watch(fd, events, handler)),
      unwatch: (fd) => (watched.delete(fd), poller.unwatch(fd)),
      wait: (timeoutMs) => poller.wait(timeoutMs),
      attach: (wake) => poller.attach(wake),
      keepAlive: (wanted) => poller.keepAlive(wanted),
      close: () => poller.close(),
    };
  }
}
