import { HawserError } from '../base/errors.js';
import { BUFFER_SIGNATURE, type Pml } from '../pml/pml.js';
import { Blocks } from './blocks.js';
import { laneOf } from './digest.js';
import { Inbox, type InLane } from './inbox.js';
import { divergence } from './journal.js';
import type { LoggedRequest } from './logged-request.js';
import {
  type Note,
  NOTE_CONTEXT,
  NoteKind,
  parseNote,
  sendNote,
  sendPing,
  SKIP_CONTEXT,
  whenOver,
} from './notes.js';
import { NumberSet } from './number-set.js';
import { Outbox } from './outbox.js';
import { PayloadLog } from './payload-log.js';
import type { Surroundings } from './surroundings.js';

/** What `admit` gives for an envelope that nothing waits for. */
const DISCARD = -1;

export class Peer {
  readonly inbox: Inbox = new Inbox();
  /** What it had from this rank's earlier incarnations. */
  seen: Note = new Map();
  /** Set once its program has finished: the messages of this rank's that it took. */
  finished: Note | undefined = undefined;
  /** Whether this rank has asked to hear that, and whether it has told the peer the same of itself. */
  asked: boolean = false;
  told: boolean = false;

  constructor(
    readonly rank: number,
    readonly outbox: Outbox,
  ) {}
}

/** The ranks that this one has talked to: it numbers what they send, and trades notes with them. */
export class Peers {
  readonly known: Map<number, Peer> = new Map();
  /** Each open context's ranks, or undefined for the world's. */
  readonly members: Map<number, readonly number[] | undefined> = new Map();
  readonly blocks: Blocks;
  programFinished: boolean = false;
  private last: Peer | undefined = undefined;
  private notesAdmitted: number = 0;
  /** How many ranks have yet to answer `callRoll`, once it has been called. */
  private unheard: number | undefined = undefined;

  /** @param peerFinished Called when a peer says that it has. */
  constructor(
    private readonly pml: Pml,
    private readonly around: Surroundings,
    private readonly peerFinished: (rank: number) => void,
  ) {
    this.blocks = new Blocks(around.logMemory, around.spill);
  }

  of(rank: number): Peer {
    if (this.last?.rank === rank) return this.last;
    let peer = this.known.get(rank);
    if (peer === undefined) {
      const log = new PayloadLog(this.blocks, this.around);
      peer = new Peer(rank, new Outbox(rank, log, this.pml, this.around));
      this.known.set(rank, peer);
    }
    return (this.last = peer);
  }

  readonly isOpen = (lane: number): boolean => lane === 0 || this.members.has(lane);

  /** The PML's hook for each envelope, in order. Gives the stamp that its request will show, or -1 - that for a repeat. */
  admit(rank: number, context: number, tag: number, stamp: number): number {
    const peer = this.of(rank);
    if (context < 0) return this.admitOwn(peer, context, tag, stamp);
    const lane = peer.inbox.lane(laneOf(context));
    const number = lane.next;
    const repeat = lane.has(number);
    if (!lane.admit(stamp)) this.refuseRepeat(rank, lane, number, tag);
    const shown = 2 * number + (stamp & 1);
    return repeat ? -1 - shown : shown;
  }

  /** @param sends The program's sends to it that are with the PML. */
  restarted(peer: Peer, sends: readonly LoggedRequest[], resetTransport: () => void): void {
    peer.finished = undefined;
    peer.asked = peer.told = false;
    for (const lane of peer.inbox.lanes.values()) lane.next = 0;
    peer.outbox.disconnect(sends);
    resetTransport();
    this.tell(peer, NoteKind.Covered, (lane) => lane.covered);
    this.tell(peer, NoteKind.Seen, (lane) => new NumberSet([0, lane.seen]));
    peer.outbox.resend();
    this.answer(peer);
  }

  /** Call once a checkpoint is committed. */
  announceCheckpoint(): void {
    for (const peer of this.known.values()) {
      this.tell(peer, NoteKind.Covered, (lane) => (lane.cover() ? lane.covered : new NumberSet()));
      const retired: Note = new Map(peer.outbox.log.retired.splice(0).map((id) => [id, new NumberSet()]));
      if (retired.size > 0) sendNote(this.pml, peer.rank, NoteKind.Retired, retired);
    }
  }

  ask(peer: Peer): void {
    if (peer.asked) return;
    peer.asked = true;
    sendNote(this.pml, peer.rank, NoteKind.Ask, new Map());
  }

  finish(): void {
    this.programFinished = true;
    for (const peer of this.known.values()) {
      this.checkAllSent(peer);
      this.answer(peer);
    }
  }

