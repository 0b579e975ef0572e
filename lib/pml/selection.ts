import { Operation } from './operation.js';
import type { Request, Selection, Want } from './pml.js';

/** The indexes of the requests that are done, or undefined if too few are. */
export function doneAmong(requests: readonly (Request | undefined)[], want: Want): number[] | undefined {
  const indexes = [];
  for (let index = 0; index < requests.length; index++) {
    const done = requests[index]?.done;
    if (done === false && want === 'all') return undefined;
    if (done) indexes.push(index);
    if (done && want === 'any') break;
  }
  return want === 'all' || indexes.length > 0 ? indexes : undefined;
}

/** Completes when the first of its requests does. */
export class FirstDone extends Operation implements Selection {
  indexes: readonly number[] = [];
  private readonly check = (): void => {
    const indexes = doneAmong(this.requests, this.want);
    if (indexes === undefined || this.done) return;
    this.indexes = indexes;
    this.end(undefined);
  };

  constructor(
    readonly requests: readonly (Request | undefined)[],
    private readonly want: 'any' | 'some',
  ) {
    super();
    this.check();
    if (!this.done) for (const request of requests) request?.watch(this.check);
  }

  end(error: Error | undefined): void {
    for (const request of this.requests) request?.unwatch(this.check);
    this.complete(error);
  }
}
