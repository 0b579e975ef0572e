import { checkRunning, refuse } from './checks.js';
import type { Stack } from './stack.js';

/** This process as a member of one communicator. */
export class Member {
  readonly rank: number;
  readonly size: number;
  freed: boolean = false;
  private localRanks: Map<number, number> | undefined = undefined;

  /** @param ranks The members' ranks in the world, or undefined if they are the world's, in order. */
  constructor(
    readonly stack: Stack,
    readonly context: number,
    readonly ranks: readonly number[] | undefined,
  ) {
    this.rank = ranks?.indexOf(stack.rank) ?? stack.rank;
    this.size = ranks?.length ?? stack.size;
  }

  /** ANY_SOURCE passes through. */
  worldRank(rank: number): number {
    return this.ranks === undefined || rank < 0 ? rank | 0 : this.ranks[rank];
  }

  localRank(worldRank: number): number {
    if (this.ranks === undefined) return worldRank;
    this.localRanks ??= new Map(this.ranks.map((rank, index) => [rank, index]));
    return this.localRanks.get(worldRank)!;
  }

  checkUsable(): void {
    checkRunning(this.stack);
    if (this.freed) refuse(this.stack, 'HAWSER_INVALID_STATE', 'this communicator has been freed');
  }
}
