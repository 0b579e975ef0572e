import type { Card } from '../../btl/btl.js';
import { type Communicator, createWorld, familyOf } from '../api/communicator.js';
import { type ErrorCode, HawserError } from '../base/errors.js';
import type { Timer } from '../base/timers.js';
import { setStopVoter } from '../coll/calls/stop.js';
import { type Closable, Sharing, type Stack } from '../comm/stack.js';
import type { DrPml } from '../pml/dr-pml.js';
import { Operation } from '../pml/operation.js';
import { buildStack } from '../runtime/build-stack.js';
import { provideStats, startCounting } from '../runtime/stats.js';
import { Stopping } from '../runtime/stopping.js';
import type { Commons, Resident } from './commons.js';
import { Firewall } from './firewall.js';
import { TICK_MS } from './lifeline.js';
import type { LocalEnd } from './local-end.js';
import { printable } from './terms.js';

/** Enough to empty any ring, and an end to a peer that sends on after its goodbye. */
const MOST_LAST_PASSES = 2 ** 14;

/** Why a connection ends. */
interface Ending {
  /** What its calls fail with from then on. */
  readonly error: Error;
  /** What the peer is told in place of a goodbye. */
  readonly problem: string | undefined;
}

/** A stack of two ranks, and how it ends. Once it has, it holds only the messages that the program has yet to receive. */
export class Connection implements Closable, Resident {
  readonly comm: Communicator;
  readonly closed: Operation = new Operation();
  private readonly stack: Stack;
  private readonly pml: DrPml;
  private readonly firewall: Firewall;
  private readonly timer: Timer;
  private ending: Ending | undefined = undefined;
  /** While it is being freed: what has been sent, and for how long that has not changed. */
  private sentBytes: number = 0;
  private stalledMs: number = 0;

  /** If this throws, `end` is still the caller's to close. */
  constructor(
    private readonly commons: Commons,
    private readonly end: LocalEnd,
    peerCard: Card,
  ) {
    const { engine, timers } = commons.hub;
    const { rank, peer, btls, settings } = end;
    const hostMap = [0, peerCard.hostId === end.card.hostId ? 0 : 1];
    end.peerCard = peerCard;
    this.timer = timers.create(() => (this.ending === undefined ? this.watchDelivery() : this.close()));
    const firewall = new Firewall(timers, engine.progress.pml, (problem) => this.lost(problem));
    this.firewall = firewall;
    ({ stack: this.stack, pml: this.pml } = buildStack({
      ...{ rank, size: 2, btls, timers: firewall.timers, firstSequence: 0, boards: undefined },
      ...{ guard: firewall, buffers: commons.buffers, convertors: commons.convertors },
      credit: settings.credit,
      giveUpMs: settings.giveUp * 1000,
      synchronousSends: settings.synchronousSends,
      callSites: settings.callSites,
      connection: this,
      operator: commons.hub.operator,
      hostMap: () => hostMap,
      sharingWith: () => Sharing.None,
      warn: (message) => end.warn(message),
      isRestarting: () => false,
      incarnationOf: () => 0,
      engineFor: () => engine,
      sinkFor: (pml) => firewall.shield(pml),
    }));
    if (btls.every((btl) => btl.railsTo(peer).length === 0)) {
      const names = ({ addresses }: Card): string =>
        printable(String(Object.keys(addresses).filter((name) => name !== 'self'))) || 'none';
      const has = `the listener has ${names(rank === 0 ? end.card : peerCard)}, and the caller ${names(rank === 0 ? peerCard : end.card)}`;
      throw new Error(`no transport joins the two: ${has}; check --btl (HAWSER_BTL)`);
    }
    this.comm = createWorld(this.stack);
    setStopVoter(this.stack, new Stopping(undefined, undefined));
    provideStats(this.stack, startCounting(this.pml, btls, engine.progress));
    this.pml.onGone = (gone) => this.gone(this.pml.whyGone(gone)!);
    for (const btl of btls) engine.progress.add(btl.shared ?? btl);
    commons.add(this);
  }

