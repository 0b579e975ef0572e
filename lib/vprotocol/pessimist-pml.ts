import type { Payload } from '../data/convertor.js';
import type { Engine } from '../engine/engine.js';
import { Chain } from '../pml/chain.js';
import type { PmlHooks } from '../pml/core.js';
import { Operation } from '../pml/operation.js';
import {
  ANY_SOURCE,
  type Envelope,
  type Pml,
  type Request,
  type Selection,
  SendMode,
  type Want,
} from '../pml/pml.js';
import { Deliveries } from './deliveries.js';
import { Departures } from './departures.js';
import { keyOf, laneOf, SHORT_BYTES } from './digest.js';
import { EventKind, type LoggedEvent } from './events.js';
import { errorOf, recordGivingUp } from './giving-up.js';
import type { Journal } from './journal.js';
import { LoggedRequest, Role } from './logged-request.js';
import { Peers } from './peers.js';
import { envelopeOf, Probes, valuesOf } from './probes.js';
import type { Settler } from './settler.js';
import { Setup } from './setup.js';
import type { Surroundings } from './surroundings.js';

const KEPT_REQUESTS = 1024;

/** The PML as a program sees it under recovery: what it sends is logged, and so is each choice that timing makes. */
export class PessimistPml implements Pml, PmlHooks {
  readonly peers: Peers;
  readonly setup: Setup;
  readonly departures: Departures;
  /** Those that the program has not released. */
  readonly requests: Chain<LoggedRequest> = new Chain();

  private readonly free: LoggedRequest[] = [];
  private readonly deliveries: Deliveries;
  private readonly probes: Probes;
  /** The receive being posted, which may match before the PML's request has an owner. */
  private posting: LoggedRequest | undefined = undefined;

  /** @param describeLog The vprotocol's part of `dump`. */
  constructor(
    private readonly inner: Pml,
    private readonly engine: Engine,
    private readonly journal: Journal,
    private readonly settler: Settler,
    private readonly around: Surroundings,
    private readonly describeLog: () => string,
  ) {
    this.peers = new Peers(inner, around, (rank) => this.departures.add(rank));
    this.setup = new Setup(this.peers.blocks, around);
    this.departures = new Departures(inner, journal, this.peers, this.requests, around);
    this.deliveries = new Deliveries(engine, journal, settler);
    this.probes = new Probes(this.peers);
  }

  send(
    data: Payload,
    dest: number,
    context: number,
    tag: number,
    mode: SendMode,
    signature: number,
  ): Request {
    const { journal, setup } = this;
    const request = this.begin(Role.Send, dest, context, tag, signature, 'a send', EventKind.Failed);
    if (setup.muted) {
      setup.swallow(request, data);
      request.complete();
      return request.fate === undefined ? request : this.failAsBefore(request, request.fate);
    }
    journal.flush();
    const { outbox } = this.peers.of(dest);
    request.late = this.departures.has(dest);
    outbox.send(request, data, mode, journal.repeating);
    if (!setup.ended) setup.note(dest, outbox.log.digest);
    if (journal.undelivered.size > 0) {
      const key = keyOf(dest, context, request.number);
      request.fate ??= journal.undelivered.get(key);
      journal.undelivered.delete(key);
    }
    if (request.fate !== undefined) {
      if (!request.done) outbox.cutShort(request, undefined);
      return this.failAsBefore(request, request.fate);
    }
    if (request.late && !request.done) this.departures.checkSend(request, true);
    return request;
  }

  sendAtOnce(
    data: Payload,
    dest: number,
    context: number,
    tag: number,
    signature: number,
  ): Request | undefined {
    const { journal, setup } = this;
    const { outbox } = this.peers.of(dest);
    const bytes = this.peers.blocks.views.find(data);
    if (
      bytes === undefined ||
      bytes.length > SHORT_BYTES ||
      !outbox.isClear(bytes.length) ||
      this.departures.has(dest) ||
      journal.undelivered.size > 0 ||
      setup.muted ||
      journal.replaying
    ) {
      return this.send(data, dest, context, tag, SendMode.Standard, signature);
    }
    const counted = laneOf(context) === 0;
    if (counted) journal.count('a send');
    journal.flush();
    const inner = outbox.sendShort(data, bytes, context, tag, signature);
    if (!setup.ended) setup.note(dest, outbox.log.digest);
    if (inner === undefined) return undefined;
    const request = this.take().begin(Role.Send, dest, context, tag, signature);
    if (counted) request.call = journal.clock;
    request.length = bytes.length;
    outbox.adopt(request, inner);
    return request;
  }

