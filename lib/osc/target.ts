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
  claim: Claim = Claim.None;

  /** @param length In elements. */
  constructor(
    readonly rank: number,
    readonly length: number,
    readonly route: Route,
  ) {}
}