  /** Both ends have built their stacks. */
  open(): void {
    const { firewall, pml, end } = this;
    end.lifeline.events = { message: () => {}, lost: (problem) => this.lost(problem) };
    end.lifeline.pulse = {
      get frames() {
        return firewall.frames;
      },
      nudge: () => firewall.attempt(() => pml.nudge(end.peer)),
    };
  }

  /** Closes it once all that was sent has been delivered. */
  free(): void {
    const { stack, pml, end } = this;
    if (stack.finalized) return;
    stack.finalized = true;
    const error = this.error('HAWSER_FINALIZED', 'was freed while this call was waiting');
    this.firewall.attempt(() => {
      familyOf(this.comm).leave();
      pml.stopReceiving(error);
    });
    if (this.closed.done) return;
    const { engine } = this.commons.hub;
    this.closed.watch(engine.hold());
    if (this.ending !== undefined) return;
    this.timer.start(Math.min(TICK_MS, end.settings.giveUp * 1000));
    pml.drained().whenDone(() => this.finish({ error, problem: undefined }));
  }

  leave(normally: boolean): Operation {
    if (normally) this.free();
    else this.abort('its process failed');
    return this.closed;
  }

  /** Closes it at once. Not for use inside its own progress. */
  abort(problem: string | undefined): void {
    this.ending ??= { error: this.error('HAWSER_UNREACHABLE', 'was cut'), problem };
    this.close();
  }

  private error(code: ErrorCode, what: string): HawserError {
    return new HawserError(code, `rank ${this.end.rank}: ${this.end.name} ${what}`);
  }

  private lost(problem: string | undefined): void {
    const error =
      problem === undefined
        ? this.error('HAWSER_PEER_LEFT', 'was closed by the other end')
        : this.error('HAWSER_UNREACHABLE', `is lost: ${problem}`);
    this.finish({ error, problem });
  }

  /** The PML has had a goodbye by a rail, or has given up on them all. */
  private gone(error: Error): void {
    const left = (error as HawserError).code === 'HAWSER_PEER_LEFT';
    this.finish({ error, problem: left ? undefined : error.message });
  }

  /** A peer that takes nothing must not keep a freed connection for ever. */
  private watchDelivery(): void {
    const { giveUp } = this.end.settings;
    const sentBytes = this.pml.railStats().reduce((sum, rail) => sum + rail.bytesSent, 0);
    this.stalledMs = sentBytes === this.sentBytes ? this.stalledMs + TICK_MS : 0;
    this.sentBytes = sentBytes;
    if (this.stalledMs < giveUp * 1000) return this.timer.start(TICK_MS);
    const problem = `it was freed, and for ${giveUp} s the peer took nothing of what is left to deliver`;
    this.end.warn(problem);
    this.lost(problem);
  }

  /** The first reason stands. The transports may be on the call stack, so they close later. */
  private finish(ending: Ending): void {
    if (this.ending !== undefined) return;
    this.ending = ending;
    this.timer.start(0);
  }

  private close(): void {
    const { commons, end, firewall, pml } = this;
    const { error, problem } = this.ending!;
    if (this.closed.done) return;
    if (pml.whyGone(end.peer) === undefined) this.readLast();
    this.timer.stop();
    firewall.attempt(() => pml.abandon(error));
    for (const btl of end.btls) commons.hub.engine.progress.remove(btl.shared ?? btl);
    end.close();
    end.lifeline.close(problem);
    commons.remove(this);
    this.closed.complete();
  }

  /** Word that the peer is gone can overtake its last messages. */
  private readLast(): void {
    const { firewall } = this;
    for (let passes = 0, quiet = 0; quiet < 2 && passes < MOST_LAST_PASSES; passes++) {
      const { frames } = firewall;
      for (const btl of this.end.btls) btl.poll();
      firewall.progress();
      quiet = firewall.frames === frames ? quiet + 1 : 0;
    }
  }
}
