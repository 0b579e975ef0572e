import { Contiguous, type Convertor } from '../data/convertor.js';
import type { IndexNode, Matchable } from './matching.js';
import { Operation } from './operation.js';
import type { Request } from './pml.js';

export const enum Role {
  Send,
  Receive,
  Probe,
}

export const enum Stage {
  /** In a matcher or a peer's backlog, from which it can be withdrawn. */
  Queued,
  /** Matched, or its envelope has left. */
  Committed,
  /** It failed unmatched, because nothing could match it any more. Cancelling it still succeeds. */
  Hopeless,
  /** It stands for a whole batch of sends, and belongs to no pool. */
  Shared,
}

/** The pooled record of a send, a receive or a probe. One class keeps the hot paths to one object shape. */
export class PooledRequest extends Operation implements Request, Matchable<PooledRequest> {
  role: Role = Role.Send;
  stage: Stage = Stage.Queued;
  peer: number = 0;
  context: number = 0;
  tag: number = 0;
  signature: number = 0;
  stamp: number = 0;
  /** Of the message. Until a receive matches, of its buffer. */
  length: number = 0;
  synchronous: boolean = false;
  held: boolean = false;
  owner: unknown = undefined;
  parts: Uint8Array[] | undefined = undefined;
  readonly contiguous: Contiguous = new Contiguous();
  /** Undefined for a probe, and for a receive that allocates when it matches. */
  convertor: Convertor | undefined = undefined;

  order: number = 0;
  nodes: IndexNode<PooledRequest>[] | undefined = undefined;
  previous: PooledRequest | undefined = undefined;
  next: PooledRequest | undefined = undefined;

  /** A rail has taken this eager send. It completes now, or with the batch that it waits in. */
  sentIn(batch: Operation | undefined): void {
    this.stage = Stage.Committed;
    if (batch === undefined) this.complete();
    else batch.watch(() => this.complete(batch.error));
  }
}

export function sharedRequest(): PooledRequest {
  const request = new PooledRequest();
  request.stage = Stage.Shared;
  return request;
}

const KEPT_REQUESTS = 1024;

export class RequestPool {
  private readonly spares: PooledRequest[] = [];

  take(role: Role, peer: number, context: number, tag: number, signature: number): PooledRequest {
    const request = this.spares.pop() ?? new PooledRequest();
    request.done = false;
    request.role = role;
    request.stage = Stage.Queued;
    request.peer = peer;
    request.context = context;
    request.tag = tag;
    request.signature = signature | 0;
    request.held = false;
    return request;
  }

  give(request: PooledRequest): void {
    if (request.stage === Stage.Shared) return;
    request.error = undefined;
    request.owner = undefined;
    request.parts = undefined;
    request.convertor = undefined;
    request.contiguous.unbind();
    if (this.spares.length < KEPT_REQUESTS) this.spares.push(request);
  }
}
