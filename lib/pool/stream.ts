import { atCall } from '../base/errors.js';
import type { Listener } from './dispatcher.js';
import { isThenable } from './protocol.js';

export interface StreamLimits {
  /** Tasks submitted and not finished. */
  readonly running: number;
  /** Tasks submitted and not yet taken by the reader. */
  readonly ahead: number;
}

/** Starts a task for each item, drawing them only as they are needed. Once one has failed, no more are drawn. */
export class Stream<I, R> {
  /** The tasks that have not been taken, as a list: all of them in order, or else the finished ones. */
  private first: Task | undefined = undefined;
  private last: Task | undefined = undefined;
  private running: number = 0;
  private ahead: number = 0;
  private feeding: boolean = true;
  private wanted: boolean = true;
  private readonly reader: Signal = new Signal();
  private readonly feeder: Signal = new Signal();

  constructor(
    private readonly items: Iterable<I> | AsyncIterable<I>,
    private readonly start: (item: I, listener: Listener) => void,
    private readonly ordered: boolean,
    private readonly limits: StreamLimits,
  ) {}

  async *each(): AsyncGenerator<R, void, undefined> {
    void this.feed();
    try {
      while (this.feeding || this.ahead > 0) {
        if (this.first?.done) yield this.take();
        else await this.reader.wait();
      }
    } finally {
      this.stop();
    }
  }

  async all(): Promise<R[]> {
    const results: R[] = [];
    void this.feed();
    while (this.feeding || this.ahead > 0) {
      if (this.first?.done) results.push(this.take());
      else await this.reader.wait();
    }
    return results;
  }

  private take(): R {
    const { failed, outcome, next } = this.first!;
    this.first = next;
    if (next === undefined) this.last = undefined;
    if (this.ahead-- === this.limits.ahead) this.feeder.raise();
    if (failed) throw atCall(outcome);
    return outcome as R;
  }

  private stop(): void {
    this.wanted = false;
    this.feeder.raise();
  }

  private get full(): boolean {
    return this.wanted && (this.running >= this.limits.running || this.ahead >= this.limits.ahead);
  }

  private async feed(): Promise<void> {
    const { items, feeder } = this;
    try {
      if (Symbol.asyncIterator in Object(items)) {
        for await (const item of items) {
          this.submit(item);
          while (this.full) await feeder.wait();
          if (!this.wanted) break;
        }
      } else {
        // `for await` would let other code run between the drawing of an item and its reading.
        for (const item of items as Iterable<I>) {
          this.submit(isThenable(item) ? await item : item);
          while (this.full) await feeder.wait();
          if (!this.wanted) break;
        }
      }
    } catch (thrown) {
      this.newTask().reject(thrown);
    }
    this.feeding = false;
    this.reader.raise();
  }

  private submit(item: I): void {
    if (this.wanted) this.start(item, this.newTask());
  }

  private newTask(): Task {
    const task = new Task(this.finished);
    this.running++;
    this.ahead++;
    if (this.ordered) this.append(task);
    return task;
  }

  private append(task: Task): void {
    if (this.last === undefined) this.first = task;
    else this.last.next = task;
    this.last = task;
  }

  private readonly finished = (task: Task): void => {
    this.running--;
    if (task.failed) this.wanted = false;
    if (!this.ordered) this.append(task);
    this.feeder.raise();
    if (task === this.first) this.reader.raise();
  };
}

class Task implements Listener {
  done: boolean = false;
  failed: boolean = false;
  outcome: unknown = undefined;
  next: Task | undefined = undefined;

  constructor(private readonly finished: (task: Task) => void) {}

  resolve(outcome: unknown): void {
    this.done = true;
    this.outcome = outcome;
    this.finished(this);
  }

  reject(thrown: unknown): void {
    this.failed = true;
    this.resolve(thrown);
  }
}

/** Wakes one waiter, if there is one. */
class Signal {
  private wake: (() => void) | undefined = undefined;

  wait(): Promise<void> {
    return new Promise((resolve) => (this.wake = resolve));
  }

  raise(): void {
    this.wake?.();
    this.wake = undefined;
  }
}
