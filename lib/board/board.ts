import { native } from './native.js';
import { BoardRound, type Transfers } from './round.js';

/** What stands before a chunk. */
export interface Label {
  readonly tag: number;
  readonly signature: number;
}

/** Memory that one communicator's ranks on a host share. Each writes a chunk once, and any of the others read it. */
export class Board {
  private readonly members: Map<number, number>;

  /** @param ranks Each member's rank in the communicator. */
  constructor(
    readonly address: number,
    readonly ranks: readonly number[],
  ) {
    this.members = new Map(ranks.map((rank, member) => [rank, member]));
  }

  /** Undefined for a rank on another host. */
  memberOf(rank: number): number | undefined {
    return this.members.get(rank);
  }

  compile(transfers: Transfers): BoardRound {
    return new BoardRound(this.address, transfers);
  }

  /** The ranks that have fallen asleep waiting for what has now happened. Each is given once. */
  sleepers(): number[] {
    const ranks = [];
    for (let member; (member = native.nextSleeper(this.address)) >= 0;) ranks.push(this.ranks[member]);
    return ranks;
  }

  disarm(): void {
    native.disarm(this.address);
  }

  /**
   * Asks the others to write no more to this rank. Gives those that had left without their last chunk, and its tag.
   * Of two ranks that leave, one sees the other: so each chunk is found either by this, or by its reader's `sweep` after this.
   */
  leave(): { rank: number; tag: number }[] {
    native.leave(this.address);
    return this.ranks
      .map((rank, member) => ({ rank, tag: native.leftUnread(this.address, member) }))
      .filter(({ tag }) => tag >= 0);
  }

  /** Skips the chunks at the head of each mailbox, for as long as `unwanted` says to. */
  sweep(unwanted: (rank: number, label: Label) => boolean): void {
    const words = new Float64Array(3);
    this.ranks.forEach((rank, member) => {
      while (
        native.peek(this.address, member, words) &&
        unwanted(rank, { tag: words[0], signature: words[1] })
      )
        native.drop(this.address, member);
    });
  }
}
