import { HawserError } from '../base/errors.js';
import type { Serialised } from '../values/codec.js';
import { type Thrown, unpackThrown } from '../values/thrown.js';
import { Outcome } from './protocol.js';
import { Queue } from './queue.js';
import type { Worker } from './workers.js';

/** Hears how a task ended. */
export interface Listener {
  resolve(result: unknown): void;
  reject(thrown: unknown): void;
}

interface Assignment {
  readonly order: Serialised;
  readonly listener: Listener;
}

function hasLeft(error: unknown): boolean {
  return error instanceof HawserError && error.code === 'HAWSER_PEER_LEFT';
}

function isUnreachable(error: unknown): boolean {
  return error instanceof HawserError && error.code === 'HAWSER_UNREACHABLE';
}

/** The error of the pool's own message names the line that happened to wake this worker, which may be another task's. */
function restated(error: unknown): unknown {
  return error instanceof HawserError
    ? new HawserError(error.code, error.message, 'cause' in error ? error : undefined)
    : error;
}

/** Hands each task to a worker that is free. Its only timing choices are which worker's promise settles first. */
export class Dispatcher {
  /** Those that have not been lost. */
  private readonly workers: Set<Worker>;
  /** The last to finish goes first: it is awake, and its caches are warm. */
  private readonly idle: Worker[];
  private readonly waiting: Queue<Assignment> = new Queue();
  private dropping: boolean = false;
  private lastLoss: HawserError | undefined = undefined;
  private onDrained: (() => void) | undefined = undefined;

  constructor(workers: readonly Worker[]) {
    this.workers = new Set(workers);
    this.idle = workers.toReversed();
  }

  submit(order: Serialised, listener: Listener): void {
    this.waiting.push({ order, listener });
    this.dispatch();
  }

  /** Forgets the tasks that have not started. Their promises never settle. */
  dropWaiting(): void {
    this.dropping = true;
    while (this.waiting.length > 0) this.waiting.shift();
  }

  async drain(): Promise<void> {
    while (this.idle.length < this.workers.size)
      await new Promise<void>((resolve) => (this.onDrained = resolve));
  }

  /** A worker that has left since its last task needs no release. */
  async release(): Promise<void> {
    const releases = await Promise.allSettled(Array.from(this.workers, (worker) => worker.release()));
    for (const release of releases)
      if (release.status === 'rejected' && !hasLeft(release.reason)) throw release.reason;
  }

  private dispatch(): void {
    const { idle, waiting, workers, lastLoss: cause } = this;
    if (waiting.length > 0 && idle.length > 0) void this.keepBusy(idle.pop()!);
    while (workers.size === 0 && waiting.length > 0) {
      const message = `the pool has no worker left to run the task: ${cause!.message}`;
      waiting.shift()!.listener.reject(new HawserError(cause!.code, message, { cause }));
    }
  }

  private async keepBusy(worker: Worker): Promise<void> {
    for (let task; this.workers.has(worker) && (task = this.waiting.shift()) !== undefined;) {
      let given = false;
      try {
        await worker.give(task.order);
        given = true;
        const { tag, value } = await worker.reply();
        if (tag === Outcome.Returned) task.listener.resolve(value);
        else task.listener.reject(unpackThrown(value as Thrown));
      } catch (error) {
        if (hasLeft(error) || isUnreachable(error)) {
          this.workers.delete(worker);
          this.lastLoss = error as HawserError;
        }
        if (given || !hasLeft(error)) task.listener.reject(restated(error));
        else if (!this.dropping) this.waiting.unshift(task);
      }
    }
    if (this.workers.has(worker)) this.idle.push(worker);
    else this.dispatch();
    if (this.idle.length === this.workers.size) this.onDrained?.();
  }
}