  recv(into: Payload | undefined, source: number, context: number, tag: number, signature: number): Request {
    const request = this.begin(Role.Receive, source, context, tag, signature, 'a receive', EventKind.Matched);
    const { fate } = request;
    if (fate !== undefined) {
      if (fate.kind !== EventKind.Matched) return this.giveUpAsBefore(request, fate);
      if (source !== ANY_SOURCE && source !== fate.values[0]) this.tookAnother(request, fate);
      source = fate.values[0];
      request.matchLogged = true;
    }
    request.inDoubt = source === ANY_SOURCE;
    if (fate === undefined && !request.inDoubt)
      request.lane = this.peers.of(source).inbox.lane(laneOf(context));
    this.posting = request;
    const inner = this.inner.recv(into, source, context, tag, signature);
    this.posting = undefined;
    request.follow(inner);
    if (this.departures.leaving.size > 0) this.departures.check(request);
    return request;
  }

  probe(source: number, context: number, tag: number): Request {
    const request = this.begin(Role.Probe, source, context, tag, 0, 'a probe', EventKind.Probed);
    const { fate } = request;
    if (fate === undefined) {
      request.follow(this.inner.probe(source, context, tag));
      if (this.departures.leaving.size > 0) this.departures.check(request);
    } else if (fate.kind === EventKind.Probed) {
      request.show(envelopeOf(fate));
      this.probes.completeOnArrival(request, context, request);
    } else this.giveUpAsBefore(request, fate);
    return request;
  }

  iprobe(source: number, context: number, tag: number): Envelope | undefined {
    const { journal } = this;
    const ahead = journal.peek();
    if (ahead?.kind === EventKind.Probed) {
      this.engine.block(this.probes.completeOnArrival(new Operation(), context, envelopeOf(ahead)));
    }
    const fate = journal.count('a probe', EventKind.Probed);
    if (journal.repeating) return fate && envelopeOf(fate);
    const envelope = this.inner.iprobe(source, context, tag);
    if (envelope === undefined) journal.miss();
    else journal.record(EventKind.Probed, journal.clock, valuesOf(envelope));
    return envelope;
  }

  cancel(withdrawn: Request, reason: Error): boolean {
    const request = withdrawn as LoggedRequest;
    // A send is in the log from the start, and so has left.
    if (request.role === Role.Send) return false;
    this.mayGiveUp(request);
    if (request.matched) return false;
    // One that nothing could match any more is as good as withdrawn.
    if (request.done) return request.role === Role.Receive;
    if (request.fate === undefined) return this.inner.cancel(request.inner!, reason);
    if (!this.settler.withdrawals.delete(request.fate)) return false;
    request.complete(reason);
    return true;
  }

  release(released: Request): void {
    const request = released as LoggedRequest;
    request.role = Role.Free;
    request.parts = undefined;
    this.requests.remove(request);
    if (this.free.length < KEPT_REQUESTS) this.free.push(request);
  }

  test(requests: readonly (Request | undefined)[], want: Want): readonly number[] | undefined {
    return this.deliveries.test(requests, want);
  }

  select(requests: readonly (Request | undefined)[], want: 'any' | 'some'): Selection {
    return this.deliveries.select(requests, want);
  }

  abandon(selection: Selection, reason: Error): boolean {
    return this.deliveries.abandon(selection, reason);
  }

  openContext(context: number, label: string, ranks: readonly number[] | undefined): void {
    this.peers.members.set(context, ranks);
    this.inner.openContext(context, label, ranks);
  }

  closeContext(context: number): void {
    this.peers.members.delete(context);
    this.inner.closeContext(context);
  }

  dump(): string {
    return `${this.inner.dump().trimEnd()}\n${this.describeLog()}`;
  }

  /** The PML's hook for each envelope, in order. */
  admit(peer: number, context: number, tag: number, stamp: number): number {
    const verdict = this.peers.admit(peer, context, tag, stamp);
    if (verdict >= 0 && context >= 0) this.probes.arrived(peer, context, Math.floor(verdict / 2));
    return verdict;
  }

