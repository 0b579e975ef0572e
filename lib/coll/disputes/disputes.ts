// With no agreement before a call, ranks that disagree may never meet. So a rank that has waited for a second tells
// those that it waits for what it called, and a rank whose call fails spreads the cause to the others.
import { HawserError } from '../../base/errors.js';
import type { Timer } from '../../base/timers.js';
import { Awaits } from '../../board/native.js';
import type { Stack } from '../../comm/stack.js';
import type { BoardSetup } from '../board-setup.js';
import type { Collective, FailurePolicy } from '../collective.js';
import type { Group } from '../group.js';
import { type Account, type CallNote, type Cause, MOST_NOTES, type Notes } from '../notes.js';
import type { Plan } from '../plan.js';
import type { Procedure } from '../runner.js';
import { collectiveName } from '../signature.js';
import type { Failures } from './failures.js';
import type { Strays } from './strays.js';
import { WaitState } from './wait-state.js';
import { contrast, nameCall, quote } from './wording.js';

const TICK_MS = 250;
const TICKS_TO_ASK = 4;
/** How long a rank that has met another signature waits to hear what the call was, for the sake of its error. */
const TICKS_OF_DOUBT = 2;

function accountOf(plan: Plan): Account {
  return { signature: plan.signature, text: String(plan) };
}

function waitStateOf(collective: Collective): WaitState {
  return (collective.policyState ??= new WaitState(collective, collective.team as Group)) as WaitState;
}

export class Disputes implements FailurePolicy {
  private readonly timer: Timer;
  /** Those that have had a call wait since the last tick. */
  private readonly stalledGroups: Set<Group> = new Set();
  private lastStalled: unknown = undefined;
  /** Notes on calls that this rank has yet to make, by tag. */
  private readonly early: WeakMap<Group, Map<number, [peer: number, note: CallNote][]>> = new WeakMap();
  private earlyNotes: number = 0;

  constructor(
    private readonly stack: Stack,
    private readonly notes: Notes,
    private readonly failures: Failures,
    private readonly strays: Strays,
  ) {
    this.timer = stack.timers.create(() => this.tick());
  }

  admit(collective: Collective): void {
    const { plan, tag } = collective;
    const group = collective.team as Group;
    if (plan.fault !== undefined) this.faulted(collective, plan.fault.thrown);
    const early = this.early.get(group);
    const notes = early?.get(tag);
    if (notes === undefined) return;
    early!.delete(tag);
    this.earlyNotes -= notes.length;
    group.hasEarlyNotes = early!.size > 0;
    for (const [peer, note] of notes) this.heard(group, peer, note);
  }

  stalled({ team }: Collective): void {
    if (team === this.lastStalled) return;
    this.stalledGroups.add((this.lastStalled = team as Group));
    if (!this.timer.pending) this.timer.start(TICK_MS);
  }

  broken(collective: Collective, error: HawserError): void {
    this.fail(collective, error, { code: error.code, message: this.quoting(collective, error) });
  }

  faulted(collective: Collective, thrown: unknown): void {
    this.fail(collective, thrown, {
      code: 'HAWSER_COLLECTIVE_MISMATCH',
      message: this.quoting(collective, thrown),
    });
  }

  foreign(collective: Collective, peer: number, signature: number): void {
    const state = waitStateOf(collective);
    if (state.doubt !== undefined || collective.failure !== undefined) return;
    state.doubt = { peer, signature, until: state.ticks + TICKS_OF_DOUBT };
    collective.hold();
    this.tell(state, peer);
  }

  *agree(): Procedure {}

  /** This rank is leaving the job. */
  abandonOnLeaving(collective: Collective): void {
    const { name } = collective.plan.call;
    const own = new HawserError(
      'HAWSER_FINALIZED',
      `rank ${this.stack.rank}: this rank finalized during ${name}`,
    );
    const problem = `rank ${collective.team.rank} left the job in the middle of ${name}`;
    this.fail(collective, own, { code: 'HAWSER_PEER_LEFT', message: this.about(collective, problem) });
  }

  /** @param group Undefined if it has been freed. */
  heard(group: Group | undefined, peer: number, note: CallNote): void {
    const { context, tag } = note;
    if (group?.hasCalled(tag) === false) return this.keep(group, peer, note);
    const collective = group?.outstanding(tag);
    if (collective !== undefined && collective.failure === undefined)
      return this.consider(collective, peer, note);
    if (note.kind === 'failed' && this.failures.add(context, tag, note.cause) && group !== undefined)
      this.spread(group, tag, note.cause, []);
    this.strays.sweep(context, false);
    if (note.kind !== 'waiting') return;
    const cause = this.failures.causeOf(context, tag);
    const plan = group?.planOf(tag);
    this.notes.send(
      peer,
      cause
        ? { kind: 'failed', context, tag, cause }
        : { kind: 'finished', context, tag, account: plan && accountOf(plan) },
    );
  }

