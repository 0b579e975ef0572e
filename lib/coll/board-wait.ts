import type { Board } from '../board/board.js';
import type { Waiter } from '../board/boards.js';
import { type Awaits, Outcome } from '../board/native.js';
import type { BoardRound } from '../board/round.js';
import type { Team } from './team.js';

/** A collective, as its wait on the board sees it. */
export interface BoardWaiting {
  readonly team: Team;
  readonly signature: number;
  boardWait: BoardWait | undefined;
  hold(): void;
  release(): void;
  checkBuffers(): boolean;
  foreign(peer: number, signature: number): void;
  wrongLength(source: number, bytes: number, expected: number): void;
}

/** A round that the board did not finish at the first try. */
export class BoardWait implements Waiter {
  /** Of a run whose news has yet to be acted on. */
  private unheeded: number = 0;

  constructor(
    private readonly collective: BoardWaiting,
    private readonly round: BoardRound,
  ) {}

  private get board(): Board {
    return this.collective.team.board!;
  }

  begin(outcome: number): void {
    const { collective } = this;
    collective.boardWait = this;
    collective.hold();
    collective.team.stack.boards!.add(this);
    this.heed(outcome);
  }

  end(): void {
    const { collective } = this;
    if (collective.boardWait !== this) return;
    collective.boardWait = undefined;
    collective.team.stack.boards!.remove(this);
    collective.release();
  }

  pollBoard(): boolean {
    const outcome = this.unheeded || (this.collective.checkBuffers() ? this.round.run(0) : Outcome.Moved);
    this.unheeded = 0;
    if (outcome > Outcome.Moved || outcome === Outcome.Done) this.heed(outcome);
    return outcome !== 0;
  }

  armBoard(): boolean {
    if (this.unheeded !== 0 || !this.collective.checkBuffers()) return false;
    this.round.arm();
    return (this.unheeded = this.round.run(0)) === 0;
  }

  disarmBoard(): void {
    this.board.disarm();
  }

  /** What it needs of a rank. */
  awaits(rank: number): Awaits {
    return this.round.awaits(this.board.memberOf(rank)!);
  }

  private heed(outcome: number): void {
    const { collective, board } = this;
    const { team } = collective;
    if ((outcome & Outcome.Sleepers) !== 0)
      for (const rank of board.sleepers()) team.stack.tap.nudge(team.worldRank(rank));
    if ((outcome & Outcome.Stale) !== 0) team.sweep();
    if ((outcome & Outcome.Foreign) !== 0) {
      const { member, signature, length, expected } = this.round.foreign;
      if (signature === collective.signature) collective.wrongLength(board.ranks[member], length, expected);
      else collective.foreign(board.ranks[member], signature);
    }
    if ((outcome & (Outcome.Done | Outcome.Foreign)) !== 0) this.end();
  }
}
