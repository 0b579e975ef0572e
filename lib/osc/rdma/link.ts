import type { Adapter, QueuePair, QueuePairSink, RdmaPath } from '../../../btl/one-sided.js';
import { PathRetries, SILENT_TEST_MS } from '../../base/path-retries.js';
import type { Timer } from '../../base/timers.js';
import type { Stack } from '../../comm/stack.js';
import { DONE, Operation } from '../../pml/operation.js';
import type { Access, Origin } from './access.js';
import { DEPTH, Pipeline } from './pipeline.js';
import type { Answer, Questions } from './questions.js';
import type { Staging } from './staging.js';

/** Ticks are counted, not time, since this rank may have been computing. */
const TICK_MS = 400;
const SILENT_TICKS = 3;

/** What all of a rank's links share. */
export interface LinkHost {
  readonly stack: Stack;
  readonly questions: Questions;
  stagingOf(adapter: Adapter): Staging | undefined;
}

/** Keeps this rank supplied with a queue pair to one target, for all their windows. */
export class Link implements QueuePairSink {
  /** Set while it is up. Each queue pair has its own. */
  pipeline: Pipeline | undefined = undefined;
  /** Why the last path failed. */
  failure: string = 'no RDMA adapter reaches it';
  /** Set once the target has left or is out of reach, or this rank is leaving. */
  gone: Error | undefined = undefined;
  private readonly paths: readonly RdmaPath[];
  /** Those that it may use, in the order in which it tries them. */
  private readonly order: readonly RdmaPath[];
  private turn: number = 0;
  private triesLeft: number = 0;
  private pair: QueuePair | undefined = undefined;
  /** Completes when it is up, or has tried each path. */
  private settled: Operation = DONE;
  private readonly retries: PathRetries = new PathRetries();
  private restUntil: number = -Infinity;
  private readonly watchdog: Timer;
  private silentTicks: number = 0;
  private progressSeen: number = -1;
  private pinging: boolean = false;
  /** Whether the target has answered since the silence began. */
  private answered: boolean = false;

  /** @param atomic It carries atomic updates, and so keeps to one of the target's adapters. */
  constructor(
    private readonly host: LinkHost,
    private readonly target: number,
    private readonly atomic: boolean,
  ) {
    const { stack } = host;
    this.paths = stack.tap.bml.pathsTo(target);
    const usable = this.paths.filter((path) => !atomic || path.atomic);
    const best = usable.filter((path) => !path.standby);
    // Pairs of ranks take turns among equal adapters.
    const first = (stack.rank + target) % best.length;
    this.order = [...best.slice(first), ...best.slice(0, first), ...usable.filter((path) => path.standby)];
    if (usable.length < this.paths.length) this.failure = 'no adapter with atomics reaches its own';
    this.watchdog = stack.timers.create(() => this.tick());
  }

  /** Whether it has lately tried every path in vain. */
  get resting(): boolean {
    return this.host.stack.timers.now() < this.restUntil;
  }

  /** Completes when it is up or has tried each path, which takes the target's progress. */
  connect(): Operation {
    if (this.pipeline !== undefined || !this.settled.done || this.gone !== undefined) return this.settled;
    const settled = (this.settled = new Operation());
    this.tryEachPath();
    return settled;
  }

  /** Call while it is up. The key is good for the present pipeline. */
  askForKey(part: number, done: (answer: Answer) => void): void {
    this.host.questions.ask(this.target, { ask: 'key', part, path: this.paths.indexOf(this.path) }, done);
  }

  /** Call while it is up. */
  enqueue(access: Access): void {
    this.pipeline!.add(access);
    if (!this.watchdog.pending) this.watchdog.start(TICK_MS);
  }

  /** As `enqueue`, from a call of the program's. */
  add(access: Access): void {
    this.enqueue(access);
    // A long run of accesses must still take in completions, and serve the ranks that make theirs to this one.
    if (this.pipeline!.full) this.host.stack.engine.poll();
    else this.host.stack.engine.started();
  }

  connected(): void {
    const { host, path } = this;
    this.pipeline = new Pipeline(host.stack, path, this.pair!, host.stagingOf(path.adapter)!);
    this.retries.succeeded();
    this.restUntil = -Infinity;
    this.progressSeen = -1;
    this.settled.complete();
  }

