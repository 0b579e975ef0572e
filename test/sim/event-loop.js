/** One thread cannot block one rank and run the rest. So a call that would block may throw this, and is made again. */
export class WouldBlock {
  constructor(operation) {
    this.operation = operation;
  }
}

/** Runs a rank's callbacks, each in a turn of its own, and puts them off while the rank is blocked or computing. */
export class EventLoop {
  #self;
  #postponed = undefined;

  constructor(self) {
    this.#self = self;
  }

  after(ms, callback) {
    this.#self.clock.after(ms, () => this.#run(callback));
  }

  afterMicrotasks(callback) {
    this.#self.sim.resumed = true;
    queueMicrotask(() => process.nextTick(() => this.#run(callback)));
  }

  /** Runs nothing until the function given to `subscribe` is called, and then `first`. */
  suspend(subscribe, first) {
    const postponed = (this.#postponed ??= []);
    subscribe(() => {
      this.#postponed = undefined;
      this.#run(first);
      for (const callback of postponed.splice(0)) this.after(0, callback);
    });
  }

  /** Waits for what `thrown` would have blocked on. */
  block(thrown, retry) {
    if (!(thrown instanceof WouldBlock)) throw thrown;
    this.suspend((resume) => thrown.operation.watch(() => this.#self.clock.after(0, resume)), retry);
  }

  #run(callback) {
    const self = this.#self;
    if (!self.alive) return;
    if (this.#postponed !== undefined) return void this.#postponed.push(callback);
    self.sim.resumed = true;
    try {
      callback();
    } catch (thrown) {
      if (thrown instanceof WouldBlock) this.block(thrown, callback);
      else self.sim.noteFailure(self, thrown);
    }
  }
}
