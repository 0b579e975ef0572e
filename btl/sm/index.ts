// The transport between ranks on one host.
import { HawserError } from '../../lib/base/errors.js';
import { sockets } from '../../lib/base/sockets.js';
import type { Btl, BtlContext, BtlModule, BtlRecord, Rail, RailSink } from '../btl.js';
import { FinishedCopies } from '../memory/copies.js';
import { Bed, Dormitory } from '../memory/dormitory.js';
import type { RingShape } from '../memory/ring.js';
import { describe, whyUnusable } from './describe.js';
import { isListenerName, type SmAddress } from './hello.js';
import { type Handover, Listener } from './listener.js';
import { type RailHome, SmRail } from './rail.js';
import { recordOf, shapeOf } from './record.js';
import { Yama } from './yama.js';

class SmBtl implements Btl, RailHome {
  readonly name: string = 'sm';
  readonly address: SmAddress;
  readonly record: BtlRecord;
  readonly shape: RingShape;
  readonly copies: FinishedCopies = new FinishedCopies();
  readonly yama: Yama | undefined;
  readonly shared: Dormitory | undefined;
  /** Set by `start`. */
  sink: RailSink = undefined!;

  private readonly listener: Listener;
  private readonly rails: Map<number, SmRail> = new Map();
  /** The rails that have a ring. Replaced rather than changed, since a sink may be called from a loop over it. */
  private active: readonly SmRail[] = [];
  /** Rings from restarted peers whose new cards have not come yet. Their frames cannot be sent again. */
  private early: Handover[] = [];
  private reviewEarly: boolean = false;
  private closed: boolean = false;

  constructor(readonly context: BtlContext) {
    const { settings, guarded, timers } = context;
    this.record = recordOf(guarded ? { ...settings, smSingleCopy: false } : settings);
    this.yama = this.record.get ? new Yama() : undefined;
    this.shared = guarded ? Dormitory.of(timers) : undefined;
    this.shape = shapeOf(context.settings);
    this.listener = new Listener(context, (handover) => this.admit(handover));
    this.address = this.listener.address;
  }

  start(sink: RailSink): void {
    this.sink = sink;
    this.listener.start();
  }

  railsTo(peer: number): readonly Rail[] {
    const rail = this.railTo(peer);
    return rail === undefined ? [] : [rail];
  }

  activate(rail: SmRail): void {
    if (!this.active.includes(rail)) this.active = [...this.active, rail];
    if (this.shared !== undefined) (rail.bed ??= new Bed(this.shared, rail, this.sink)).rouse();
  }

  forget(peer: number): void {
    this.rails.get(peer)?.close();
    this.rails.delete(peer);
    this.active = this.active.filter((rail) => rail.peer !== peer);
    this.reviewEarly = this.early.length > 0;
  }

  poll(): number {
    if (this.reviewEarly) this.admitEarly();
    if (this.shared !== undefined) this.listener.acceptAll();
    const { active, sink } = this;
    let count = 0;
    for (let i = 0; i < active.length; i++) count += active[i].poll(sink);
    return this.copies.waiting ? count + this.copies.report() : count;
  }

  arm(): boolean {
    return !this.copies.waiting && !this.reviewEarly && this.active.every((rail) => rail.arm());
  }

  disarm(): void {
    for (const rail of this.active) rail.disarm();
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.listener.close();
    for (const { fd } of this.early.splice(0)) sockets.close(fd);
    for (const rail of this.rails.values()) rail.close();
    this.active = [];
  }

  private railTo(peer: number): SmRail | undefined {
    const { context, rails } = this;
    if (rails.has(peer) || peer === context.rank) return rails.get(peer);
    const card = context.cardOf(peer);
    const address = card.addresses.sm as SmAddress | undefined;
    if (card.hostId !== context.hostId || address?.uid !== this.address.uid) return undefined;
    if (!isListenerName(address.name)) return undefined;
    rails.set(peer, new SmRail(this, peer, card));
    return rails.get(peer);
  }

  private admit(handover: Handover): void {
    const { from, fromIncarnation } = handover.hello;
    const known = (this.rails.get(from)?.card ?? this.context.cardOf(from)).incarnation;
    // A connection has one peer, which has one ring and no later incarnation.
    if (this.context.guarded) this.listener.close();
    else if (fromIncarnation > known) return void this.early.push(handover);
    const rail = fromIncarnation === known ? this.railTo(from) : undefined;
    if (rail === undefined) sockets.close(handover.fd);
    else rail.adopt(handover);
  }

  private admitEarly(): void {
    this.reviewEarly = false;
    for (const handover of this.early.splice(0)) this.admit(handover);
  }
}

export const smModule: BtlModule = {
  version: 1,
  name: 'sm',
  guarded: true,
  open(context: BtlContext): Btl {
    const unusable = whyUnusable(context.settings);
    if (unusable !== undefined) throw new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', unusable);
    return new SmBtl(context);
  },
  describe,
};
