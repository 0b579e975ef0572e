import { SimBtl } from './btl.js';
import { Memory } from './memory.js';
import { selfRail } from './rails.js';

/** Everything between the ranks: who reaches whom, and which links are cut. */
export class Network {
  /**
   * Sees each frame as it leaves, as `{ rail, from, to, header, payload }`, and may change its bytes.
   * Returning 'drop' loses it, and a number delays it by that many milliseconds.
   */
  onFrame = undefined;
  /** As `onFrame`, but only looks. */
  trace = undefined;
  /** Likewise for `{ rail, from, to, kind, span, keyOffset }`, a put or a get. A dropped one never finishes. */
  onTransfer = undefined;
  /**
   * Sees each of a window's RDMA requests, as `{ device, from, to, kind, keyOffset, length }`. A number delays it.
   * With `{ strayMs }` its queue pair fails, and yet it arrives: a put that much later.
   */
  onAccess = undefined;
  /** Sees `{ rail, span, access }` for each region opened. */
  onExpose = undefined;
  /** With `{ chance, longestMs }`, the rest of a half-read frame may come late and damaged. */
  stalls = undefined;
  counts = {
    ...{ frames: 0, puts: 0, gets: 0, refusedKeys: 0, lostToCuts: 0 },
    /** Frames that found a ring full, and polls that the sink ended with frames left in one. */
    ...{ fullRings: 0, earlyStops: 0 },
    /** Shares of a copy that a receiver took back from its sender. */
    reclaimed: 0,
    /** Payloads that took several reads to place, and those whose place was withdrawn between two. */
    ...{ placedInParts: 0, placesWithdrawn: 0 },
  };
  /** Windows' RDMA requests, and the puts that arrived after their queue pair had failed. */
  windowCounts = { accesses: 0, straysLanded: 0, straysStopped: 0 };
  memory = new Memory();
  /** Open regions, by the number in their key. */
  regions = new Map();
  regionsMade = 0;
  queuePairs = [];
  #btlsByRank = new Map();
  #outages = new Set();

  constructor({ clock, random, rails, hostOf = () => 0 }) {
    Object.assign(this, { clock, random, hostOf });
    this.specs = rails.some((spec) => spec.btl === 'self') ? rails : [selfRail(), ...rails];
  }

  /** Opens a rank's transports, in place of any that it had. */
  open(owner) {
    const btls = [...new Set(this.specs.map((spec) => spec.btl))].map((name) => {
      const specs = this.specs.filter((spec) => spec.btl === name);
      return new SimBtl(this, owner, name, specs);
    });
    this.#btlsByRank.set(owner.rank, btls);
    return btls;
  }

  reaches(spec, from, to) {
    if (spec.btl === 'self' || from === to) return spec.btl === 'self' && from === to;
    return !spec.local || this.hostOf(from) === this.hostOf(to);
  }

  /** The other end of a rail, if both ends are alive and know each other's incarnation. */
  farEnd({ owner, btl, peer, spec }) {
    const far = this.#btlsByRank.get(peer)?.find(({ name }) => name === btl);
    if (far === undefined || far.closed) return undefined;
    if (owner.incarnationOf(peer) !== far.owner.incarnation) return undefined;
    if (far.owner.incarnationOf(owner.rank) !== owner.incarnation) return undefined;
    return far.railsTo(owner.rank).find((rail) => rail.spec === spec);
  }

  /**
   * Cuts `device` for everyone, or `between` two ranks. What is in flight is lost, and each end in use
   * hears of it `detectMs` later. Returns the function that repairs it.
   */
  cut({ device, between, detectMs = 0 }) {
    const outage = { device, between, detectMs };
    const recheck = () => {
      for (const btl of [...this.#btlsByRank.values()].flat()) for (const rail of btl.rails) rail.checkLink();
    };
    this.#outages.add(outage);
    recheck();
    return () => {
      this.#outages.delete(outage);
      recheck();
    };
  }

  outageOf({ device, owner, peer }) {
    for (const outage of this.#outages) {
      const { between = [owner.rank, peer] } = outage;
      if (outage.device === device && between.includes(owner.rank) && between.includes(peer)) return outage;
    }
    return undefined;
  }
}
