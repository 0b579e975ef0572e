import { HawserError } from '../base/errors.js';
import type { Choices } from '../engine/choices.js';
import { constant } from '../engine/pledge.js';
import type { Engine } from '../engine/engine.js';
import { allDone, DONE, Operation } from '../pml/operation.js';
import type { Pml } from '../pml/pml.js';
import { Checkpoints } from './checkpoints.js';
import { Deliveries } from './deliveries.js';
import { Journal } from './journal.js';
import { LoggedValues } from './logged-values.js';
import { PessimistPml } from './pessimist-pml.js';
import { Settler } from './settler.js';
import type { Surroundings } from './surroundings.js';

/**
 * Pessimistic message logging for one incarnation of a rank. Before anything that depends on a timing choice leaves
 * the rank, the choice is stored. Senders keep what they send. So a rank that restarts alone can do it all again.
 */
export class Pessimist {
  readonly pml: PessimistPml;
  readonly engine: Engine;
  readonly choices: Choices;

  private readonly journal: Journal;
  private readonly settler: Settler;
  private readonly checkpoints: Checkpoints;
  readonly values: LoggedValues;

  constructor(
    inner: Pml,
    engine: Engine,
    private readonly around: Surroundings,
  ) {
    const journal = (this.journal = new Journal(around));
    const settler = (this.settler = new Settler(journal, engine, around));
    const pml = (this.pml = new PessimistPml(inner, engine, journal, settler, around, () => this.describe()));
    this.choices = new Deliveries(engine, journal, settler);

    this.checkpoints = new Checkpoints(pml, journal, around);
    this.values = new LoggedValues(around, journal, settler);
    this.engine = {
      poll: () => engine.poll(),
      advance: () => engine.advance(),
      foundNothing: () => engine.foundNothing(),
      linger: (operation) => engine.linger(operation),
      started: () => engine.started(),
      resolved: (value) => settler.promise(DONE, constant(value)),
      block: (operation, timeoutMs) => {
        if (timeoutMs !== undefined) pml.receives.mayGiveUp(operation);
        return engine.block(operation, timeoutMs);
      },
      promise: (operation, finish, mayGiveUp) => {
        if (mayGiveUp) pml.receives.mayGiveUp(operation);
        return settler.promise(operation, finish);
      },
      follow: (pledge, mayGiveUp) => {
        if (mayGiveUp) pml.receives.mayGiveUp(pledge.operation);
        settler.follow(pledge);
      },
      settleEarly: (pledge) => settler.settleEarly(pledge),
    };
  }

  /** Call once the PML can send and has this protocol's hooks, before it makes any progress. */
  start(): void {
    this.checkpoints.load();
  }

  /** @param resetTransport Has the PML turn to the peer's new process. */
  peerRestarted(rank: number, resetTransport: () => void): void {
    const { departures, peers } = this.pml;
    departures.leaving.delete(rank);
    const peer = peers.known.get(rank);
    if (peer === undefined) return resetTransport();
    peers.restarted(peer, resetTransport);
    departures.checkAll();
  }

  /** The launcher says that a rank's program has finished. */
  peerLeaving(rank: number): void {
    this.pml.departures.add(rank);
  }

  /** Call before the program's output leaves the process. */
  beforeOutput(): void {
    this.journal.publish();
  }

  /** Gives the arrays of the last checkpoint, if there is one. */
  restore(): Uint8Array[] | undefined {
    this.checkIdle('restore()');
    return this.checkpoints.restore();
  }

  /** False if it saved nothing, because the rank is still replaying. */
  checkpoint(state: readonly Uint8Array[]): boolean {
    this.checkIdle('checkpoint()');
    return this.checkpoints.save(state);
  }

  countCollective(): void {
    this.journal.count('a collective');
  }

  logged<T>(source: () => T): T {
    return this.values.logged(source) as T;
  }

  /** Ends the program's part. The result is done when its sends are. The rank must then serve its log until all leave. */
  finish(): Operation {
    const { journal, pml } = this;
    if (this.checkpoints.unclaimed) journal.diverged('it finished without calling restore()');
    const message = `rank ${this.around.rank}: this rank finalized while the receive was waiting`;
    for (const request of [...this.around.posted(), ...this.settler.withdrawals.values()]) {
      if (request !== undefined && request.context >= 0)
        pml.cancel(request, new HawserError('HAWSER_FINALIZED', message));
    }
    journal.flush();
    pml.peers.finish();
    pml.departures.checkAll();
    return allDone(pml.peers.unfinishedSends());
  }

  /** Call when the program has nothing more to run. The result is done once a replay that strayed would have been caught. */
  ended(): Operation {
    const { journal } = this;
    if (journal.replaying)
      journal.diverged(`it ended after ${journal.clock} calls, and had gone further before`);
    // Later output may find the store closed.
    journal.publish();
    journal.flush();
    const checked = new Operation();
    if (this.around.incarnation === 0) checked.complete();
    else this.pml.peers.whenCompared(() => checked.complete());
    return checked;
  }

  stats(): { restarts: number; loggedEvents: number; logBytes: number } {
    const { blocks } = this.pml.peers;
    return {
      restarts: this.around.incarnation,
      loggedEvents: this.journal.loggedEvents,
      logBytes: blocks.memoryBytes + blocks.spilledBytes,
    };
  }

  private checkIdle(call: string): void {
    if (this.around.activeRequests() === 0 && this.settler.outstanding === 0) return;
    const message = `rank ${this.around.rank}: ${call} is refused while a request is active: wait for it, or cancel it${this.around.whereActive()}`;
    throw new HawserError('HAWSER_INVALID_STATE', message);
  }

  private describe(): string {
    const { journal, around } = this;
    const { blocks, known } = this.pml.peers;
    const behind = [...known.values()].filter(({ sender }) => sender.log.reading).map(({ rank }) => rank);
    return [
      `recovery: ${around.incarnation} restarts, ${journal.replaying ? 'replaying' : 'live'} at call ${journal.clock}`,
      `  ${journal.loggedEvents} events logged and ${this.checkpoints.saved} checkpoints saved by this process`,
      `  message log: ${blocks.memoryBytes} bytes in memory, ${blocks.spilledBytes} on disk`,
      ...behind.map((rank) => `  sending the log again to rank ${rank}`),
      '',
    ].join('\n');
  }
}
