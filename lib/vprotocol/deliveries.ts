import type { Engine } from '../engine/engine.js';
import { Operation } from '../pml/operation.js';
import type { Request, Selection, Want } from '../pml/pml.js';
import { doneAmong, FirstDone } from '../pml/selection.js';
import { EventKind, type LoggedEvent } from './events.js';
import { errorOf, recordGivingUp } from './giving-up.js';
import { type Journal, NO_VALUES } from './journal.js';
import type { LoggedRequest } from './logged-request.js';
import type { Settler } from './settler.js';

type Requests = readonly (Request | undefined)[];

class ReplayedSelection extends Operation implements Selection {
  readonly indexes: readonly number[];

  constructor(readonly fate: LoggedEvent) {
    super();
    this.indexes = fate.values;
  }
}

/** Logs which requests the test and wait families report, and in a replay has them report the same. */
export class Deliveries {
  constructor(
    private readonly engine: Engine,
    private readonly journal: Journal,
    private readonly settler: Settler,
  ) {}

  test(requests: Requests, want: Want): readonly number[] | undefined {
    const { journal } = this;
    const ahead = journal.peek();
    if (ahead?.kind === EventKind.Tested) {
      for (const request of want === 'all' ? requests : this.named(requests, ahead)) {
        if (request !== undefined) this.engine.block(request);
      }
    }
    const fate = journal.count('a test', EventKind.Tested);
    if (fate !== undefined) return want === 'all' ? doneAmong(requests, want) : fate.values;
    if (journal.repeating) return undefined;

    const indexes = doneAmong(requests, want);
    if (indexes === undefined) journal.miss();
    else journal.record(EventKind.Tested, journal.clock, want === 'all' ? NO_VALUES : indexes);
    return indexes;
  }

  select(requests: Requests, want: 'any' | 'some'): Selection {
    const { journal } = this;
    const fate = journal.count('a wait', EventKind.Selected);
    if (fate !== undefined) return this.replay(requests, fate);

    const call = journal.clock;
    const selection = new FirstDone(requests, want);
    const record = (): void => {
      if (selection.error === undefined) journal.record(EventKind.Selected, call, selection.indexes);
      else recordGivingUp(journal, call, selection.error);
    };
    if (selection.done) record();
    else selection.watch(record);
    return selection;
  }

  abandon(selection: Selection, reason: Error): boolean {
    if (selection.done) return false;
    if (selection instanceof FirstDone) {
      if (selection.requests.some((request) => (request as LoggedRequest | undefined)?.matched)) return false;
      selection.end(reason);
      return true;
    }
    if (!this.settler.withdrawals.delete((selection as ReplayedSelection).fate)) return false;
    selection.complete(reason);
    return true;
  }

  private replay(requests: Requests, fate: LoggedEvent): Selection {
    const selection = new ReplayedSelection(fate);
    if (fate.kind === EventKind.Withdrawn) this.settler.withdrawals.add(fate);
    else if (fate.kind === EventKind.Failed) selection.complete(errorOf(fate));
    else {
      const awaited = this.named(requests, fate).filter((request) => !request.done);
      let left = awaited.length;
      for (const request of awaited) request.watch(() => --left === 0 && selection.complete());
      if (left === 0) selection.complete();
    }
    return selection;
  }

  private named(requests: Requests, { call, values }: LoggedEvent): Request[] {
    return values.map(
      (index) =>
        requests[index] ??
        this.journal.diverged(`its call ${call} has no active request ${index}, as it had before`),
    );
  }
}