  /** Calls back when each peer has compared all that this rank has sent it with what it had before. */
  whenCompared(then: () => void): void {
    let left = this.known.size + 1;
    const heard = (): void => void (--left === 0 && then());
    for (const { rank, outbox } of [...this.known.values()])
      outbox.whenCaughtUp(() => sendPing(this.pml, rank, heard));
    heard();
  }

  /** Whether a peer has had messages from an earlier incarnation that this one has yet to send. */
  get behind(): boolean {
    return [...this.known.values()].some((peer) => this.unsentTo(peer) !== undefined);
  }

  /** True if every rank has said what it had from earlier incarnations. If not, the first call's `then` hears when. */
  callRoll(then: () => void): boolean {
    if (this.unheard === undefined) {
      this.unheard = 1;
      for (let rank = 0; rank < this.around.size; rank++) {
        if (rank === this.around.rank || this.known.get(rank)?.finished !== undefined) continue;
        this.unheard++;
        sendPing(this.pml, rank, () => --this.unheard! === 0 && then());
      }
      this.unheard--;
    }
    return this.unheard === 0;
  }

  private admitOwn(peer: Peer, context: number, tag: number, stamp: number): number {
    if (context === NOTE_CONTEXT) {
      whenOver(this.pml, this.pml.recv(undefined, peer.rank, context, tag, BUFFER_SIGNATURE), ({ parts }) => {
        const note = parts?.length === 1 ? parseNote(parts[0]) : undefined;
        if (note !== undefined) this.hear(peer, tag, note);
      });
      return this.notesAdmitted++;
    }
    if (context === SKIP_CONTEXT && stamp > 0 && !peer.inbox.lane(tag).skip(stamp)) {
      const message = `rank ${this.around.rank} cannot be recovered: rank ${peer.rank} has freed messages that it needs`;
      this.around.fail(new HawserError('HAWSER_UNRECOVERABLE', message));
    }
    return DISCARD;
  }

  private hear(peer: Peer, kind: NoteKind, note: Note): void {
    switch (kind) {
      case NoteKind.Covered:
        return peer.outbox.cover(note);
      case NoteKind.Seen:
        peer.seen = note;
        return this.checkAllSent(peer);
      case NoteKind.Ask:
        return this.answer(peer);
      case NoteKind.Finished:
        peer.finished = note;
        return this.peerFinished(peer.rank);
      case NoteKind.Retired:
        for (const id of note.keys()) peer.inbox.forget(id);
    }
  }

  private answer(peer: Peer): void {
    if (peer.told || !this.programFinished) return;
    if (peer.outbox.log.reading) return peer.outbox.whenCaughtUp(() => this.answer(peer));
    peer.told = true;
    const taken = this.noteOn(peer, (lane) => {
      const all = new NumberSet(lane.takenInSetup.bounds);
      all.addAll(lane.taken.bounds);
      return all;
    });
    sendNote(this.pml, peer.rank, NoteKind.Finished, taken);
  }

  private tell(peer: Peer, kind: NoteKind, numbersOf: (lane: InLane) => NumberSet): void {
    const note = this.noteOn(peer, numbersOf);
    if (note.size > 0) sendNote(this.pml, peer.rank, kind, note);
  }

  private noteOn({ inbox }: Peer, numbersOf: (lane: InLane) => NumberSet): Note {
    const note: Note = new Map();
    for (const lane of inbox.lanes.values()) {
      const numbers = numbersOf(lane);
      if (numbers.bounds.length > 0) note.set(lane.id, numbers);
    }
    return note;
  }

  private checkAllSent(peer: Peer): void {
    const unsent = this.programFinished ? this.unsentTo(peer) : undefined;
    if (unsent === undefined) return;
    const detail = `it finished without sending its ${unsent} to rank ${peer.rank}, as it had before`;
    this.around.fail(divergence(this.around.rank, detail));
  }

  private unsentTo({ seen, outbox }: Peer): string | undefined {
    for (const [id, numbers] of seen) {
      const next = outbox.log.lanes.get(id)?.next ?? 0;
      // A restart can lose the word that a lane was retired.
      if (numbers.has(next) && (next > 0 || this.isOpen(id))) return nameOf(id, next);
    }
    return undefined;
  }

  private refuseRepeat(sender: number, lane: InLane, number: number, tag: number): never {
    const orEarlier = number > 0 && number === lane.oldestStamped() ? ', or an earlier one,' : '';
    const which = `${nameOf(lane.id, number)} to rank ${this.around.rank}${lane.id === 0 ? ` (tag ${tag})` : ''}`;
    return this.around.fail(divergence(sender, `its ${which}${orEarlier} is not what it sent before`));
  }
}

function nameOf(lane: number, number: number): string {
  return `${lane === 0 ? '' : 'collective '}message ${number + 1}`;
}
