import type { Rail } from '../../btl/btl.js';
import type { OneSidedBtl, RdmaPath } from '../../btl/one-sided.js';
import { Endpoint, mostExclusive } from './endpoint.js';
import { Lane, type Traffic } from './lane.js';

/** One device's traffic and state, over all peers. */
export interface RailStats {
  /** The transport. */
  btl: string;
  /** The interface or adapter. */
  device: string;
  /** Down while it is down to any peer. */
  state: 'up' | 'down';
  /** Payload bytes, RDMA and resends included. */
  bytesSent: number;
  /** Payload bytes, RDMA and duplicates included. */
  bytesReceived: number;
}

/** Builds each peer's endpoint from the rails that the transports offer. */
export class Bml {
  private readonly endpoints: Map<number, Endpoint> = new Map();
  private readonly traffic: Map<string, Traffic> = new Map();

  constructor(
    readonly btls: readonly OneSidedBtl[],
    private readonly now: () => number,
  ) {}

  /** With no lanes, if no transport reaches the peer. */
  open(peer: number): Endpoint {
    const offered = this.railsTo(peer);
    const best = mostExclusive(offered);
    // A rail that is a memory copy cannot fail while its peer lives, so it needs no standby.
    const kept = best.some(({ rail }) => rail.record.needsAck) ? offered : best.slice(0, 1);
    const lanes = kept.map(({ rail }, index) => new Lane(rail, index, this.trafficOf(rail.btl, rail.device)));
    const endpoint = new Endpoint(lanes, this.now);
    this.endpoints.set(peer, endpoint);
    return endpoint;
  }

  /** Whether windows should put and get by RDMA, as they do where messages would take the same adapters. */
  isOneSided(peer: number): boolean {
    return mostExclusive(this.railsTo(peer)).some(({ rail }) => rail.record.oneSided);
  }

  pathsTo(peer: number): RdmaPath[] {
    return this.btls.flatMap((btl) => btl.pathsTo?.(peer) ?? []);
  }

  /** Closes the rails to a process that is gone. */
  forget(peer: number): void {
    this.endpoints.delete(peer);
    for (const btl of this.btls) btl.forget(peer);
  }

  stats(): RailStats[] {
    const down = new Set<Traffic>();
    for (const { lanes, send } of this.endpoints.values()) {
      // A device may have several rails to a peer, not all of which lead there.
      for (const { traffic } of lanes.filter((lane) => lane.down))
        if (!send.some((lane) => lane.traffic === traffic)) down.add(traffic);
    }
    return [...this.traffic.values()].map((traffic) => ({
      ...traffic,
      state: down.has(traffic) ? 'down' : 'up',
    }));
  }

  trafficOf(btl: string, device: string): Traffic {
    const key = `${btl}/${device}`;
    if (!this.traffic.has(key)) {
      // Floats from the start, or V8 would recompile the message path as each passed 2 GiB.
      const traffic = { btl, device, bytesSent: 0.5, bytesReceived: 0.5 };
      traffic.bytesSent = traffic.bytesReceived = 0;
      this.traffic.set(key, traffic);
    }
    return this.traffic.get(key)!;
  }

  private railsTo(peer: number): { rail: Rail }[] {
    return this.btls.flatMap((btl) => btl.railsTo(peer).map((rail) => ({ rail })));
  }
}
