// Which of several requests a test or a wait reports. It depends on timing, so the vprotocol has its own.
import { Operation } from '../pml/operation.js';
import { Request, Role, Stage } from '../pml/request.js';

/** How many of several operations a test or a wait asks for. */
export type Want = 'any' | 'some' | 'all';
/** Holes are inactive requests. */
export type Requests = readonly (Operation | undefined)[];

export interface Choices {
  /** The indexes of the requests that are done, or undefined if too few are. */
  test(requests: Requests, want: Want): readonly number[] | undefined;
  /** As `test`, but waits. At least one request is active. */
  select(requests: Requests, want: 'any' | 'some'): Selection;
  /** Gives up a selection, which completes with `reason`, unless one of its receives has matched. */
  abandon(selection: Selection, reason: Error): void;
}

/** A wait for any or some of several requests. */
export class Selection extends Operation {
  indexes: readonly number[] = [];
  private readonly check = (): void => {
    const indexes = doneAmong(this.requests, this.want);
    if (indexes === undefined || this.done) return;
    this.indexes = indexes;
    this.end(undefined);
  };

  constructor(
    readonly requests: Requests,
    private readonly want: 'any' | 'some',
  ) {
    super();
    this.check();
    if (!this.done) for (const request of new Set(requests)) request?.watch(this.check);
  }

  end(error: Error | undefined): void {
    for (const request of this.requests) request?.unwatch(this.check);
    this.complete(error);
  }
}

function doneAmong(requests: Requests, want: Want): number[] | undefined {
  const indexes = [];
  for (let index = 0; index < requests.length; index++) {
    const done = requests[index]?.done;
    if (done === false && want === 'all') return undefined;
    if (done) indexes.push(index);
    if (done && want === 'any') break;
  }
  return want === 'all' || indexes.length > 0 ? indexes : undefined;
}

export const liveChoices: Choices = {
  test: doneAmong,
  select: (requests, want) => new Selection(requests, want),
  abandon(selection, reason) {
    const matched = (request: Operation | undefined): boolean =>
      request instanceof Request && request.role === Role.Receive && request.stage === Stage.Committed;
    if (!selection.done && !selection.requests.some(matched)) selection.end(reason);
  },
};
