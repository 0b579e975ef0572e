// The transport over InfiniBand and RoCE.
import type { Btl, BtlContext, BtlModule, RailSink } from '../btl.js';
import { DialedExchanges, type Exchanges } from '../net/exchange.js';
import { tcpServes } from '../net/index.js';
import { RelayedExchanges } from '../net/relay.js';
import { isTethered } from '../net/tethered.js';
import type { OneSidedBtl, RdmaPath } from '../one-sided.js';
import { Adapters } from './adapters.js';
import { addressIn, portAddressOf, type VerbsAddress } from './address.js';
import { describe } from './describe.js';
import { Domain } from './domain.js';
import { joinPorts } from './joins.js';
import { type Answer, offerIn } from './offer.js';
import { pathsOf } from './paths.js';
import type { Plan } from './plan.js';
import { explain, findMissing, listDevices, NO_DEVICE, unavailable } from './presence.js';
import { VerbsRail } from './rail.js';
import { RegistrationCache } from './registration-cache.js';
import { type Survey, survey } from './survey.js';

class VerbsBtl implements OneSidedBtl {
  readonly name: string = 'verbs';
  readonly address: VerbsAddress;
  private readonly exchanges: Exchanges;
  private readonly rails: Map<number, VerbsRail[]> = new Map();
  private domains: readonly Domain[];
  /** Set by `start`. */
  private sink: RailSink = undefined!;

  constructor(
    private readonly context: BtlContext,
    readonly shared: Adapters,
    { ports, host: { lockLimit } }: Survey,
    plan: Plan,
  ) {
    this.exchanges = isTethered(context)
      ? new RelayedExchanges(context.tether, 1 - context.rank)
      : new DialedExchanges(context, (peer) => this.addressOf(peer)?.net);
    const budget = shared.budgetFor(context, plan);
    const resources = { plan, lockLimit, budget, cache: new RegistrationCache(budget) };
    this.domains = ports.map(
      (found, place) => new Domain(shared.ports[place], found, place, resources, context),
    );
    this.address = {
      net: this.exchanges.address,
      ports: ports.map(portAddressOf),
      maxSendSize: plan.maxSendSize,
      // Only the sum shows that a peer which is not trusted has made the put that it claims.
      ...(!context.settings.verbsChecksum && !context.guarded && { trusts: true as const }),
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
    // A window's key lives long, and opens more than any message.
    if (this.context.guarded) return [];
    const rails = peer === this.context.rank ? undefined : this.railsTo(peer);
    return pathsOf(this.domains, this.address.ports, this.addressOf(peer)?.ports ?? [], rails);
  }

  forget(peer: number): void {
    for (const rail of this.rails.get(peer) ?? []) rail.close();
    this.rails.delete(peer);
    this.exchanges.forget(peer);
  }

  poll(): number {
    return this.shared.poll();
  }

  arm(): boolean {
    return this.shared.arm();
  }

  disarm(): void {
    this.shared.disarm();
  }

  close(): void {
    for (const peer of this.rails.keys()) this.forget(peer);
    this.exchanges.close();
    for (const domain of this.domains) domain.close();
    this.domains = [];
    this.shared.leave(this.context);
  }

  private addressOf(peer: number): VerbsAddress | undefined {
    const { verbs } = this.context.cardOf(peer).addresses;
    return this.context.guarded ? addressIn(verbs) : (verbs as VerbsAddress | undefined);
  }

  private buildRails(peer: number): VerbsRail[] {
    const { context, exchanges } = this;
    const address = this.addressOf(peer);
    if (address === undefined || this.domains.length === 0 || !exchanges.reaches(peer)) return [];
    const { host, hostId } = context.cardOf(peer);
    const { ports } = address;
    const maxSendSize = Math.min(this.address.maxSendSize, address.maxSendSize);
    const checksum = !(this.address.trusts && address.trusts);
    const joins = joinPorts(this.address.ports, ports, context.rank < peer, hostId === context.hostId);
    const served = (): boolean => this.railsTo(peer).some(({ serves }) => serves) || tcpServes(context, peer);
    return joins.map((join, place) => {
      const { name: device, down = false } = ports[join.remote];
      const remote = { host, device, down, terms: { maxSendSize, checksum, tier: join.tier }, served };
      return new VerbsRail(
        context,
        this.sink,
        exchanges,
        this.domains[join.local],
        peer,
        place,
        join,
        remote,
      );
    });
  }

  private answer(peer: number, question: unknown, reply: (answer: Answer) => void): void {
    const offer = offerIn(question);
    const rail = offer && this.railsTo(peer)[offer.rail];
    if (offer && rail) rail.connector.answer(offer, reply);
    else reply({ failure: 'the peer knows no such rail' });
  }
}

/** Each connection would say it again. */
let warnedOfShortage = false;

function open(context: BtlContext): Btl {
  // Unless verbs was demanded nobody reads the reason, so a host without RDMA need not load the library.
  if (context.settings.btl === undefined && listDevices().length === 0) throw unavailable([NO_DEVICE]);
  const missing = findMissing();
  if (missing.length > 0) throw unavailable(missing);
  const adapters = Adapters.join(context);
  try {
    const found = survey(adapters.inventory, context);
    const { plan, shortage } = found;
    if (plan !== undefined) return new VerbsBtl(context, adapters, found, plan);
    const { ports } = adapters.inventory;
    const allDown = ports.length > 0 && !ports.some(({ state }) => state.active);
    // An idle adapter is nothing to mention, but one that a limit keeps out of use is.
    if (shortage && context.settings.btl === undefined && !allDown && !warnedOfShortage) {
      warnedOfShortage = true;
      context.warn(`not using verbs: ${explain([shortage])}`);
    }
    throw unavailable(shortage ? [shortage] : adapters.inventory.problems);
  } catch (error) {
    adapters.leave(context);
    throw error;
  }
}

export const verbsModule: BtlModule = { version: 1, name: 'verbs', guarded: true, open, describe };