  /** Both `admit` and `matched`, for a new message that leaves nothing to log. False, with nothing changed, otherwise. */
  matchAtOnce(inner: Request & { stamp: number }, stamp: number): boolean {
    const request = inner.owner as LoggedRequest | undefined;
    const lane = request?.lane;
    if (lane === undefined || request!.inDoubt || (stamp & 1) === 1 || lane.next !== lane.seen) return false;
    const number = lane.next;
    lane.admit(stamp);
    lane.taken.add(number, number + 1);
    inner.stamp = request!.stamp = 2 * number;
    request!.matched = true;
    this.probes.arrived(request!.peer, request!.context, number);
    return true;
  }

  /** The PML's hook for each match, before its acknowledgement leaves. */
  matched(inner: Request): void {
    const request = this.posting ?? (inner.owner as LoggedRequest | undefined);
    if (request?.role !== Role.Receive) return;
    request.matched = true;
    request.peer = inner.peer;
    request.stamp = inner.stamp;
    this.peers
      .of(inner.peer)
      .inbox.lane(laneOf(inner.context))
      .taken.add(request.number, request.number + 1);
    const { fate, synchronous } = request;
    if (fate !== undefined && fate.values[1] !== inner.stamp) this.tookAnother(request, fate);
    // Its sender is about to learn of the match, so no replay may cancel this receive.
    if (request.inDoubt || synchronous) this.logMatch(request);
    if (synchronous) this.journal.flush();
  }

  /** Says that a timer may cancel the operation. It could do so in a replay, unless the log says that it matched. */
  mayGiveUp(operation: Operation): void {
    if (!(operation instanceof LoggedRequest) || operation.role !== Role.Receive) return;
    operation.inDoubt = true;
    if (operation.matched) this.logMatch(operation);
  }

  private begin(
    role: Role,
    peer: number,
    context: number,
    tag: number,
    signature: number,
    what: string,
    kind: EventKind,
  ): LoggedRequest {
    const request = this.take().begin(role, peer, context, tag, signature);
    // A collective posts from inside progress, at no fixed point of the program, and leaves nothing to chance.
    if (laneOf(context) === 0) {
      request.fate = this.journal.count(what, kind);
      request.call = this.journal.clock;
    }
    return request;
  }

  private take(): LoggedRequest {
    const request = this.free.pop() ?? new LoggedRequest(this.inner, this.conclude);
    this.requests.push(request);
    return request;
  }

  private readonly conclude = (request: LoggedRequest, error: Error | undefined): void => {
    if (request.role === Role.Send) return this.peers.of(request.peer).outbox.conclude(request, error);
    if (error !== undefined && !request.matched) this.logGivingUp(request, error);
    else if (request.role === Role.Probe)
      this.journal.record(EventKind.Probed, request.call, valuesOf(request));
    request.complete(error);
  };

  /** A buffered send throws only if it fails within the call, so the replay keeps that too. */
  private failAsBefore(send: LoggedRequest, fate: LoggedEvent): LoggedRequest {
    if (fate.kind === EventKind.Undelivered || fate.values[0] === 1) {
      send.error = errorOf(fate);
    } else {
      send.done = false;
      this.around.timers.create(() => send.complete(errorOf(fate))).start(0);
    }
    return send;
  }

  private logMatch(request: LoggedRequest): void {
    if (request.matchLogged || request.call === 0) return;
    request.matchLogged = true;
    this.journal.record(EventKind.Matched, request.call, [request.peer, request.stamp]);
  }

  private logGivingUp({ call, fate }: LoggedRequest, reason: Error): void {
    if (call !== 0 && fate === undefined) recordGivingUp(this.journal, call, reason);
  }

  /** The request is never posted, so that it takes no message this time either. */
  private giveUpAsBefore(request: LoggedRequest, fate: LoggedEvent): LoggedRequest {
    if (fate.kind === EventKind.Failed) request.complete(errorOf(fate));
    else this.settler.withdrawals.add(fate);
    return request;
  }

  private tookAnother({ call }: LoggedRequest, { values: [source, stamp] }: LoggedEvent): never {
    const message = `message ${Math.floor(stamp / 2) + 1} from rank ${source}`;
    return this.journal.diverged(`its call ${call}, a receive, does not take ${message}, as it did before`);
  }
}
