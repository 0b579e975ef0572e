// The transport over InfiniBand and RoCE.
import type { Btl, BtlContext, BtlModule, RailSink } from '../btl.js';
import { Exchanges } from '../net/exchange.js';
import type { NetworkAddress } from '../net/index.js';
import type { OneSidedBtl, RdmaPath } from '../one-sided.js';
import { describe } from './describe.js';
import { DEFAULT_PARTITION } from './fabric.js';
import { joinPorts, type PortAddress } from './joins.js';
import { native } from './native.js';
import { type Answer, offerIn } from './offer.js';
import { pathsOf } from './paths.js';
import { PinBudget } from './pin-budget.js';
import type { Plan } from './plan.js';
import { Port } from './port.js';
import { explain, findMissing, listDevices, NO_DEVICE, unavailable } from './presence.js';
import { VerbsRail } from './rail.js';
import { RegistrationCache } from './registration-cache.js';
import { type Survey, survey } from './survey.js';

interface VerbsAddress {
  readonly net: NetworkAddress;
  readonly ports: readonly PortAddress[];
  readonly maxSendSize: number;
  /** Set if it trusts the adapter's checksum. */
  readonly trusts?: true;
}

class VerbsBtl implements OneSidedBtl {
  readonly name: string = 'verbs';
  readonly address: VerbsAddress;
  private readonly exchanges: Exchanges;
  private readonly budget: PinBudget;
  private readonly rails: Map<number, VerbsRail[]> = new Map();
  private ports: readonly Port[];
  /** Set by `start`. */
  private sink: RailSink = undefined!;

  constructor(
    private readonly context: BtlContext,
    { ports, host: { lockLimit } }: Survey,
    plan: Plan,
  ) {
    this.exchanges = new Exchanges(context, (peer) => this.addressOf(peer)?.net);
    this.budget = new PinBudget(plan, context.timers);
    const resources = { plan, lockLimit, budget: this.budget, cache: new RegistrationCache(this.budget) };
    this.ports = ports.map((found, place) => new Port(found, place, resources, context));
    this.address = {
      net: this.exchanges.address,
      ports: ports.map(({ name, gids, state, partitions, near }) => ({
        name,
        gids,
        ...(partitions.some((key) => key !== DEFAULT_PARTITION) && { pkeys: partitions }),
        ...(!state.active && { down: true as const }),
        ...(!near && { far: true as const }),
        ...(!state.atomics && { plain: true as const }),
      })),
      maxSendSize: plan.maxSendSize,
      ...(!context.settings.verbsChecksum && { trusts: true as const }),
    };
  }

  start(sink: RailSink): void {
    this.sink = sink;
    this.exchanges.start((peer, question, reply) => this.answer(peer, question, reply));
  }

  railsTo(peer: number): readonly VerbsRail[] {
    if (!this.rails.has(peer)) this.rails.set(peer, this.buildRails(peer));
    return this.rails.get(peer)!;
  }

  pathsTo(peer: number): readonly RdmaPath[] {
    const rails = peer === this.context.rank ? undefined : this.railsTo(peer);
    return pathsOf(this.ports, this.address.ports, this.addressOf(peer)?.ports ?? [], rails);
  }

  forget(peer: number): void {
    for (const rail of this.rails.get(peer) ?? []) rail.close();
    this.rails.delete(peer);
    this.exchanges.forget(peer);
  }

  poll(): number {
    let count = 0;
    for (let i = 0; i < this.ports.length; i++) count += this.ports[i].poll();
    return count;
  }

  arm(): boolean {
    return this.ports.every((port) => port.arm());
  }

  /** A request for a wake-up cannot be withdrawn, and costs one spurious event. */
  disarm(): void {}

  close(): void {
    for (const peer of this.rails.keys()) this.forget(peer);
    this.exchanges.close();
    this.budget.close();
    for (const port of this.ports) port.close();
    this.ports = [];
  }

  private addressOf(peer: number): VerbsAddress | undefined {
    return this.context.cardOf(peer).addresses.verbs as VerbsAddress | undefined;
  }

  private buildRails(peer: number): VerbsRail[] {
    const { context, exchanges } = this;
    const address = this.addressOf(peer);
    if (address === undefined || this.ports.length === 0 || !exchanges.reaches(peer)) return [];
    const { host, hostId } = context.cardOf(peer);
    const { ports } = address;
    const maxSendSize = Math.min(this.address.maxSendSize, address.maxSendSize);
    const checksum = !(this.address.trusts && address.trusts);
    const joins = joinPorts(this.address.ports, ports, context.rank < peer, hostId === context.hostId);
    const served = (): boolean =>
      this.railsTo(peer).some(({ serves }) => serves) || exchanges.network.tcpServes(peer);
    return joins.map((join, place) => {
      const { name: device, down = false } = ports[join.remote];
      const remote = { host, device, down, terms: { maxSendSize, checksum, tier: join.tier }, served };
      return new VerbsRail(context, this.sink, exchanges, this.ports[join.local], peer, place, join, remote);
    });
  }

  private answer(peer: number, question: unknown, reply: (answer: Answer) => void): void {
    const offer = offerIn(question);
    const rail = offer && this.railsTo(peer)[offer.rail];
    if (offer && rail) rail.connector.answer(offer, reply);
    else reply({ failure: 'the peer knows no such rail' });
  }
}

function open(context: BtlContext): Btl {
  // Unless verbs was demanded nobody reads the reason, so a host without RDMA need not load the library.
  if (context.settings.btl === undefined && listDevices().length === 0) throw unavailable([NO_DEVICE]);
  const missing = findMissing();
  if (missing.length > 0) throw unavailable(missing);
  const found = survey(context.settings, context.rank, context.size);
  const { plan, shortage } = found;
  try {
    if (plan !== undefined) return new VerbsBtl(context, found, plan);
    const allDown = found.ports.length > 0 && !found.ports.some(({ state }) => state.active);
    // An idle adapter is nothing to mention, but one that a limit keeps out of use is.
    if (shortage && context.settings.btl === undefined && !allDown)
      context.warn(`not using verbs: ${explain([shortage])}`);
    throw unavailable(shortage ? [shortage] : found.problems);
  } catch (error) {
    for (const { handle } of found.ports) native.closePort(handle);
    throw error;
  }
}

export const verbsModule: BtlModule = { version: 1, name: 'verbs', guarded: true, open, describe };
