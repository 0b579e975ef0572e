import type { Engine } from '../engine/engine.js';
import type { Convertor } from '../data/convertor.js';
import { Operation } from '../pml/operation.js';
import { ANY_SOURCE, type Pml } from '../pml/pml.js';
import { type Envelope, Request, Role, Stage } from '../pml/request.js';
import { isSynchronous, keyOf, flowOf } from './digest.js';
import { EventKind, type LoggedEvent } from './events.js';
import { errorOf, recordGivingUp } from './giving-up.js';
import type { Journal } from './journal.js';
import type { Correspondents } from './correspondents.js';
import type { Settler } from './settler.js';

/** What the log knows of one of the program's receives or probes. It is the request's `owner`. */
class Call {
  /** Whether the log says which message it took. */
  matchLogged: boolean;

  /**
   * @param determinant What became of it in an earlier incarnation.
   * @param inDoubt Whether another run could match it otherwise, or give it up first.
   */
  constructor(
    readonly number: number,
    readonly determinant: LoggedEvent | undefined,
    public inDoubt: boolean,
  ) {
    this.matchLogged = determinant !== undefined;
  }
}

export function isReplayed({ owner }: Request): boolean {
  return (owner as Call | undefined)?.determinant !== undefined;
}

/** Logs which message each receive and probe gets, where timing decides that, and in a replay has it get the same. */
export class Receives {
  /** The call being posted, which may match before its request has an owner. */
  private posting: Call | undefined = undefined;
  /** Replayed probes, by the message that they wait for. */
  private readonly probes: Map<string, Operation[]> = new Map();

  constructor(
    private readonly pml: Pml,
    private readonly engine: Engine,
    private readonly journal: Journal,
    private readonly settler: Settler,
    private readonly peers: Correspondents,
  ) {}

  recv(
    into: Convertor | undefined,
    source: number,
    context: number,
    tag: number,
    signature: number,
  ): Request {
    // A collective posts from inside progress, at no fixed point of the program, and leaves nothing to chance.
    if (flowOf(context) !== 0) return this.pml.recv(into, source, context, tag, signature);
    const determinant = this.journal.count('a receive', EventKind.Matched);
    const call = new Call(this.journal.clock, determinant, source === ANY_SOURCE);
    if (determinant !== undefined) {
      if (determinant.kind !== EventKind.Matched)
        return this.giveUpAsBefore(new Request(Role.Receive, into, source, context, tag, signature), call);
      if (source !== ANY_SOURCE && source !== determinant.values[0]) this.tookAnother(call);
      source = determinant.values[0];
    }
    this.posting = call;
    return this.posted(this.pml.recv(into, source, context, tag, signature), call);
  }

  probe(source: number, context: number, tag: number): Request {
    const determinant = this.journal.count('a probe', EventKind.Probed);
    const call = new Call(this.journal.clock, determinant, true);
    if (determinant === undefined) {
      this.posting = call;
      return this.posted(this.pml.probe(source, context, tag), call);
    }
    const request = new Request(Role.Probe, undefined, source, context, tag, 0);
    if (determinant.kind !== EventKind.Probed) return this.giveUpAsBefore(request, call);
    request.adopt(envelopeOf(determinant, context));
    return this.completeOnArrival(request, request);
  }

  iprobe(source: number, context: number, tag: number): Envelope | undefined {
    const { journal } = this;
    const ahead = journal.peek();
    if (ahead?.kind === EventKind.Probed)
      this.engine.block(this.completeOnArrival(new Operation(), envelopeOf(ahead, context)));
    const determinant = journal.count('a probe', EventKind.Probed);
    if (journal.repeating) return determinant && envelopeOf(determinant, context);
    const envelope = this.pml.iprobe(source, context, tag);
    if (envelope === undefined) journal.miss();
    else journal.record(EventKind.Probed, journal.clock, valuesOf(envelope));
    return envelope;
  }

