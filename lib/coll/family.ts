import { HawserError } from '../base/errors.js';
import { MAX_MEMBERS } from '../board/native.js';
import type { Stack } from '../comm/stack.js';
import { BoardSetup } from './board-setup.js';
import type { Collective, FailurePolicy } from './collective.js';
import { Agreements } from './disputes/agreements.js';
import { Disputes } from './disputes/disputes.js';
import { Failures } from './disputes/failures.js';
import { Strays } from './disputes/strays.js';
import type { Gate, Group, GroupHost } from './group.js';
import { type BoardNote, MOST_NOTES, type Note, Notes } from './notes.js';
import { Scratch } from './scratch.js';

const MAX_CONTEXT = 2 ** 31 - 2;

/** What a checkpoint must hold for later collectives to carry the same numbers in a replay. */
export interface FamilyState {
  readonly reserved: number;
  readonly sequences: readonly (readonly [context: number, sequence: number])[];
}

/** All that a rank needs where calls do not begin with an agreement. */
interface Watch {
  readonly notes: Notes;
  readonly strays: Strays;
  readonly disputes: Disputes;
}

/** What the communicators of one rank share. */
export class Family implements GroupHost {
  readonly scratch: Scratch = new Scratch();
  readonly policy: FailurePolicy;
  private readonly groups: Map<number, Group> = new Map();
  private readonly setups: Map<Group, BoardSetup> = new Map();
  private readonly watch: Watch | undefined = undefined;
  private reserved: number = 0;
  /** How many calls that make a communicator are under way, and the notes that may be about those. */
  private creating: number = 0;
  private held: [peer: number, note: Note][] = [];

  constructor(readonly stack: Stack) {
    if (stack.replayable || stack.synchronousSends) {
      this.policy = new Agreements();
      return;
    }
    const failures = new Failures(stack.connection && MOST_NOTES);
    const notes = new Notes(stack, (peer, note) => this.heard(peer, note));
    const strays = new Strays(stack, this.groups, failures, notes);
    const disputes = (this.policy = new Disputes(stack, notes, failures, strays));
    this.watch = { notes, strays, disputes };
  }

  /**
   * An even context that no other rank will offer. It is taken when the program makes the call,
   * so it does not depend on the order in which collectives finish.
   */
  reserveContext(): number {
    const context = 2 * (1 + this.reserved * this.stack.size + this.stack.rank);
    if (2 * (this.reserved + 1) * this.stack.size > MAX_CONTEXT) {
      const message = `a job of ${this.stack.size} ranks can make no more than ${this.reserved} communicators`;
      throw new HawserError('HAWSER_INVALID_STATE', message);
    }
    this.reserved++;
    return context;
  }

  /** No rank finishes such a call before all have begun it. So outside them, a context that is not known has been freed. */
  noteCreation(collective: Collective): void {
    this.creating++;
    collective.watch(() => {
      this.creating--;
      for (const [peer, note] of this.held.splice(0)) this.heard(peer, note);
    });
  }

  opened(group: Group): void {
    this.groups.set(group.context, group);
  }

  closed(group: Group): void {
    this.retire(group);
    this.groups.delete(group.context);
  }

  gateFor(group: Group): Gate | undefined {
    const setup = this.setupOf(group);
    setup?.begin(group.sequence);
    return setup;
  }

  sent({ context }: Group, tag: number, peer: number): void {
    this.watch?.strays.sent(context, tag, peer);
  }

  sweep({ context }: Group): void {
    this.watch?.strays.sweep(context, false);
  }

  /** The rank is finalizing, and has read all that has arrived. */
  leave(): void {
    const { watch } = this;
    if (watch === undefined) return;
    for (const group of [...this.groups.values()]) {
      for (const collective of group.queue.toArray().reverse()) watch.disputes.abandonOnLeaving(collective);
      this.retire(group);
    }
    this.stack.tap.onRefused = (envelope) => watch.strays.refused(envelope);
  }

  /** Once the rank has left: a disagreement that was found after its call had finished. */
  disagreement(): Error | undefined {
    this.watch?.strays.checkSent();
    return this.watch?.strays.disagreement;
  }

  save(): FamilyState {
    const sequences = [...this.groups].map(([context, group]) => [context, group.sequence] as const);
    return { reserved: this.reserved, sequences };
  }

  load(state: FamilyState): void {
    this.reserved = state.reserved;
    for (const [context, sequence] of state.sequences) {
      const group = this.groups.get(context);
      if (group) group.sequence = sequence;
    }
  }

  private retire(group: Group): void {
    const setup = this.setups.get(group);
    setup?.cancel();
    const board = (group.board = setup?.board);
    for (const { rank, tag } of board?.leave() ?? [])
      this.watch!.strays.leftUnread(group.context, tag, group.worldRank(rank));
    this.watch?.strays.sweep(group.context, true);
    if (board !== undefined) this.stack.boards!.detach(board);
    this.setups.delete(group);
    group.board = group.gate = undefined;
  }

  /** Undefined if every rank of this host can tell for itself that they will share no board. */
  private setupOf(group: Group): BoardSetup | undefined {
    const known = this.setups.get(group);
    const { boards } = this.stack;
    if (known !== undefined || boards === undefined) return known;
    const hosts = group.hosts();
    const ranks = [...hosts.keys()].filter((rank) => hosts[rank] === hosts[group.rank]);
    if (ranks.length === 1 || ranks.length > MAX_MEMBERS) return undefined;
    if (!ranks.every((rank) => boards.offeredBy(group.worldRank(rank)))) return undefined;
    const setup = new BoardSetup(group, ranks, boards, this.watch!.notes);
    this.setups.set(group, setup);
    return setup;
  }

  private heard(peer: number, note: Note): void {
    const group = this.groups.get(note.context);
    if (this.stack.finalized && note.kind !== 'failed') return;
    this.stack.tap.ration(this.held.length, MOST_NOTES, 'notes on unknown communicators');
    if (group === undefined && this.creating > 0) this.held.push([peer, note]);
    else if ('tag' in note) this.watch!.disputes.heard(group, peer, note);
    else this.heardOfBoard(group, peer, note);
  }

  private heardOfBoard(group: Group | undefined, peer: number, note: BoardNote): void {
    if (group !== undefined) this.setupOf(group)?.heard(group.owner.localRank(peer), note);
    else if (note.kind === 'offer')
      this.watch!.notes.send(peer, { kind: 'vote', context: note.context, yes: false });
  }
}
