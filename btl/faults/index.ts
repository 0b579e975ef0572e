// A transport that loses, damages, repeats, reorders and delays what another one carries.
import type { Cut, Faults } from '../../lib/settings/faults.js';
import type { Btl, BtlContext, Rail, RailSink } from '../btl.js';
import type { OneSidedBtl, RdmaPath } from '../one-sided.js';
import { type FaultCounts, Injector, noFaults } from './injector.js';
import { faultyPath } from './queue-pair.js';
import { FaultyRail } from './rail.js';
import { Random } from './random.js';

export type { FaultCounts };
export type FaultContext = Pick<BtlContext, 'rank' | 'incarnation' | 'timers'> & {
  readonly settings: { readonly faults: Faults | undefined };
};

class FaultyBtl implements OneSidedBtl {
  readonly name: string;
  readonly injector: Injector;
  private readonly rank: number;
  private readonly railsByPeer: Map<number, Map<Rail, FaultyRail>> = new Map();
  private sink: RailSink | undefined = undefined;

  constructor(
    private readonly inner: OneSidedBtl,
    faults: Faults,
    { rank, incarnation, timers }: FaultContext,
  ) {
    this.name = inner.name;
    this.rank = rank;
    this.injector = new Injector(faults, new Random(faults.seed, rank, incarnation, inner.name), timers);
  }

  get address(): unknown {
    return this.inner.address;
  }

  get shared(): Btl['shared'] {
    return this.inner.shared;
  }

  start(sink: RailSink): void {
    this.sink = sink;
    this.injector.epochMs = this.injector.timers.now();
    this.inner.start({
      receive: (rail, words, at, bytes, offset, length) => {
        this.wrap(rail).arrive(words, at, bytes, offset, length);
        return true;
      },
      // A frame that is to be lost or late must leave no trace.
      placeOf: () => undefined,
      railReady: (rail) => sink.railReady(this.wrap(rail)),
      railDown: (rail, reason) => this.wrap(rail).innerFailed(reason),
      railUp: (rail) => this.wrap(rail).innerMended(),
    });
  }

  railsTo(peer: number): readonly Rail[] {
    return this.inner.railsTo(peer).map((rail) => this.wrap(rail));
  }

  pathsTo(peer: number): readonly RdmaPath[] {
    const paths = this.inner.pathsTo?.(peer) ?? [];
    if (this.spares(peer)) return paths;
    return paths.map((path) => faultyPath(path, this.injector, this.cutsOf(peer, path.adapter.name)));
  }

  forget(peer: number): void {
    this.closeRails(peer);
    this.inner.forget(peer);
  }

  poll(): number {
    return this.inner.poll();
  }

  arm(): boolean {
    return this.inner.arm();
  }

  disarm(): void {
    this.inner.disarm();
  }

  close(): void {
    for (const peer of this.railsByPeer.keys()) this.closeRails(peer);
    this.inner.close();
  }

  private wrap(inner: Rail): FaultyRail {
    const { peer } = inner;
    const rails = this.railsByPeer.get(peer) ?? new Map<Rail, FaultyRail>();
    let rail = rails.get(inner);
    if (rail === undefined) {
      rail = new FaultyRail(
        inner,
        this.sink!,
        this.injector,
        this.spares(peer),
        this.cutsOf(peer, inner.device),
      );
      this.railsByPeer.set(peer, rails.set(inner, rail));
    }
    return rail;
  }

  private spares(peer: number): boolean {
    const victim = this.injector.faults.rank;
    return victim !== undefined && victim !== peer && victim !== this.rank;
  }

  private cutsOf(peer: number, device: string): Cut[] {
    const names = ['all', this.name, device, `${this.name}/${device}`];
    if (peer === this.rank || this.spares(peer)) return [];
    return this.injector.faults.cuts.filter((cut) => names.includes(cut.rail));
  }

  private closeRails(peer: number): void {
    for (const rail of this.railsByPeer.get(peer)?.values() ?? []) rail.close();
    this.railsByPeer.delete(peer);
  }
}

/** Without the `faults` setting, this is `btl` itself. */
export function withFaults(btl: Btl, context: FaultContext): Btl {
  const { faults } = context.settings;
  return faults === undefined ? btl : new FaultyBtl(btl, faults, context);
}

/** What these transports have injected so far. Undefined when none of them injects faults. */
export function injectedFaults(btls: readonly Btl[]): FaultCounts | undefined {
  const faulty = btls.filter((btl) => btl instanceof FaultyBtl);
  if (faulty.length === 0) return undefined;
  const total = noFaults();
  for (const fault of Object.keys(total) as (keyof FaultCounts)[]) {
    for (const { injector } of faulty) total[fault] += injector.counts[fault];
  }
  return total;
}