  cancel(request: Request, reason: Error): boolean {
    this.mayGiveUp(request);
    const determinant = (request.owner as Call | undefined)?.determinant;
    if (determinant === undefined || request.done) return this.pml.cancel(request, reason);
    if (!this.settler.withdrawals.delete(determinant)) return false;
    request.fail(reason);
    return true;
  }

  /** Says that a timer may cancel the operation. It could do so in a replay, unless the log says that it matched. */
  mayGiveUp(operation: Operation): void {
    if (!(operation instanceof Request) || operation.role !== Role.Receive || operation.owner === undefined)
      return;
    (operation.owner as Call).inDoubt = true;
    if (operation.stage === Stage.Committed) this.logMatch(operation, operation.owner as Call);
  }

  arrived({ peer, context, ordinal }: Envelope): void {
    if (this.probes.size === 0) return;
    const key = keyOf(peer, context, ordinal);
    const operations = this.probes.get(key);
    this.probes.delete(key);
    for (const operation of operations ?? []) operation.complete();
  }

  /** The PML's hook for each match, before its acknowledgement leaves. */
  matched(request: Request): void {
    const { peer, context, ordinal } = request;
    if (context < 0) return;
    const call = this.posting ?? (request.owner as Call | undefined);
    if (request.role === Role.Probe)
      return this.journal.record(EventKind.Probed, call!.number, valuesOf(request));
    this.peers
      .of(peer)
      .arrivals.flow(flowOf(context))
      .taken.add(ordinal, ordinal + 1);
    if (call === undefined) return;
    if (call.determinant !== undefined && call.determinant.values[1] !== ordinal) this.tookAnother(call);
    // Its sender is about to learn of the match, so no replay may cancel this receive.
    const synchronous = isSynchronous(request.stamp);
    if (call.inDoubt || synchronous) this.logMatch(request, call);
    if (synchronous) this.journal.flush();
  }

  /** The PML's hook for each request that ends without a message. */
  unmatched(request: Request, reason: Error): void {
    const call = this.posting ?? (request.owner as Call | undefined);
    if (call !== undefined && call.determinant === undefined)
      recordGivingUp(this.journal, call.number, reason);
  }

  private posted(request: Request, call: Call): Request {
    this.posting = undefined;
    request.owner = call;
    return request;
  }

  /**
   * The log gives a replayed probe its envelope, since a receive may take the message first this time, or a checkpoint
   * may cover it. It still waits for its message, which the program is entitled to find once the replay is over.
   */
  private completeOnArrival<O extends Operation>(operation: O, { peer, context, ordinal }: Envelope): O {
    const key = keyOf(peer, context, ordinal);
    if (this.peers.of(peer).arrivals.flow(flowOf(context)).has(ordinal)) operation.complete();
    else if (this.probes.has(key)) this.probes.get(key)!.push(operation);
    else this.probes.set(key, [operation]);
    return operation;
  }

  private logMatch({ peer, ordinal }: Request, call: Call): void {
    if (call.matchLogged) return;
    call.matchLogged = true;
    this.journal.record(EventKind.Matched, call.number, [peer, ordinal]);
  }

  /** The request is never posted, so that it takes no message this time either. */
  private giveUpAsBefore(request: Request, call: Call): Request {
    const determinant = call.determinant!;
    request.owner = call;
    if (determinant.kind === EventKind.Failed) request.fail(errorOf(determinant));
    else this.settler.withdrawals.set(determinant, request);
    return request;
  }

  private tookAnother({ number, determinant }: Call): never {
    const [source, ordinal] = determinant!.values;
    return this.journal.diverged(
      `its call ${number}, a receive, does not take message ${ordinal + 1} from rank ${source}, as it did before`,
    );
  }
}

function valuesOf({ peer, ordinal, tag, length }: Envelope): number[] {
  return [peer, ordinal, tag, length];
}

function envelopeOf({ values: [peer, ordinal, tag, length] }: LoggedEvent, context: number): Envelope {
  return { peer, context, tag, length, ordinal, signature: 0, stamp: 0 };
}
