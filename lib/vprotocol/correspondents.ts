import { HawserError } from '../base/errors.js';
import { Admission, type Arrival } from '../pml/core.js';
import { BUFFER_SIGNATURE, type Pml } from '../pml/pml.js';
import { Blocks } from './blocks.js';
import { flowOf } from './digest.js';
import { Arrivals, type ReceiveFlow } from './arrivals.js';
import { divergence } from './journal.js';

import type { LoggedSend } from './logged-send.js';
import { type Note, NOTE_CONTEXT, NoteKind, parseNote, sendNote, sendPing, SKIP_CONTEXT } from './notes.js';
import { NumberSet } from './number-set.js';
import { LoggingSender } from './logging-sender.js';
import { PayloadLog } from './payload-log.js';
import type { Surroundings } from './surroundings.js';

export class Correspondent {
  readonly arrivals: Arrivals = new Arrivals();
  /** What it had from this rank's earlier incarnations. */
  seen: Note = new Map();
  /** Set once its program has finished: the messages of this rank's that it took. */
  finished: Note | undefined = undefined;
  /** Whether this rank has asked to hear that, and whether it has told the peer the same of itself. */
  asked: boolean = false;
  told: boolean = false;

  constructor(
    readonly rank: number,
    readonly sender: LoggingSender,
  ) {}
}

/** The ranks that this one has talked to: it numbers what they send, and trades notes with them. */
export class Correspondents {
  readonly known: Map<number, Correspondent> = new Map();
  /** Each open context's ranks, or undefined for the world's. */
  readonly members: Map<number, readonly number[] | undefined> = new Map();
  readonly blocks: Blocks;
  programFinished: boolean = false;
  private last: Correspondent | undefined = undefined;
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

  of(rank: number): Correspondent {
    if (this.last?.rank === rank) return this.last;
    let peer = this.known.get(rank);
    if (peer === undefined) {
      const log = new PayloadLog(this.blocks);
      peer = new Correspondent(rank, new LoggingSender(rank, log, this.pml, this.around));
      this.known.set(rank, peer);
    }
    return (this.last = peer);
  }

  readonly isOpen = (flow: number): boolean => flow === 0 || this.members.has(flow);

  /** The PML's hook for each envelope, in order. */
  admit(arrival: Arrival): Admission {
    const peer = this.of(arrival.peer);
    if (arrival.context < 0) return this.admitOwn(peer, arrival);
    const flow = peer.arrivals.flow(flowOf(arrival.context));
    const ordinal = (arrival.ordinal = flow.next);
    const repeat = flow.has(ordinal);
    if (!flow.admit(arrival.stamp)) this.refuseRepeat(peer.rank, flow, ordinal, arrival.tag);
    return repeat ? Admission.Repeat : Admission.New;
  }

  restarted(peer: Correspondent, resetTransport: () => void): void {
    peer.finished = undefined;
    peer.asked = peer.told = false;
    for (const flow of peer.arrivals.flows.values()) flow.next = 0;
    peer.sender.disconnect();
    resetTransport();
    this.tell(peer, NoteKind.Covered, (flow) => flow.covered);
    this.tell(peer, NoteKind.Seen, (flow) => new NumberSet([0, flow.seen]));
    peer.sender.resend();
    this.answer(peer);
  }

  /** Call once a checkpoint is committed. */
  announceCheckpoint(): void {
    for (const peer of this.known.values()) {
      this.tell(peer, NoteKind.Covered, (flow) => (flow.cover() ? flow.covered : new NumberSet()));
      const retired: Note = new Map(peer.sender.log.retired.splice(0).map((id) => [id, new NumberSet()]));
      if (retired.size > 0) sendNote(this.pml, peer.rank, NoteKind.Retired, retired);
    }
  }

  unfinishedSends(): LoggedSend[] {
    return [...this.known.values()].flatMap(({ sender }) => sender.unfinished());
  }

