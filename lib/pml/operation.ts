/** Anything that a rank can wait for: a message, a probe, a collective. */
export class Operation {
  done: boolean = false;
  error: Error | undefined = undefined;
  /** The owner's callback. Runs once, inside progress, and may start other operations. Set it only while not done. */
  onDone: ((operation: never) => void) | undefined = undefined;
  private watchers: Set<() => void> | undefined = undefined;

  /** For those who wait on an operation that they do not own. Watchers run before `onDone`. */
  watch(watcher: () => void): void {
    (this.watchers ??= new Set()).add(watcher);
  }

  unwatch(watcher: () => void): void {
    this.watchers?.delete(watcher);
  }

  complete(error?: Error): void {
    this.done = true;
    this.error = error;
    const watchers = this.watchers;
    const callback = this.onDone as ((operation: this) => void) | undefined;
    if (watchers === undefined && callback === undefined) return;
    this.watchers = undefined;
    this.onDone = undefined;
    if (watchers !== undefined) for (const watcher of watchers) watcher();
    callback?.(this);
  }
}