  private keep(group: Group, peer: number, note: CallNote): void {
    const early = this.early.get(group) ?? new Map();
    this.early.set(group, early.set(note.tag, [...(early.get(note.tag) ?? []), [peer, note]]));
    group.hasEarlyNotes = true;
    this.stack.tap.ration(++this.earlyNotes, MOST_NOTES, 'notes on calls to come');
    // It may be waiting for room that the remains of an earlier call take up.
    this.strays.sweep(group.context, false);
  }

  private consider(collective: Collective, worldRank: number, note: CallNote): void {
    if (note.kind === 'failed') return this.failFor(collective, note.cause);
    const state = waitStateOf(collective);
    const peer = state.group.owner.localRank(worldRank);
    (note.kind === 'waiting' ? state.waiters : state.finished).add(peer);
    const { account } = note;
    if (account !== undefined && account.signature !== collective.signature)
      return this.mismatch(collective, peer, account.text);
    if (note.kind === 'waiting') this.strays.sweep(note.context, false);
    else this.review(state);
  }

  private tick(): void {
    this.lastStalled = undefined;
    for (const group of [...this.stalledGroups]) {
      // The calls behind these wait only for them.
      const waiting = [];
      for (let call = group.queue.first; call && (call.started || waiting.length === 0); call = call.next)
        waiting.push(call);
      for (const collective of waiting) {
        if (collective.failure !== undefined || collective.done) continue;
        waitStateOf(collective).ticks++;
        this.review(waitStateOf(collective));
      }
      if (group.queue.first === undefined) this.stalledGroups.delete(group);
    }
    if (this.stalledGroups.size > 0) this.timer.start(TICK_MS);
  }

  private review(state: WaitState): void {
    const { collective, group, doubt, finished } = state;
    if (doubt !== undefined) {
      if (state.ticks < doubt.until && !finished.has(doubt.peer)) return;
      const name = collectiveName(doubt.signature);
      return this.mismatch(
        collective,
        doubt.peer,
        name === collective.plan.call.name ? `${name} with other arguments` : `${name}`,
      );
    }
    const setup = collective.started ? undefined : (group.gate as BoardSetup | undefined);
    const unseen = setup
      ? new Map([...setup.awaited].map((peer) => [peer, Awaits.Member]))
      : state.awaitedOnBoard();
    for (const [peer, error] of state.watchOnly(unseen)) {
      if (setup === undefined) return this.broken(collective, error);
      return setup.answered(peer, false);
    }
    for (const peer of unseen.keys()) {
      const message = this.stack.pml.iprobe(group.worldRank(peer), group.context + 1, collective.tag);
      if (setup === undefined && message !== undefined && message.signature !== collective.signature)
        return this.foreign(collective, peer, message.signature);
    }
    for (const [peer, need] of [...unseen, ...state.awaitedByMessage()]) {
      // Its answer came behind all that it sent.
      if (need === Awaits.Member && finished.has(peer))
        return this.mismatch(collective, peer, 'something else, or has freed the communicator');
      if (state.ticks >= TICKS_TO_ASK) this.tell(state, peer);
    }
  }

  private tell({ collective: { tag, plan }, group, told }: WaitState, peer: number): void {
    if (told.has(peer)) return;
    told.add(peer);
    this.notes.send(group.worldRank(peer), {
      kind: 'waiting',
      context: group.context,
      tag,
      account: accountOf(plan),
    });
  }

  private mismatch(collective: Collective, peer: number, text: string): void {
    const problem = contrast(
      { rank: collective.team.rank, text: String(collective.plan) },
      { rank: peer, text },
    );
    this.failFor(collective, {
      code: 'HAWSER_COLLECTIVE_MISMATCH',
      message: this.about(collective, problem),
    });
  }

  private failFor(collective: Collective, cause: Cause): void {
    this.fail(collective, new HawserError(cause.code, cause.message), cause);
  }

  private fail(collective: Collective, thrown: unknown, cause: Cause): void {
    if (collective.failure !== undefined || collective.done) return;
    const state = waitStateOf(collective);
    const { group, doubt, waiters } = state;
    this.failures.add(group.context, collective.tag, cause);
    const concerned = [...waiters, ...state.awaitedByMessage().keys(), ...state.awaitedOnBoard().keys()];
    this.spread(group, collective.tag, cause, concerned);
    collective.abandon(thrown);
    if (doubt !== undefined) collective.release();
    this.strays.sweep(group.context, false);
  }

  /** Each rank tells its neighbours in the tree once, so all hear in a logarithmic time. */
  private spread(group: Group, tag: number, cause: Cause, others: readonly number[]): void {
    const { gathers, exchanges, parent } = group.byHost.routeToAll(2);
    const neighbours = [...gathers, ...exchanges].flat().map(({ rank }) => rank);
    for (const rank of new Set([...neighbours, parent ?? group.rank, ...others]))
      if (rank !== group.rank)
        this.notes.send(group.worldRank(rank), { kind: 'failed', context: group.context, tag, cause });
  }

  private quoting(collective: Collective, thrown: unknown): string {
    return this.about(
      collective,
      quote({ rank: collective.team.rank, text: String(collective.plan) }, thrown),
    );
  }

  private about({ team, tag }: Collective, problem: string): string {
    return `${nameCall(team.label, tag)}: ${problem}`;
  }
}
