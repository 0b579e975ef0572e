// Which of several requests a test or a wait reports. It depends on timing, so the vprotocol has its own.
import { Operation } from '../pml/operation.js';
import { Request, Role, Stage } from '../pml/request.js';

/** How many of several operations a test or a wait asks for. */
export type Want = 'any' | 'some' | 'all';
/** Holes are inactive requests. */
export type Requests = readonly (Operation | undefined)[];

export interface Choices {
  /** The indexes of the requests that are done, or undefined if too few are. For 'all' it lists none. */
  test(requests: Requests, want: Want): readonly number[] | undefined;
  /** As `test`, but waits. At least one request is active. */
  select(requests: Requests, want: 'any' | 'some'): Selection;
  /** Gives up a selection, which completes with `reason`, unless one of its receives has matched. */
  abandon(selection: Selection, reason: Error): void;
}

const NO_INDEXES: readonly number[] = [];

/** A wait for any or some of several requests. */
export class Selection extends Operation {
  indexes: readonly number[];
  private check: (() => void) | undefined = undefined;

  constructor(
    readonly requests: Requests,
    private readonly want: 'any' | 'some',
  ) {
    super();
    this.indexes = doneAmong(requests, want) ?? NO_INDEXES;
    if (this.indexes !== NO_INDEXES) {
      this.done = true;
      return;
    }
    this.check = this.requestDone.bind(this);
    for (let index = 0; index < requests.length; index++) requests[index]?.watch(this.check);
  }

  end(error: Error | undefined): void {
    const { requests } = this;
    for (let index = 0; index < requests.length; index++) requests[index]?.unwatch(this.check!);
    this.complete(error);
  }

  private requestDone(): void {
    if (this.done) return;
    this.indexes = doneAmong(this.requests, this.want)!;
    this.end(undefined);
  }
}

function doneAmong(requests: Requests, want: Want): readonly number[] | undefined {
  let indexes: number[] | undefined;
  for (let index = 0; index < requests.length; index++) {
    const done = requests[index]?.done;
    if (want === 'all') {
      if (done === false) return undefined;
    } else if (done === true) {
      if (want === 'any') return [index];
      (indexes ??= []).push(index);
    }
  }
  return want === 'all' ? NO_INDEXES : indexes;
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
