import { Chain, type Linked } from '../base/chain.js';
import type { Engine } from '../engine/engine.js';
import { type Identified, IdTable } from '../base/id-table.js';
import type { Operation } from '../pml/operation.js';
import type { Request } from '../pml/request.js';
import { EventKind, type LoggedEvent } from './events.js';
import type { Journal } from './journal.js';
import type { Surroundings } from './surroundings.js';

/** Its id is the number of the call that made it. */
interface Pledge extends Identified<Pledge>, Linked<Pledge> {
  /** The queue that it is in. It is in none while the engine watches it. */
  queue: Chain<Pledge> | undefined;
  readonly operation: Operation;
  readonly finish: (operation: never) => unknown;
  readonly resolve: (value: never) => void;
  readonly reject: (reason: unknown) => void;
}

/**
 * The order in which promises settle is a hidden waitAny. They settle here one at a time, each after the microtasks
 * have drained, so the program's tasks run in an order that the log can give again. A promise that is the only one,
 * with no call made while it waits, leaves nothing to choose and logs nothing.
 */
export class Settler {
  /** The withdrawals that the replay waits for the program to make again, as it may do from a timer. */
  readonly withdrawals: Map<LoggedEvent, Request | undefined> = new Map();

  private readonly pledges: IdTable<Pledge> = new IdTable();
  private sole: Pledge | undefined = undefined;
  private readonly ready: Chain<Pledge> = new Chain();
  /** Watched only once the microtasks have drained, so that an answer is awaited after that cost and not before. */
  private readonly unwatched: Chain<Pledge> = new Chain();
  /** No promise can have settled since the last call, or since the last settlement that the log knows of. */
  private sameTask: boolean = false;
  private scheduled: boolean = false;

  constructor(
    private readonly journal: Journal,
    private readonly engine: Engine,
    private readonly around: Surroundings,
  ) {}

  get outstanding(): number {
    return this.pledges.size;
  }

  promise<O extends Operation, T>(operation: O, finish: (operation: O) => T): Promise<T> {
    const { journal } = this;
    const overtaken = journal.count('an awaited call', EventKind.Overtaken) !== undefined;
    return new Promise<T>((resolve, reject) => {
      const pledge: Pledge = {
        id: journal.clock,
        nextInBucket: undefined,
        previous: undefined,
        next: undefined,
        queue: this.unwatched,
        operation,
        finish,
        resolve,
        reject,
      };
      if (this.pledges.size === 0 && !overtaken) this.sole = pledge;
      this.pledges.add(pledge);
      journal.onCall = this.onCall;
      this.unwatched.push(pledge);
      this.beginTask();
    });
  }

  private readonly onCall = (): void => {
    const { journal, sole } = this;
    if (this.sameTask) {
      this.sole = undefined;
      return;
    }
    // The event loop got here first, and the replay must let it do so again.
    journal.miss();
    if (sole !== undefined && !journal.repeating) {
      this.sole = undefined;
      journal.record(EventKind.Overtaken, sole.id);
    }
    this.beginTask();
  };

  private beginTask(): void {
    this.sameTask = true;
    this.schedule();
  }

  private watch(pledge: Pledge): void {
    pledge.queue = undefined;
    void this.engine.promise(pledge.operation, () => {
      if (this.pledges.get(pledge.id) === undefined) return;
      (pledge.queue = this.ready).push(pledge);
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.around.afterMicrotasks(this.step);
  }

  private readonly step = (): void => {
    const { replaying } = this.journal;
    this.scheduled = this.sameTask = false;
    if (replaying && this.replay()) return;
    // What is ready at once needs no step but this one.
    this.scheduled = !replaying;
    for (let pledge; (pledge = this.unwatched.shift()) !== undefined;) this.watch(pledge);
    if (replaying) return;
    this.scheduled = false;
    const pledge = this.ready.first;
    if (pledge === undefined) return;
    if (pledge !== this.sole) this.journal.record(EventKind.Settled, pledge.id, [this.journal.clock]);
    this.settle(pledge);
  };

  private replay(): boolean {
    const { journal } = this;
    const due = journal.dueSettlement();
    const pledge = due === undefined ? this.sole : this.pledges.get(due.call);
    if (pledge === undefined) {
      if (due !== undefined) journal.diverged(`its call ${due.call} is not awaited, as it was before`);
      return false;
    }
    // It had settled by this point. Blocking keeps a timer from getting in ahead of it this time.
    if (pledge.operation.done || !this.withdrawalDue()) this.engine.block(pledge.operation);
    if (!pledge.operation.done) return false;
    if (due !== undefined) journal.passSettlement();
    this.settle(pledge);
    return true;
  }

  /** A promise may be waiting for it, and then only the event loop can help. */
  private withdrawalDue(): boolean {
    const { withdrawals, clock } = this.journal;
    for (let next; (next = withdrawals.at(-1)) && next.values[0] <= clock; withdrawals.pop())
      if (this.withdrawals.has(next)) return true;
    return false;
  }

  private settle(pledge: Pledge): void {
    this.pledges.remove(pledge);
    pledge.queue?.remove(pledge);
    if (pledge === this.sole) this.sole = undefined;
    if (this.pledges.size === 0) this.journal.onCall = undefined;
    try {
      pledge.resolve(pledge.finish(pledge.operation as never) as never);
    } catch (error) {
      pledge.reject(error);
    }
    if (this.pledges.size > 0) this.beginTask();
  }
}
