import type { Linked } from '../pml/chain.js';
import { Operation } from '../pml/operation.js';
import type { Envelope, Pml, Request } from '../pml/pml.js';
import type { LoggedEvent } from './events.js';
import type { InLane } from './inbox.js';

export const enum Role {
  /** In the pool. */
  Free,
  Send,
  Receive,
  Probe,
}

/** A request as the program has it. It outlasts the PML's own, of which a restart can cost it several, or leave it none. */
export class LoggedRequest extends Operation implements Request, Linked<LoggedRequest> {
  role: Role = Role.Free;
  peer: number = 0;
  context: number = 0;
  tag: number = 0;
  length: number = 0;
  signature: number = 0;
  /** Twice the message's number in its lane, and one more if it is synchronous. */
  stamp: number = 0;
  parts: Uint8Array[] | undefined = undefined;
  owner: unknown = undefined;
  matched: boolean = false;

  /** The number of the program's call, or 0 within a collective. */
  call: number = 0;
  /** What became of it in an earlier incarnation. */
  fate: LoggedEvent | undefined = undefined;
  /** Whether another run could match it otherwise, or give it up first. */
  inDoubt: boolean = false;
  /** Whether the log says which message it took. */
  matchLogged: boolean = false;
  /** Whether a send began after its peer had finished. Only a match, or the peer's word, ends it. */
  late: boolean = false;
  /** Where the message of a receive will come, if its source is named and it is not being replayed. */
  lane: InLane | undefined = undefined;
  inner: Request | undefined = undefined;
  previous: LoggedRequest | undefined = undefined;
  next: LoggedRequest | undefined = undefined;

  private readonly innerDone: () => void;

  /** @param conclude Completes the request, once it shows what the PML's own did. */
  constructor(
    private readonly pml: Pml,
    private readonly conclude: (request: LoggedRequest, error: Error | undefined) => void,
  ) {
    super();
    this.innerDone = () => this.takeOutcome();
  }

  get held(): boolean {
    return this.inner?.held ?? false;
  }

  set held(held: boolean) {
    if (this.inner !== undefined) this.inner.held = held;
  }

  /** The message's number in its lane. */
  get number(): number {
    return Math.floor(this.stamp / 2);
  }

  get synchronous(): boolean {
    return (this.stamp & 1) === 1;
  }

  get awaitsMatch(): boolean {
    return this.synchronous || this.late;
  }

  begin(role: Role, peer: number, context: number, tag: number, signature: number): this {
    this.role = role;
    this.peer = peer;
    this.context = context;
    this.tag = tag;
    this.signature = signature;
    this.length = this.stamp = this.call = 0;
    this.done = this.matched = this.inDoubt = this.matchLogged = this.late = false;
    this.error = this.fate = this.lane = undefined;
    return this;
  }

  /** Has the PML's request do the work. */
  follow(inner: Request): void {
    this.inner = inner;
    if (inner.done) return this.takeOutcome();
    inner.owner = this;
    inner.onDone = this.innerDone;
  }

  /** Leaves the PML's request to end by itself. */
  letGo(): void {
    if (this.inner === undefined) return;
    this.inner.onDone = (inner: Request) => this.pml.release(inner);
    this.inner = undefined;
  }

  show(envelope: Envelope): void {
    this.peer = envelope.peer;
    this.tag = envelope.tag;
    this.length = envelope.length;
    this.signature = envelope.signature;
    this.stamp = envelope.stamp;
  }

  private takeOutcome(): void {
    const inner = this.inner!;
    const { error } = inner;
    if (this.role !== Role.Send) {
      this.show(inner);
      this.parts = inner.parts;
    }
    this.inner = undefined;
    this.pml.release(inner);
    this.conclude(this, error);
  }
}
