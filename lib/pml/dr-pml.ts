import type { RailSink } from '../../btl/btl.js';
import { Bml, type RailStats } from '../bml/bml.js';
import type { Payload } from '../data/convertor.js';
import { RecentViews } from '../data/recent-views.js';
import { Core, type PmlHooks, type PmlObserver, type PmlOptions } from './core.js';
import type { Counters } from './counters.js';
import { adopt } from './inbox.js';
import { Matchers } from './matching.js';
import { Operation } from './operation.js';
import { Peers } from './peers.js';
import {
  type Envelope,
  type Pml,
  type Taken,
  type Request,
  type Selection,
  SendMode,
  type Waiter,
  type Want,
} from './pml.js';
import { type PooledRequest, RequestPool, Role, Stage } from './request.js';
import { doneAmong, FirstDone } from './selection.js';
import { formatSnapshot, type Snapshot, takeSnapshot } from './snapshot.js';
import { Flag } from './wire.js';

/** Point-to-point messaging with data reliability: every message arrives once, intact and in order. */
export class DrPml implements Pml {
  private readonly core: Core;
  private readonly bml: Bml;
  private readonly peers: Peers;
  private readonly matchers: Matchers = new Matchers();
  private readonly pool: RequestPool = new RequestPool();
  private readonly views: RecentViews = new RecentViews();
  private draining: Operation[] = [];

  constructor(options: PmlOptions) {
    this.core = new Core(options);
    this.bml = new Bml(options.btls, options.timers.now);
    this.peers = new Peers(this.core, this.matchers, this.bml);
  }

  /** What to start each BTL with. */
  get sink(): RailSink {
    return this.peers;
  }

  get counters(): Counters {
    return this.core.counters;
  }

  /** Whether `progress` has work to do, with no further event. */
  get busy(): boolean {
    return this.core.busy;
  }

  set hooks(hooks: PmlHooks) {
    this.core.hooks = hooks;
  }

  set observer(observer: PmlObserver) {
    this.core.observer = observer;
  }

  /** Does the work that calls, frames and timers have left, and counts it. Call it after any of those. */
  progress(): number {
    const served = this.core.runScheduled();
    if (this.draining.length > 0) this.checkDrained();
    return served;
  }

  send(
    data: Payload,
    dest: number,
    context: number,
    tag: number,
    mode: SendMode,
    signature: number,
    stamp: number,
  ): Request {
    const request = this.pool.take(Role.Send, dest, context, tag, signature);
    request.convertor = request.contiguous.bind(data, this.views);
    request.length = request.convertor.length;
    request.stamp = stamp;
    request.synchronous = mode === SendMode.Synchronous;
    const peer = this.peers.reach(dest);
    if (peer === undefined) this.fail(request);
    else peer.outbox.send(request, mode === SendMode.Batched);
    return request;
  }

  sendAtOnce(
    data: Payload,
    dest: number,
    context: number,
    tag: number,
    signature: number,
    stamp: number = 0,
  ): Request | undefined {
    const bytes = this.views.find(data);
    if (
      bytes !== undefined &&
      this.peers.expressTo(dest)?.send(bytes, context, tag, signature, stamp) === true
    )
      return undefined;
    return this.sendByOutbox(data, dest, context, tag, signature, stamp);
  }

  private sendByOutbox(
    data: Payload,
    dest: number,
    context: number,
    tag: number,
    signature: number,
    stamp: number,
  ): Request | undefined {
    const batch = this.trySend(data, dest, context, tag, signature, false, stamp);
    if (batch === false) return this.send(data, dest, context, tag, SendMode.Standard, signature, stamp);
    if (batch === undefined) return undefined;
    const request = this.pool.take(Role.Send, dest, context, tag, signature);
    request.sentIn(batch);
    return request;
  }

  trySend(
    data: Payload,
    dest: number,
    context: number,
    tag: number,
    signature: number,
    batched: boolean,
    stamp: number = 0,
  ): Request | undefined | false {
    const bytes = this.views.find(data);
    const peer = this.peers.reach(dest);
    return (
      bytes !== undefined &&
      peer !== undefined &&
      peer.outbox.trySend(bytes, context, tag, signature, batched, stamp)
    );
  }

  recv(into: Payload | undefined, source: number, context: number, tag: number, signature: number): Request {
    const request = this.pool.take(Role.Receive, source, context, tag, signature);
    request.convertor = into === undefined ? undefined : request.contiguous.bind(into, this.views);
    request.length = request.convertor === undefined ? 0 : request.convertor.length;
    const matcher = this.matchers.of(context);
    const message = matcher.unexpected.find(source, tag);
    if (message !== undefined) {
      matcher.unexpected.remove(message);
      message.inbox.deliver(message, request);
    } else if (this.peers.whyGone(source) === undefined) {
      matcher.receives.add(request);
    } else {
      this.fail(request);
    }
    return request;
  }

  recvAtOnce(
    into: Payload,
    source: number,
    context: number,
    tag: number,
    signature: number,
    waiter: Waiter,
    blocking: boolean,
  ): Taken | undefined {
    const express = this.peers.expressTo(source);
    if (express === undefined || this.core.busy || !this.matchers.of(context).empty) return undefined;
    const bytes = this.views.find(into);
    return bytes !== undefined && express.take(bytes, context, tag, signature, waiter, blocking)
      ? express
      : undefined;
  }

