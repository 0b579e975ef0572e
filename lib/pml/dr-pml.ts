import type { RailSink } from '../../btl/btl.js';
import type { Slab } from '../base/slab.js';
import { Bml, type RailStats } from '../bml/bml.js';
import type { Convertor } from '../data/convertor.js';
import { Core, type PmlHooks, type PmlObserver, type PmlOptions, type Serviced } from './core.js';
import type { Counters } from './counters.js';
import { Matchers } from './match/matchers.js';
import { Operation } from './operation.js';
import { Peers } from './peer/peers.js';
import type { Pml, PmlTap, SendMode } from './pml.js';
import { type Envelope, Request, Role, Stage } from './request.js';
import { formatSnapshot, type Snapshot, takeSnapshot } from './snapshot.js';
import { Flag, Kind } from './wire.js';

/** Point-to-point messaging with data reliability: every message arrives once, intact and in order. */
export class DrPml implements Pml, PmlTap {
  readonly bml: Bml;
  private readonly core: Core;
  private readonly peers: Peers;
  private readonly matchers: Matchers = new Matchers();

  private draining: Operation | undefined = undefined;

  constructor(options: PmlOptions) {
    this.core = new Core(options);
    this.bml = new Bml(options.btls, options.timers.now);
    this.peers = new Peers(this.core, this.matchers, this.bml);
  }

  /** What to start each BTL with. */
  get sink(): RailSink {
    return this.peers;
  }

  /** Where the values that come in one part are received. */
  get slab(): Slab {
    return this.core.slab;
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

  get onRefused(): PmlTap['onRefused'] {
    return this.core.onRefused;
  }

  set onRefused(hear: PmlTap['onRefused']) {
    this.core.onRefused = hear;
  }

  get onGone(): PmlTap['onGone'] {
    return this.peers.onGone;
  }

  set onGone(hear: PmlTap['onGone']) {
    this.peers.onGone = hear;
  }

  /** Does the work that calls, frames and timers have left, and counts it. Call it after any of those. */
  progress(): number {
    const served = this.core.busy ? this.core.runScheduled() : 0;
    if (this.draining !== undefined) this.checkDrained();
    return served;
  }

  send(
    data: Convertor,
    dest: number,
    context: number,
    tag: number,
    signature: number,
    mode: SendMode,
    stamp: number,
  ): Request | undefined {
    const peer = this.peers.reach(dest);
    if (peer !== undefined) return peer.outbox.send(data, context, tag, signature, mode, stamp);
    const request = new Request(Role.Send, data, dest, context, tag, signature);
    request.fail(this.peers.whyGone(dest));
    return request;
  }

  recv(
    into: Convertor | undefined,
    source: number,
    context: number,
    tag: number,
    signature: number,
  ): Request {
    return this.post(new Request(Role.Receive, into, source, context, tag, signature));
  }

  probe(source: number, context: number, tag: number): Request {
    return this.post(new Request(Role.Probe, undefined, source, context, tag, 0));
  }

  iprobe(source: number, context: number, tag: number): Envelope | undefined {
    return this.matchers.of(context).unexpected.find(source, tag);
  }

  cancel(request: Request, reason: Error): boolean {
    if (request.stage !== Stage.Queued) return request.stage === Stage.Unmatched && request.done;
    if (request.role === Role.Send) {
      const peer = this.peers.reach(request.peer);
      peer?.outbox.withdraw(request, reason);
      peer?.wake();
      return peer !== undefined;
    }
    this.matchers.of(request.context).queueOf(request).remove(request);
    this.core.fail(request, reason);
    return true;
  }

  openContext(context: number, label: string, ranks: readonly number[] | undefined): void {
    this.matchers.open(context, label, ranks);
  }

  closeContext(context: number): void {
    this.matchers.close(context);
  }

  dump(): string {
    return formatSnapshot(this.snapshot());
  }

  pin(buffer: ArrayBufferLike): (() => void) | undefined {
    return this.core.options.pin(buffer);
  }

  whyGone(rank: number): Error | undefined {
    return this.peers.whyGone(rank);
  }

  schedule(item: Serviced): void {
    this.core.schedule(item);
  }

  onUnexpected(context: number, heard: ((peer: number) => void) | undefined): void {
    this.matchers.of(context).onUnexpected = heard;
  }

  listen(context: number, heard: () => void): void {
    this.matchers.of(context).listener = { scheduled: false, service: heard };
  }

  unexpected(context: number): readonly Envelope[] {
    return this.matchers.existing(context)?.unexpected.toArray() ?? [];
  }

  ration(count: number, most: number, what: string): void {
    this.core.ration(count, most, what);
  }

  nudge(rank: number): void {
    this.peers.reach(rank)?.channel.sendControl(Kind.Credit, 0, 0, 0);
  }

  sentTo(rank: number): number {
    return this.peers.reach(rank)?.outbox.nextId ?? 0;
  }

  leftBefore(rank: number, mark: number): boolean {
    return this.peers.leftBefore(rank, mark);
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
    return peer === undefined || peer.channel.credit.allows(peer.outbox.backlogged ? length + ahead : length);
  }

  /** The receives and probes that wait. */
  posted(): Request[] {
    return this.matchers.toArray().flatMap((matcher) => matcher.posted());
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
  stopReceiving(
    error: Error = this.core.error('HAWSER_FINALIZED', 'this rank finalized while the receive was waiting'),
  ): void {
    this.core.leaving = true;
    for (const matcher of this.matchers.toArray()) {
      this.peers.failPosted(matcher, error, () => true);
      for (const message of matcher.unexpected.toArray()) {
        matcher.unexpected.remove(message);
        this.core.onRefused?.(message);
        message.holder.discard(message, Flag.Failed);
      }
    }
    for (const peer of this.peers.toArray()) peer.wake();
  }

  /** Completes when nothing is owed to any peer, with an error if a completed send never arrived. */
  drained(): Operation {
    const operation = (this.draining ??= new Operation());
    this.checkDrained();
    return operation;
  }

  /** Nothing more can come or go. Every call fails with `error`, but a receive of what has already arrived whole. */
  abandon(error: Error): void {
    this.peers.abandon(error);
  }

  /** Lets go of every buffer and timer. */
  close(): void {
    const error = this.core.error('HAWSER_FINALIZED', 'this rank has finalized');
    for (const peer of this.peers.toArray()) peer.stop(error);
  }

  private checkDrained(): void {
    if (!this.peers.toArray().every((peer) => peer.settled)) return;
    const { draining } = this;
    this.draining = undefined;
    draining!.complete(this.peers.loss);
  }

  private post(request: Request): Request {
    const matcher = this.matchers.of(request.context);
    const message = matcher.unexpected.find(request.peer, request.tag);
    if (message === undefined) {
      const gone = this.peers.whyGone(request.peer);
      if (gone === undefined) matcher.queueOf(request).add(request);
      else this.core.fail(request, gone);
      return request;
    }
    request.adopt(message);
    this.core.hooks?.matched(request);
    if (request.role === Role.Probe) request.complete();
    else {
      matcher.unexpected.remove(message);
      message.holder.fill(message, request);
    }
    return request;
  }
}
