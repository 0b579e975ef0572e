import type { Adapter } from '../../../btl/one-sided.js';
import { HawserError } from '../../base/errors.js';
import type { Stack } from '../../comm/stack.js';
import { Link, type LinkHost } from './link.js';
import { Questions } from './questions.js';
import { Responder } from './responder.js';
import { Staging } from './staging.js';

/** What a rank's windows share of RDMA. Ranks are the world's. */
export class Rdma implements LinkHost {
  readonly responder: Responder;
  readonly questions: Questions;
  private readonly links: Map<number, Link> = new Map();
  /** These are apart, since whatever ends a queue pair leaves its atomics in doubt. */
  private readonly atomicLinks: Map<number, Link> = new Map();
  private readonly stagings: Map<Adapter, Staging> = new Map();
  private readonly hasAdapters: boolean;
  private warned: boolean = false;

  constructor(readonly stack: Stack) {
    this.responder = new Responder(stack);
    this.questions = new Questions(stack, this.responder.serve.bind(this.responder));
    this.hasAdapters = stack.tap.bml.pathsTo(stack.rank).length > 0;
  }

  /** Whether puts and gets to a rank are meant to be RDMA. */
  reaches(rank: number): boolean {
    return this.hasAdapters && this.stack.tap.bml.isOneSided(rank);
  }

  linkTo(rank: number, atomic: boolean): Link {
    const links = atomic ? this.atomicLinks : this.links;
    if (!links.has(rank)) links.set(rank, new Link(this, rank, atomic));
    return links.get(rank)!;
  }

  stagingOf(adapter: Adapter): Staging | undefined {
    const staging = this.stagings.get(adapter) ?? Staging.open(adapter);
    if (staging !== undefined) this.stagings.set(adapter, staging);
    return staging;
  }

  /** Only the first is told, since a limit that stops one peer or window usually stops them all. */
  warnOfMessages(whose: string, reason: string): void {
    if (!this.warned) this.stack.warn(`${whose} go as messages, which wait for their target: ${reason}`);
    this.warned = true;
  }

  gone(rank: number, why: Error): void {
    this.responder.forget(rank);
    this.links.get(rank)?.close(why);
    this.atomicLinks.get(rank)?.close(why);
  }

  /** This rank is finalizing. On return no adapter touches its memory. */
  close(): void {
    const why = new HawserError('HAWSER_FINALIZED', 'this rank has finalized');
    this.responder.close();
    for (const link of [...this.links.values(), ...this.atomicLinks.values()]) link.close(why);
  }
}
