import { DONE, type Operation } from '../pml/operation.js';
import type { Route } from './route.js';

/** Where a rank stands with one part's lock. */
export const enum Claim {
  None,
  Awaited,
  Held,
}

/** A rank's part, as an origin that has used it sees it. */
export class Target {
  /** Whether it has been accessed since its last flush began. */
  dirty: boolean = false;
  /** Whether a flush of all ranks must visit it. */
  listed: boolean = false;
  lastFlush: Operation = DONE;
  claim: Claim = Claim.None;

  /** @param length In elements. */
  constructor(
    readonly rank: number,
    readonly length: number,
    readonly route: Route,
  ) {}

  /** Whether this rank has accesses to it that no flush has completed, or has asked for its lock. */
  get inEpoch(): boolean {
    return this.dirty || !this.lastFlush.done || this.claim !== Claim.None;
  }

  flush(): Operation {
    this.dirty = false;
    return (this.lastFlush = this.route.flush());
  }

  unlock(): Operation {
    this.dirty = false;
    this.claim = Claim.None;
    return (this.lastFlush = this.route.unlock());
  }
}
