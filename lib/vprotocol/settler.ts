import { Chain, type Linked } from '../base/chain.js';
import type { Engine } from '../engine/engine.js';
import { type Followed, Pledge } from '../engine/pledge.js';
import { type Identified, IdTable } from '../base/id-table.js';
import type { Operation } from '../pml/operation.js';
import type { Request } from '../pml/request.js';
import { EventKind, type LoggedEvent } from './events.js';
import type { Journal } from './journal.js';
import type { Surroundings } from './surroundings.js';

/** Its id is the number of the call that made it. */
interface AwaitedCall extends Identified<AwaitedCall>, Linked<AwaitedCall> {
  /** The queue that it is in. It is in none while the engine watches it. */
  queue: Chain<AwaitedCall> | undefined;
  readonly pledge: Followed;
}

/**
 * The order in which promises settle is a hidden waitAny. They settle here one at a time, each after the microtasks
 * have drained, so the program's tasks run in an order that the log can give again. A promise that is the only one,
 * with no call made while it waits, leaves nothing to choose and logs nothing.
 */
export class Settler {
  /** The withdrawals that the replay waits for the program to make again, as it may do from a timer. */
  readonly withdrawals: Map<LoggedEvent, Request | undefined> = new Map();

  private readonly awaited: IdTable<AwaitedCall> = new IdTable();
  private sole: AwaitedCall | undefined = undefined;
  private readonly ready: Chain<AwaitedCall> = new Chain();
  /** Watched only once the microtasks have drained, so that an answer is awaited after that cost and not before. */
  private readonly unwatched: Chain<AwaitedCall> = new Chain();
  /** No promise can have settled since the last call, or since the last settlement that the log knows of. */
  private sameTask: boolean = false;
  private scheduled: boolean = false;

  constructor(
    private readonly journal: Journal,
    private readonly engine: Engine,
    private readonly around: Surroundings,
  ) {}

  get outstanding(): number {
    return this.awaited.size;
  }

  promise<O extends Operation, T>(operation: O, finish: (operation: O) => T): Promise<T> {
    const pledge = new Pledge(operation, finish);
    this.follow(pledge);
    return pledge.promise;
  }

  follow(pledge: Followed): void {
    const { journal } = this;
    const overtaken = journal.count('an awaited call', EventKind.Overtaken) !== undefined;
    pledge.id = journal.clock;
    const call: AwaitedCall = {
      id: pledge.id,
      nextInBucket: undefined,
      previous: undefined,
      next: undefined,
      queue: this.unwatched,
      pledge,
    };
    if (this.awaited.size === 0 && !overtaken) this.sole = call;
    this.awaited.add(call);
    journal.onCall = this.onCall;
    this.unwatched.push(call);
    this.beginTask();
  }

  /** It counts as a call, so that a replay does not settle the promise before the program has got this far. */
  settleEarly(pledge: Followed): void {
    this.journal.count('the report of a promise');
    if (!pledge.settled) this.settle(this.awaited.get(pledge.id)!);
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

  private watch(call: AwaitedCall): void {
    call.queue = undefined;
    void this.engine.promise(call.pledge.operation, this.completed.bind(this, call));
  }

  private completed(call: AwaitedCall): void {
    if (this.awaited.get(call.id) === undefined) return;
    (call.queue = this.ready).push(call);
    this.schedule();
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
    for (let call; (call = this.unwatched.shift()) !== undefined;) this.watch(call);
    if (replaying) return;
    this.scheduled = false;
    const call = this.ready.first;
    if (call === undefined) return;
    if (call !== this.sole) this.journal.record(EventKind.Settled, call.id, [this.journal.clock]);
    this.settle(call);
  };

  private replay(): boolean {
    const { journal } = this;
    const due = journal.dueSettlement();
    const call = due === undefined ? this.sole : this.awaited.get(due.call);
    if (call === undefined) {
      if (due !== undefined) journal.diverged(`its call ${due.call} is not awaited, as it was before`);
      return false;
    }
    // It had settled by this point. Blocking keeps a timer from getting in ahead of it this time.
    if (call.pledge.operation.done || !this.withdrawalDue()) this.engine.block(call.pledge.operation);
    if (!call.pledge.operation.done) return false;
    if (due !== undefined) journal.passSettlement();
    this.settle(call);
    return true;
  }

  /** A promise may be waiting for it, and then only the event loop can help. */
  private withdrawalDue(): boolean {
    const { withdrawals, clock } = this.journal;
    for (let next; (next = withdrawals.at(-1)) && next.values[0] <= clock; withdrawals.pop())
      if (this.withdrawals.has(next)) return true;
    return false;
  }

  private settle(call: AwaitedCall): void {
    this.awaited.remove(call);
    call.queue?.remove(call);
    if (call === this.sole) this.sole = undefined;
    if (this.awaited.size === 0) this.journal.onCall = undefined;
    call.pledge.settle();
    if (this.awaited.size > 0) this.beginTask();
  }
}
