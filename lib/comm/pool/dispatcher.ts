import { outcomeOf, type Order, type Reply } from './protocol.js';
import { Queue } from './queue.js';

/** Runs one task somewhere. */
export type Worker = (order: Order) => Promise<Reply>;

interface Job {
  readonly order: Order;
  readonly resolve: (result: unknown) => void;
  readonly reject: (thrown: unknown) => void;
}

/** Hands each task to a worker that is free. Its only timing choices are which worker's promise settles first. */
export class Dispatcher {
  private readonly idle: Queue<Worker> = new Queue();
  private readonly waiting: Queue<Job> = new Queue();
  private readonly shifts: Set<Promise<void>> = new Set();

  constructor(workers: readonly Worker[]) {
    for (const worker of workers) this.idle.push(worker);
  }

  submit(order: Order): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ order, resolve, reject });
      const worker = this.idle.shift();
      if (worker === undefined) return;
      const shift: Promise<void> = this.keepBusy(worker).then(() => void this.shifts.delete(shift));
      this.shifts.add(shift);
    });
  }

  /** Forgets the tasks that have not started. Their promises never settle. */
  dropWaiting(): void {
    while (this.waiting.length > 0) this.waiting.shift();
  }

  async drain(): Promise<void> {
    while (this.shifts.size > 0) await Promise.all(this.shifts);
  }

  private async keepBusy(worker: Worker): Promise<void> {
    for (let job = this.waiting.shift(); job !== undefined; job = this.waiting.shift()) {
      try {
        job.resolve(outcomeOf(await worker(job.order)));
      } catch (thrown) {
        job.reject(thrown);
      }
    }
    this.idle.push(worker);
  }
}