  ask(peer: Correspondent): void {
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
    for (const { rank, sender } of [...this.known.values()])
      sender.whenCaughtUp(() => sendPing(this.pml, rank, heard));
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

  private admitOwn(peer: Correspondent, arrival: Arrival): Admission {
    const { context, tag, stamp } = arrival;
    if (context === NOTE_CONTEXT) {
      const request = this.pml.recv(undefined, peer.rank, context, tag, BUFFER_SIGNATURE);
      request.whenDone(() => {
        const parts = request.error === undefined ? request.data!.parts! : [];
        const note = parts.length === 1 ? parseNote(parts[0]) : undefined;
        if (note !== undefined) this.hear(peer, tag, note);
      });
      arrival.ordinal = this.notesAdmitted++;
      return Admission.New;
    }
    if (context === SKIP_CONTEXT && stamp > 0 && !peer.arrivals.flow(tag).skip(stamp)) {
      const message = `rank ${this.around.rank} cannot be recovered: rank ${peer.rank} has freed messages that it needs`;
      this.around.fail(new HawserError('HAWSER_UNRECOVERABLE', message));
    }
    return Admission.Repeat;
  }

  private hear(peer: Correspondent, kind: NoteKind, note: Note): void {
    switch (kind) {
      case NoteKind.Covered:
        return peer.sender.cover(note);
      case NoteKind.Seen:
        peer.seen = note;
        return this.checkAllSent(peer);
      case NoteKind.Ask:
        return this.answer(peer);
      case NoteKind.Finished:
        peer.finished = note;
        return this.peerFinished(peer.rank);
      case NoteKind.Retired:
        for (const id of note.keys()) peer.arrivals.forget(id);
    }
  }

  private answer(peer: Correspondent): void {
    if (peer.told || !this.programFinished) return;
    if (peer.sender.log.reading) return peer.sender.whenCaughtUp(() => this.answer(peer));
    peer.told = true;
    const taken = this.noteOn(peer, (flow) => {
      const all = new NumberSet(flow.takenInSetup.bounds);
      all.addAll(flow.taken.bounds);
      return all;
    });
    sendNote(this.pml, peer.rank, NoteKind.Finished, taken);
  }

  private tell(peer: Correspondent, kind: NoteKind, numbersOf: (flow: ReceiveFlow) => NumberSet): void {
    const note = this.noteOn(peer, numbersOf);
    if (note.size > 0) sendNote(this.pml, peer.rank, kind, note);
  }

  private noteOn({ arrivals }: Correspondent, numbersOf: (flow: ReceiveFlow) => NumberSet): Note {
    const note: Note = new Map();
    for (const flow of arrivals.flows.values()) {
      const numbers = numbersOf(flow);
      if (numbers.bounds.length > 0) note.set(flow.id, numbers);
    }
    return note;
  }

  private checkAllSent(peer: Correspondent): void {
    const unsent = this.programFinished ? this.unsentTo(peer) : undefined;
    if (unsent === undefined) return;
    const detail = `it finished without sending its ${unsent} to rank ${peer.rank}, as it had before`;
    this.around.fail(divergence(this.around.rank, detail));
  }

  private unsentTo({ seen, sender }: Correspondent): string | undefined {
    for (const [id, numbers] of seen) {
      const next = sender.log.flows.get(id)?.next ?? 0;
      // A restart can lose the word that a flow was retired.
      if (numbers.has(next) && (next > 0 || this.isOpen(id))) return nameOf(id, next);
    }
    return undefined;
  }

  private refuseRepeat(source: number, flow: ReceiveFlow, number: number, tag: number): never {
    const orEarlier = number > 0 && number === flow.oldestStamped() ? ', or an earlier one,' : '';
    const which = `${nameOf(flow.id, number)} to rank ${this.around.rank}${flow.id === 0 ? ` (tag ${tag})` : ''}`;
    return this.around.fail(divergence(source, `its ${which}${orEarlier} is not what it sent before`));
  }
}

function nameOf(flow: number, number: number): string {
  return `${flow === 0 ? '' : 'collective '}message ${number + 1}`;
}
