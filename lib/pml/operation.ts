/** Anything that a rank can wait for: a message, a probe, a collective. */
export class Operation {
  done: boolean = false;
  error: Error | undefined = undefined;
  private watcher: (() => void) | undefined = undefined;
  private laterWatchers: Set<() => void> | undefined = undefined;

  /** Has `watcher` run once, inside progress, after those before it. It may start other operations. Call only while not done. */
  watch(watcher: () => void): void {
    if (this.watcher === undefined && this.laterWatchers === undefined) this.watcher = watcher;
    else (this.laterWatchers ??= new Set()).add(watcher);
  }

  unwatch(watcher: () => void): void {
    if (this.watcher === watcher) this.watcher = undefined;
    this.laterWatchers?.delete(watcher);
  }

  /** As `watch`, or at once if it is done. */
  whenDone(watcher: () => void): void {
    if (this.done) watcher();
    else this.watch(watcher);
  }

  complete(error?: Error): void {
    this.done = true;
    this.error = error;
    if (this.watcher !== undefined || this.laterWatchers !== undefined) this.tellWatchers();
  }

  private tellWatchers(): void {
    const { watcher, laterWatchers } = this;
    this.watcher = this.laterWatchers = undefined;
    watcher?.();
    if (laterWatchers !== undefined) for (const later of laterWatchers) later();
  }
}

export const DONE: Operation = new Operation();
DONE.complete();

export function failed(error: Error): Operation {
  const operation = new Operation();
  operation.complete(error);
  return operation;
}

/** Watches operations one after another. */
class Join {
  readonly all: Operation = new Operation();
  private readonly resume: () => void = this.watchNext.bind(this);

  constructor(
    private readonly operations: readonly (Operation | undefined)[],
    private index: number,
  ) {
    this.watchNext();
  }

  private watchNext(): void {
    const index = (this.index = firstPending(this.operations, this.index));
    if (index === this.operations.length) this.all.complete();
    else this.operations[index]!.watch(this.resume);
  }
}

function firstPending(operations: readonly (Operation | undefined)[], index: number): number {
  while (index < operations.length && operations[index]?.done !== false) index++;
  return index;
}

/** An operation that is done when all of these are. */
export function allDone(operations: readonly (Operation | undefined)[]): Operation {
  const index = firstPending(operations, 0);
  return index === operations.length ? DONE : new Join(operations, index).all;
}
