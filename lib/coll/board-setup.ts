import type { Board } from '../board/board.js';
import type { BoardKey, Boards } from '../board/boards.js';
import type { Gate, Group } from './group.js';
import type { BoardNote, Notes } from './notes.js';

/**
 * Finds out whether a communicator's ranks on this host can share a board: the first offers one, the others try it and
 * vote, and it gives the verdict. The host map alone cannot say, since containers may keep its ranks apart.
 */
export class BoardSetup implements Gate {
  tag: number = 0;
  open: boolean = false;
  board: Board | undefined = undefined;
  /** The ranks whose next note this one waits for. */
  readonly awaited: Set<number> = new Set();
  private key: BoardKey | undefined = undefined;
  private unanimous: boolean = true;

  /** @param ranks Those on this host. */
  constructor(
    private readonly group: Group,
    private readonly ranks: readonly number[],
    private readonly boards: Boards,
    private readonly notes: Notes,
  ) {
    if (!this.leads) this.awaited.add(ranks[0]);
  }

  private get leads(): boolean {
    return this.ranks[0] === this.group.rank;
  }

  /** This rank has come to the first call that is to use the board. */
  begin(tag: number): void {
    this.tag = tag;
    if (!this.leads) return;
    ({ board: this.board, key: this.key } = this.boards.create(this.ranks) ?? {});
    this.tellOthers({ kind: 'offer', context: this.group.context, key: this.key });
    if (this.board === undefined) this.open = true;
    else for (const rank of this.ranks.slice(1)) this.awaited.add(rank);
  }

  heard(rank: number, note: BoardNote): void {
    if (!this.awaited.has(rank)) return;
    if (note.kind !== 'offer') return this.answered(rank, note.yes);
    if (note.key === undefined) return this.answered(rank, false);
    const { group, ranks } = this;
    this.board = this.boards.join(note.key, ranks, ranks.indexOf(group.rank));
    this.notes.send(group.worldRank(rank), {
      kind: 'vote',
      context: group.context,
      yes: this.board !== undefined,
    });
  }

  /** A vote or the verdict. A rank that has gone counts as against. */
  answered(rank: number, yes: boolean): void {
    this.unanimous &&= yes;
    if (!this.awaited.delete(rank) || this.awaited.size > 0) return;
    this.decide(this.unanimous);
    if (!this.unanimous && this.board !== undefined) {
      this.board.leave();
      this.boards.detach(this.board);
      this.board = undefined;
    }
    this.group.startWaiting();
  }

  /** Call when the communicator closes. The caller lets go of the board. */
  cancel(): void {
    if (!this.open) this.decide(false);
    this.awaited.clear();
  }

  private decide(yes: boolean): void {
    if (this.key !== undefined) {
      this.boards.retract(this.key);
      this.tellOthers({ kind: 'verdict', context: this.group.context, yes });
    }
    this.open = true;
  }

  private tellOthers(note: BoardNote): void {
    for (const rank of this.ranks.slice(1)) this.notes.send(this.group.worldRank(rank), note);
  }
}
