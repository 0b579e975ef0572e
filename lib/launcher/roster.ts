import { randomBytes } from 'node:crypto';
import type { ToRank } from '../bootstrap/link-messages.js';

interface Attendee {
  card: string;
  /** The fences that this incarnation has entered. */
  fences: number;
  /** It has been given the cards, and so hears news. */
  joined: boolean;
  /** It has called `leave`, or exited with status 0. */
  left: boolean;
  exited: boolean;
}

/** Cards, fences and news of who has left or come back. */
export class Roster {
  /** Under --recover, every rank has left, so the logs that a restart needs are gone. */
  released: boolean = false;
  private readonly members: Attendee[];
  private readonly secret: string = randomBytes(32).toString('hex');
  private fencesDone: number = 0;
  private neverJoined: number | undefined = undefined;

  constructor(
    private readonly hostMap: number[],
    private readonly recover: boolean,
    private readonly tell: (ranks: number[], message: ToRank) => void,
  ) {
    this.members = hostMap.map(newMember);
  }

  /** Whether the rank is in, or past, the first fence. */
  hasArrived(rank: number): boolean {
    return this.members[rank].fences > 0;
  }

  fence(rank: number, card: string): void {
    const member = this.members[rank];
    member.card = card;
    if (++member.fences > this.fencesDone) return this.advance();
    if (!member.joined) this.rejoin(rank);
    this.tell([rank], { type: 'fenced' });
  }

  leave(rank: number): void {
    if (this.members[rank].left) return;
    this.members[rank].left = true;
    this.announce(rank, this.departure(rank));
    this.advance();
  }

  /** The rank has ended with status 0. */
  exited(rank: number): void {
    const member = this.members[rank];
    const announced = member.left;
    member.left = member.exited = true;
    if (this.fencesDone === 0) this.neverJoined ??= rank;
    if (!announced) this.announce(rank, this.departure(rank));
    this.advance();
  }

  /** Until the new incarnation brings its own, the old card stays on offer. */
  restarting(rank: number): void {
    this.members[rank] = { ...newMember(), card: this.members[rank].card };
    this.announce(rank, { type: 'peerRestarting', rank });
  }

  private advance(): void {
    if (this.neverJoined !== undefined) {
      const error = `rank ${this.neverJoined} ended without joining the job: every rank must call init()`;
      const waiting = this.ranksWhere((member) => member.fences > 0 && !member.exited);
      for (const rank of waiting) this.members[rank].fences = 0;
      return this.tell(waiting, { type: 'fenced', error });
    }
    if (this.members.every((member) => member.left)) {
      if (this.recover && !this.released)
        this.tell(
          this.ranksWhere((member) => member.joined),
          { type: 'released' },
        );
      this.released = true;
    } else if (this.members.every((member) => member.left || member.fences > this.fencesDone)) {
      const waiting = this.ranksWhere((member) => !member.left);
      if (this.fencesDone++ === 0) this.admit(waiting);
      this.tell(waiting, { type: 'fenced' });
    }
  }

  private admit(ranks: number[]): void {
    for (const rank of ranks) this.members[rank].joined = true;
    const cards = this.members.map((member) => member.card);
    this.tell(ranks, { type: 'job', cards, secret: this.secret, hostMap: this.hostMap });
  }

  private rejoin(rank: number): void {
    this.admit([rank]);
    this.announce(rank, { type: 'peerRestarted', rank, card: this.members[rank].card });
    for (const other of this.ranksWhere((member) => member.left)) this.tell([rank], this.departure(other));
    for (const other of this.ranksWhere((member) => !member.joined))
      this.tell([rank], { type: 'peerRestarting', rank: other });
  }

  private departure(rank: number): ToRank {
    return { type: this.recover && !this.members[rank].exited ? 'peerLeaving' : 'peerLeft', rank };
  }

  private announce(about: number, message: ToRank): void {
    // Agents pass over the ranks that have gone, which keeps the list to a few runs.
    this.tell(
      this.ranksWhere((member) => member.joined).filter((rank) => rank !== about),
      message,
    );
  }

  private ranksWhere(test: (member: Attendee) => boolean): number[] {
    return [...this.members.keys()].filter((rank) => test(this.members[rank]));
  }
}

function newMember(): Attendee {
  return { card: '', fences: 0, joined: false, left: false, exited: false };
}
