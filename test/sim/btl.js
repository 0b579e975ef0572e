import { SimAdapter } from './one-sided.js';
import { RingRail } from './ring-rail.js';
import { WireRail } from './wire-rail.js';

/** One rank's end of every simulated rail of one transport. */
export class SimBtl {
  address = null;
  sink = undefined;
  closed = false;
  #railsByPeer = new Map();
  #reports = [];

  /** @param owner Has `rank`, `incarnation`, `incarnationOf(peer)` and `wake()`. */
  constructor(network, owner, name, specs) {
    Object.assign(this, { network, owner, name, specs });
    this.adapters = specs.filter(({ oneSided }) => oneSided).map((spec) => new SimAdapter(this, spec));
  }

  get rails() {
    return [...this.#railsByPeer.values()].flat();
  }

  start(sink) {
    this.sink = sink;
  }

  railsTo(peer) {
    if (!this.#railsByPeer.has(peer)) {
      const specs = this.specs.filter((spec) => this.network.reaches(spec, this.owner.rank, peer));
      const rails = specs.map((spec) => new (spec.ring ? RingRail : WireRail)(this, spec, peer));
      this.#railsByPeer.set(peer, rails);
    }
    return this.#railsByPeer.get(peer);
  }

  pathsTo(peer) {
    const { network, owner } = this;
    const reaching = this.adapters.filter(
      ({ spec }) => peer === owner.rank || network.reaches(spec, owner.rank, peer),
    );
    return reaching.map((adapter) => adapter.pathTo(peer));
  }

  forget(peer) {
    for (const rail of this.#railsByPeer.get(peer) ?? []) rail.close();
    this.#railsByPeer.delete(peer);
  }

  /** Holds `action` until this rank next polls. */
  report(action) {
    this.#reports.push(action);
    this.owner.wake();
  }

  poll() {
    const { length } = this.#reports;
    if (length > 0) for (const action of this.#reports.splice(0)) action();
    return length;
  }

  arm() {
    return this.#reports.length === 0;
  }

  disarm() {}

  close() {
    this.closed = true;
    for (const peer of this.#railsByPeer.keys()) this.forget(peer);
  }
}
