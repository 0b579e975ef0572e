import { DONE, Operation } from '../pml/operation.js';

/** Work that is counted as it starts. Once sealed, it completes when all of that has, with the first error. */
export class Tally extends Operation {
  private running: number = 0;
  private sealed: boolean = false;
  private failure: Error | undefined = undefined;

  /** Whether nothing is running, and nothing has failed. */
  get clear(): boolean {
    return this.running === 0 && this.failure === undefined;
  }

  begin(): void {
    this.running++;
  }

  end(error: Error | undefined): void {
    this.fail(error);
    if (--this.running === 0 && this.sealed) this.complete(this.failure);
  }

  fail(error: Error | undefined): void {
    this.failure ??= error;
  }

  follow(operation: Operation | undefined): void {
    if (operation === undefined || operation.done) return this.fail(operation?.error);
    this.begin();
    operation.watch(() => this.end(operation.error));
  }

  seal(): this {
    this.sealed = true;
    if (this.running === 0) this.complete(this.failure);
    return this;
  }
}

/** Completes when both have, with the first error. */
export function both(first: Operation, second: Operation): Operation {
  if (first === DONE || second === DONE) return first === DONE ? second : first;
  const tally = new Tally();
  tally.follow(first);
  tally.follow(second);
  return tally.seal();
}

/** Starts `next` once `first` is done, even if that has failed. Completes as `both` does. */
export function after(first: Operation, next: () => Operation): Operation {
  if (first.done) return both(first, next());
  const tally = new Tally();
  tally.begin();
  first.watch(() => {
    tally.fail(first.error);
    tally.follow(next());
    tally.end(undefined);
  });
  return tally.seal();
}

/** One route's accesses, from each flush to the next. */
export class Unflushed {
  /** Counts the accesses since the last flush. */
  tally: Tally = new Tally();
  private last: Operation = DONE;

  get flushing(): boolean {
    return !this.last.done;
  }

  /** Completes once all that has been counted has. */
  flush(): Operation {
    const { tally, last } = this;
    if (tally.clear) return last.done ? DONE : last;
    if (!last.done) tally.follow(last);
    this.tally = new Tally();
    return (this.last = tally.seal());
  }
}
