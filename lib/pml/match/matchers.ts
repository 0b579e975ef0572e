import type { Serviced } from '../core.js';
import { type Request, Role } from '../request.js';
import { PostedQueue, UnexpectedQueue } from './queues.js';

/** The queues of one context. */
export class Matcher {
  readonly receives: PostedQueue = new PostedQueue();
  readonly probes: PostedQueue = new PostedQueue();
  readonly unexpected: UnexpectedQueue = new UnexpectedQueue();
  label: string;
  opened: boolean = false;
  /** Is scheduled whenever a message is unexpected. */
  listener: Serviced | undefined = undefined;
  /** Hears of the same at once, and may receive it. */
  onUnexpected: ((peer: number) => void) | undefined = undefined;
  /** Undefined for the world's. */
  ranks: readonly number[] | undefined = undefined;

  constructor(readonly context: number) {
    this.label = `context ${context}`;
  }

  get empty(): boolean {
    return this.receives.empty && this.probes.empty && this.unexpected.empty;
  }

  queueOf({ role }: Request): PostedQueue {
    return role === Role.Probe ? this.probes : this.receives;
  }

  /** The receives and probes that wait. */
  posted(): Request[] {
    return [...this.receives.toArray(), ...this.probes.toArray()];
  }
}

/** Every context's matcher. A message may arrive before this rank has opened its context. */
export class Matchers {
  private readonly all: Map<number, Matcher> = new Map();
  private recent: Matcher = new Matcher(0);
  private opened: number = 0;

  constructor() {
    this.all.set(0, this.recent);
  }

  get unopened(): number {
    return this.all.size - this.opened;
  }

  open(context: number, label: string, ranks: readonly number[] | undefined): void {
    const matcher = this.of(context);
    if (!matcher.opened) this.opened++;
    Object.assign(matcher, { label, ranks, opened: true });
  }

  of(context: number): Matcher {
    return this.recent.context === context ? this.recent : this.lookUp(context);
  }

  existing(context: number): Matcher | undefined {
    return this.all.get(context);
  }

  /** Drops a matcher unless something still waits in it. */
  close(context: number): void {
    if (context === 0 || !this.of(context).empty) return;
    if (this.of(context).opened) this.opened--;
    this.all.delete(context);
    this.lookUp(0);
  }

  toArray(): Matcher[] {
    return [...this.all.values()];
  }

  private lookUp(context: number): Matcher {
    let matcher = this.all.get(context);
    if (matcher === undefined) this.all.set(context, (matcher = new Matcher(context)));
    return (this.recent = matcher);
  }
}