  completed(): void {
    this.pipeline!.completed();
  }

  failed(reason: string): void {
    const wasUp = this.pipeline !== undefined;
    const accesses = this.drop();
    this.failure = `${this.path.adapter.name}: ${reason}`;
    this.turn++;
    if (!wasUp) return this.tryNextPath();
    this.settled = new Operation();
    // Atomics are not made again, and wait only for a moment, to learn whether the target has left.
    const patience = this.host.stack.timers.create(() => this.giveBack(accesses.splice(0)));
    if (this.atomic) patience.start(TICK_MS);
    // A put may still be on its way. Once the far end is closed it can land nowhere, and so may be made again.
    this.host.questions.ask(this.target, { ask: 'close', atomic: this.atomic }, ({ gone }) => {
      if (gone !== undefined) this.close(gone);
      patience.stop();
      this.giveBack(accesses);
      if (this.gone === undefined) this.tryEachPath();
    });
  }

  close(why: Error): void {
    this.gone ??= why;
    this.giveBack(this.drop());
    if (!this.settled.done) this.settled.complete();
  }

  private get path(): RdmaPath {
    return this.order[this.turn % this.order.length];
  }

  private tryEachPath(): void {
    this.triesLeft = this.order.length;
    this.tryNextPath();
  }

  private tryNextPath(): void {
    if (this.triesLeft-- === 0) return this.rest();
    const { host, path, atomic } = this;
    // A test would take long to fail, and only atomics have no other way.
    const pair = (atomic ? undefined : path.failure()) ?? path.open(DEPTH, this);
    if (typeof pair === 'string') return this.failed(pair);
    this.pair = pair;
    if (host.stagingOf(path.adapter) === undefined)
      return this.failed('the limit on locked or pinned memory leaves no room for bounce buffers');
    const question = {
      ask: 'connect',
      atomic,
      path: this.paths.indexOf(path),
      address: pair.address,
    } as const;
    host.questions.ask(this.target, question, (answer) => {
      if (answer.gone !== undefined) return this.close(answer.gone);
      if (this.pair !== pair) return;
      if (answer.failure !== undefined) return this.failed(`at the far end, ${answer.failure}`);
      pair.connect(answer.value);
      this.watchdog.start(TICK_MS);
    });
  }

  private rest(): void {
    this.restUntil = this.host.stack.timers.now() + this.retries.failed(true);
    this.turn = 0;
    this.settled.complete();
  }

  /** Gives the accesses that it cuts short. */
  private drop(): Access[] {
    const { pipeline } = this;
    this.pair?.close();
    this.pair = this.pipeline = undefined;
    this.watchdog.stop();
    this.silentTicks = 0;
    return pipeline?.dismantle() ?? [];
  }

  private giveBack(accesses: readonly Access[]): void {
    const byOrigin = new Map<Origin, Access[]>(accesses.map(({ origin }) => [origin, []]));
    for (const access of accesses) byOrigin.get(access.origin)!.push(access);
    for (const [origin, own] of byOrigin) origin.takeBack(own, this.failure);
  }

  // As with a rail, silence counts only if the target answers some other way. Asking also shows whether it has left.
  private tick(): void {
    const { pipeline } = this;
    if (pipeline?.idle) return;
    this.watchdog.start(TICK_MS);
    this.silentTicks++;
    if (pipeline === undefined) {
      if (this.silentTicks * TICK_MS >= SILENT_TEST_MS) this.failed('the path test has had no answer');
    } else if (pipeline.progress !== this.progressSeen) {
      this.progressSeen = pipeline.progress;
      this.silentTicks = 0;
      this.answered = false;
    } else if (!this.answered) {
      this.ping();
    } else if (this.silentTicks >= SILENT_TICKS && !this.atomic) {
      this.failed('the target answers only by other paths');
    }
  }

  private ping(): void {
    if (this.pinging) return;
    this.pinging = true;
    this.host.questions.ask(this.target, { ask: 'ping' }, ({ gone }) => {
      this.pinging = false;
      this.answered = true;
      if (gone !== undefined) this.close(gone);
    });
  }
}