  probe(source: number, context: number, tag: number): Request {
    const request = this.pool.take(Role.Probe, source, context, tag, 0);
    request.length = 0;
    const matcher = this.matchers.of(context);
    const message = matcher.unexpected.find(source, tag);
    if (message !== undefined) {
      adopt(request, message);
      this.core.hooks?.matched(request);
      request.complete();
    } else if (this.peers.whyGone(source) === undefined) {
      matcher.probes.add(request);
    } else {
      this.fail(request);
    }
    return request;
  }

  iprobe(source: number, context: number, tag: number): Envelope | undefined {
    return this.matchers.of(context).unexpected.find(source, tag);
  }

  cancel(request: Request, reason: Error): boolean {
    const pooled = request as PooledRequest;
    if (pooled.stage !== Stage.Queued) return pooled.stage === Stage.Hopeless && pooled.done;
    if (pooled.role === Role.Send) {
      const peer = this.peers.reach(pooled.peer);
      if (peer === undefined) return false;
      peer.outbox.withdraw(pooled);
      peer.wake();
    } else {
      const matcher = this.matchers.of(pooled.context);
      (pooled.role === Role.Probe ? matcher.probes : matcher.receives).remove(pooled);
      pooled.stage = Stage.Committed;
    }
    pooled.complete(reason);
    return true;
  }

  release(request: Request): void {
    this.pool.give(request as PooledRequest);
  }

  test(requests: readonly (Request | undefined)[], want: Want): readonly number[] | undefined {
    return doneAmong(requests, want);
  }

  select(requests: readonly (Request | undefined)[], want: 'any' | 'some'): Selection {
    return new FirstDone(requests, want);
  }

  abandon(selection: Selection, reason: Error): boolean {
    const waited = (selection as FirstDone).requests as readonly (PooledRequest | undefined)[];
    if (
      selection.done ||
      waited.some((request) => request?.role === Role.Receive && request.stage === Stage.Committed)
    )
      return false;
    (selection as FirstDone).end(reason);
    return true;
  }

  openContext(context: number, label: string, ranks: readonly number[] | undefined): void {
    Object.assign(this.matchers.of(context), { label, ranks });
  }

  closeContext(context: number): void {
    this.matchers.close(context);
  }

  dump(): string {
    return formatSnapshot(this.snapshot());
  }

  snapshot(): Snapshot {
    return takeSnapshot(this.core.rank, this.matchers, this.peers.toArray());
  }

  eagerLimit(rank: number): number {
    return this.peers.reach(rank)?.endpoint.eagerLimit ?? 0;
  }

  /** Whether there is credit for a message, behind sends of at most `ahead` bytes that may wait for room. */
  hasCredit(rank: number, length: number, ahead: number): boolean {
    const peer = this.peers.reach(rank);
    return peer === undefined || peer.credit.allows(peer.outbox.backlogged ? length + ahead : length);
  }

  railStats(): RailStats[] {
    return this.bml.stats();
  }

  /** Call only once everything that the rank sent has been read from the rails. */
  peerLeft(rank: number): void {
    this.peers.left(rank);
  }

  /**
   * Starts afresh with a rank's new process, whose incarnation `incarnationOf` now gives. Sends to the old one fail
   * with `error`. Its messages that are not whole keep their places, and their receives, until they come again.
   */
  peerRestarted(rank: number, error: Error): void {
    this.peers.restarted(rank, error);
  }

  /** Call a few times a second. See {@link Peers.checkWaits}. */
  checkWaits(introduce: boolean): void {
    this.peers.checkWaits(introduce);
  }

  /** Takes no more messages: fails posted receives, refuses waiting senders, and says goodbye to each peer once it can. */
  stopReceiving(): void {
    this.core.leaving = true;
    const error = this.core.error('HAWSER_FINALIZED', 'this rank finalized while the receive was waiting');
    for (const matcher of this.matchers.toArray()) {
      this.peers.failPosted(matcher, error, () => true);
      for (const message of matcher.unexpected.toArray()) {
        matcher.unexpected.remove(message);
        message.inbox.discard(message, Flag.Failed);
      }
    }
    for (const peer of this.peers.toArray()) peer.wake();
  }

  /** Completes when nothing is owed to any peer, with an error if a completed send never arrived. */
  drained(): Operation {
    const operation = new Operation();
    this.draining.push(operation);
    this.checkDrained();
    return operation;
  }

  /** Lets go of every buffer and timer. */
  close(): void {
    const error = this.core.error('HAWSER_FINALIZED', 'this rank has finalized');
    for (const peer of this.peers.toArray()) peer.stop(error);
  }

  private checkDrained(): void {
    if (!this.peers.toArray().every((peer) => peer.settled)) return;
    for (const operation of this.draining.splice(0)) operation.complete(this.peers.loss);
  }

  private fail(request: PooledRequest): void {
    request.stage = Stage.Hopeless;
    request.complete(this.peers.whyGone(request.peer));
  }
}
