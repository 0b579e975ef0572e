import type { Convertor } from '../../data/convertor.js';
import { DONE, Operation } from '../../pml/operation.js';
import type { Post } from '../post.js';
import type { Fetch, Route } from '../route.js';
import { both, Unflushed } from '../tally.js';

/** A route that takes some accesses itself, and leaves the rest, and locks, to another. */
export abstract class LayeredRoute implements Route {
  protected readonly unflushed: Unflushed = new Unflushed();
  /** Completes once the inner route has been given every lock and unlock so far. */
  private turn: Operation = DONE;

  constructor(
    protected readonly inner: Route,
    protected readonly post: Post,
  ) {}

  /** Whether a flush waits for accesses that it took itself. */
  get flushing(): boolean {
    return this.unflushed.flushing;
  }

  put(data: Convertor, offset: number): void {
    this.inner.put(data, offset);
  }

  get(into: Convertor, offset: number): void {
    this.inner.get(into, offset);
  }

  accumulate(data: Convertor, offset: number, op: number): void {
    this.inner.accumulate(data, offset, op);
  }

  fetch(offset: number, op: number): Fetch {
    return this.inner.fetch(offset, op);
  }

  flush(): Operation {
    return both(this.flushOwn(), this.inner.flush());
  }

  lock(exclusive: boolean): Operation {
    return this.inTurn(DONE, () => this.inner.lock(exclusive));
  }

  unlock(): Operation {
    const flushed = this.flushOwn();
    return both(
      flushed,
      this.inTurn(flushed, () => this.inner.unlock()),
    );
  }

  close(): void {
    this.inner.close();
  }

  protected flushOwn(): Operation {
    return this.unflushed.flush();
  }

  private inTurn(after: Operation, start: () => Operation): Operation {
    if (after.done && this.turn.done) return start();
    const due = both(this.turn, after);
    const turn = (this.turn = new Operation());
    const outcome = new Operation();
    due.watch(() => {
      const started = this.post.fromProgress(start);
      turn.complete();
      started.whenDone(() => outcome.complete(started.error));
    });
    return outcome;
  }
}
