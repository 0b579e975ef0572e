import { type Choices, liveChoices, type Requests, Selection, type Want } from '../engine/choices.js';
import type { Engine } from '../engine/engine.js';
import { allDone, type Operation } from '../pml/operation.js';
import { EventKind, type LoggedEvent } from './events.js';
import { errorOf, recordGivingUp } from './giving-up.js';
import { type Journal, NO_VALUES } from './journal.js';
import type { Settler } from './settler.js';

class ReplayedSelection extends Selection {
  constructor(readonly determinant: LoggedEvent) {
    super([], 'any');
    this.indexes = determinant.values;
  }
}

/** Logs which requests the test and wait families report, and in a replay has them report the same. */
export class Deliveries implements Choices {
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
    const determinant = journal.count('a test', EventKind.Tested);
    if (determinant !== undefined)
      return want === 'all' ? liveChoices.test(requests, want) : determinant.values;
    if (journal.repeating) return undefined;
    const indexes = liveChoices.test(requests, want);
    if (indexes === undefined) journal.miss();
    else journal.record(EventKind.Tested, journal.clock, want === 'all' ? NO_VALUES : indexes);
    return indexes;
  }

  select(requests: Requests, want: 'any' | 'some'): Selection {
    const { journal } = this;
    const determinant = journal.count('a wait', EventKind.Selected);
    if (determinant !== undefined) return this.replay(requests, determinant);
    const call = journal.clock;
    const selection = liveChoices.select(requests, want);
    selection.whenDone(() => {
      if (selection.error === undefined) journal.record(EventKind.Selected, call, selection.indexes);
      else recordGivingUp(journal, call, selection.error);
    });
    return selection;
  }

  abandon(selection: Selection, reason: Error): void {
    if (!(selection instanceof ReplayedSelection)) liveChoices.abandon(selection, reason);
    else if (this.settler.withdrawals.delete(selection.determinant)) selection.complete(reason);
  }

  private replay(requests: Requests, determinant: LoggedEvent): Selection {
    const selection = new ReplayedSelection(determinant);
    if (determinant.kind === EventKind.Withdrawn) this.settler.withdrawals.set(determinant, undefined);
    else if (determinant.kind === EventKind.Failed) selection.complete(errorOf(determinant));
    else allDone(this.named(requests, determinant)).whenDone(() => selection.complete());
    return selection;
  }

  private named(requests: Requests, { call, values }: LoggedEvent): Operation[] {
    return values.map(
      (index) =>
        requests[index] ??
        this.journal.diverged(`its call ${call} has no active request ${index}, as it had before`),
    );
  }
}
