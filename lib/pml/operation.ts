/** Anything that a rank can wait for: a message, a probe, a collective. */
export class Operation {
  done: boolean = false;
  error: Error | undefined = undefined;
  /** Runs once, inside progress, and may start other operations. Set it only while `done` is false. */
  onDone: ((operation: never) => void) | undefined = undefined;

  complete(error?: Error): void {
    this.done = true;
    this.error = error;
    const callback = this.onDone as ((operation: this) => void) | undefined;
    if (callback === undefined) return;
    this.onDone = undefined;
    callback(this);
  }
}
