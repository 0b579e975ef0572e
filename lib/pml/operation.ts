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

/** An operation that is done when all of these are. */
export function allDone(operations: readonly (Operation | undefined)[]): Operation {
  const all = new Operation();
  let index = 0;
  const watchNext = (): void => {
    while (index < operations.length && operations[index]?.done !== false) index++;
    if (index === operations.length) all.complete();
    else operations[index]!.watch(watchNext);
  };
  watchNext();
  return all;
}
