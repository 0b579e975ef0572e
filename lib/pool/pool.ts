import { claim, HawserError, rejectAtAwait } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import { captureTrace, type Trace } from '../base/traces.js';
import { checkRank, show } from '../comm/checks.js';
import { refuseArgument } from '../coll/arguments.js';
import { Communicator } from '../api/communicator.js';
import { Dispatcher, type Listener } from './dispatcher.js';
import { noSuchTask, type Order, type Tasks, writeOrder } from './protocol.js';
import { Stream } from './stream.js';
import { localWorker, RemoteWorker, serve, type Worker } from './workers.js';

/** What a task gives. */
export type TaskResult<F extends Tasks[string]> = Awaited<ReturnType<F>>;

/** The items that a task can be mapped over. */
export type TaskItems<F extends Tasks[string]> = Iterable<Parameters<F>[0]> | AsyncIterable<Parameters<F>[0]>;

/** How far `imap` may run ahead of its reader, for each worker, so that one slow task does not idle the rest. */
const RESULTS_AHEAD = 256;

/** Runs tasks on the other ranks of a communicator. Made by {@link withPool}. */
export class Pool<T extends Tasks> {
  /** How many tasks run at once. */
  readonly workers: number;
  private readonly dispatcher: Dispatcher;
  private closed: boolean = false;

  /** @internal */
  constructor(
    private readonly tasks: T,
    workers: readonly Worker[],
    private readonly callSites: boolean,
  ) {
    this.workers = workers.length;
    this.dispatcher = new Dispatcher(workers);
  }

  /** Runs a task on the next free worker. Gives its result, or rejects with what it threw. */
  submit<K extends keyof T & string>(name: K, ...args: Parameters<T[K]>): Promise<TaskResult<T[K]>> {
    return new Promise(this.promised.bind(this, [name, ...args]));
  }

  /** Runs a task on each item, and gives the results in order. The first failure in that order rejects it. */
  async map<K extends keyof T & string>(
    name: K,
    items: TaskItems<T[K]>,
    options?: NoOptions,
  ): Promise<TaskResult<T[K]>[]> {
    checkNoOptions('map', options);
    return await this.stream(name, items, true, Infinity).all();
  }

  /** As {@link Pool.map}, but yields each result in turn, and draws items only as they are needed. */
  imap<K extends keyof T & string>(
    name: K,
    items: TaskItems<T[K]>,
    options?: NoOptions,
  ): AsyncGenerator<TaskResult<T[K]>, void> {
    checkNoOptions('imap', options);
    return this.stream(name, items, true, RESULTS_AHEAD * this.workers).each();
  }

  /** As {@link Pool.imap}, but in the order in which the tasks finish. */
  imapUnordered<K extends keyof T & string>(
    name: K,
    items: TaskItems<T[K]>,
    options?: NoOptions,
  ): AsyncGenerator<TaskResult<T[K]>, void> {
    checkNoOptions('imapUnordered', options);
    return this.stream(name, items, false, 4 * this.workers).each();
  }

  /** @internal Waits for the tasks that are running and, if `finish` is set, for the rest. Then releases the workers. */
  async close(finish: boolean): Promise<void> {
    this.closed = !finish;
    if (!finish) this.dispatcher.dropWaiting();
    await this.dispatcher.drain();
    this.closed = true;
    await this.dispatcher.release();
  }

  private promised(order: Order, resolve: (result: never) => void, reject: Listener['reject']): void {
    const site = this.callSites ? captureTrace() : undefined;
    this.start(order, true, { resolve, reject: rejectTask.bind(undefined, site, resolve, reject) });
  }

  private startItem(name: string, copy: boolean, item: unknown, listener: Listener): void {
    this.start([name, item], copy, listener);
  }

  private start(order: Order, copy: boolean, listener: Listener): void {
    try {
      if (this.closed)
        throw new HawserError(
          'HAWSER_INVALID_STATE',
          'the pool has closed, since its main function has ended',
        );
      if (!Object.hasOwn(this.tasks, order[0])) throw noSuchTask(this.tasks, order[0]);
      this.dispatcher.submit(writeOrder(order, copy), listener);
    } catch (error) {
      listener.reject(error);
    }
  }

  private stream<K extends keyof T & string>(
    name: K,
    items: TaskItems<T[K]>,
    ordered: boolean,
    ahead: number,
  ): Stream<unknown, TaskResult<T[K]>> {
    // Drawing from an array runs no code that could refill an earlier item.
    const copy = !Array.isArray(items);
    const start = this.startItem.bind(this, name, copy);
    return new Stream<unknown, TaskResult<T[K]>>(items, start, ordered, { running: 2 * this.workers, ahead });
  }
}

function rejectTask(
  site: Trace | undefined,
  resolve: (result: never) => void,
  reject: Listener['reject'],
  thrown: unknown,
): void {
  rejectAtAwait(claim(thrown, site), resolve, reject);
}

/**
 * Every rank of `comm` calls this. The root runs `main`, and gets what it returns once all its tasks are done.
 * The other ranks run the tasks, one at a time, and then get undefined. A root on its own runs them itself.
 */
export async function withPool<T extends Tasks, R>(
  comm: Communicator,
  tasks: T,
  main: (pool: Pool<T>) => R | Promise<R>,
  root: number = 0,
  options?: NoOptions,
): Promise<R | undefined> {
  checkNoOptions('withPool', options);
  checkPool(comm, tasks, main, root);
  // A private communicator keeps the pool's messages apart from any that its tasks send.
  const own = await comm.dup();
  try {
    await checkSameRoot(own, root);
    return await (own.rank === root ? lead(own, tasks, main) : serve(own, tasks, root));
  } finally {
    own.free();
  }
}

/** Ranks that differ on it would wait for each other. */
async function checkSameRoot(comm: Communicator, root: number): Promise<void> {
  const extremes = Int32Array.of(-root, root);
  await comm.allreduce(extremes, extremes, 'max');
  if (-extremes[0] === extremes[1]) return;
  const problem = `withPool: some ranks name rank ${-extremes[0] || 0} as the root, and some rank ${extremes[1]}`;
  throw new HawserError('HAWSER_COLLECTIVE_MISMATCH', problem);
}

function checkPool(comm: Communicator, tasks: Tasks, main: unknown, root: number): void {
  if (!(comm instanceof Communicator)) {
    throw new HawserError('HAWSER_INVALID_ARGUMENT', `withPool: expected a communicator, not ${show(comm)}`);
  }
  const caller = { name: 'withPool', stack: comm.member.stack };
  if (typeof tasks !== 'object' || tasks === null) {
    refuseArgument(caller, `tasks must be an object of functions, such as { square }, not ${show(tasks)}`);
  }
  if (typeof main !== 'function') refuseArgument(caller, `main must be a function, not ${show(main)}`);
  checkRank(comm.member.stack, root, comm.size, 'root');
}

async function lead<T extends Tasks, R>(
  own: Communicator,
  tasks: T,
  main: (pool: Pool<T>) => R | Promise<R>,
): Promise<R> {
  const others = Array.from({ length: own.size }, (_, rank) => rank).filter((rank) => rank !== own.rank);
  const workers = others.map((rank) => new RemoteWorker(own, rank));
  const pool = new Pool(
    tasks,
    workers.length > 0 ? workers : [localWorker(tasks)],
    own.member.stack.sites !== undefined,
  );
  let succeeded = false;
  try {
    const result = await main(pool);
    succeeded = true;
    return result;
  } finally {
    await pool.close(succeeded);
  }
}
