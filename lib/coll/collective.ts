// The executor: one rank's side of one collective call, in any form. It runs from the callbacks of what it waits for.
import { HawserError } from '../base/errors.js';
import type { Linked } from '../base/chain.js';
import { Outcome } from '../board/native.js';
import type { BoardRound } from '../board/round.js';
import type { Stack } from '../comm/stack.js';
import { type Convertor, copyBetween, NO_DATA } from '../data/convertor.js';
import { Operation } from '../pml/operation.js';
import { SendMode } from '../pml/pml.js';
import { type Request, Role } from '../pml/request.js';
import { BoardWait, type BoardWaiting } from './board-wait.js';
import { type LocalWork, type Message, Round, type Schedule } from './compile.js';

import type { Reduction } from './ops/reduction.js';
import type { Plan } from './plan.js';
import type { Included, Procedure, Runner, Script } from './runner.js';
import { OPEN, type Slice, Slot } from './schedule.js';
import type { StagedSlots } from './staged-slots.js';
import type { Team } from './team.js';

/** Decides what follows when a call goes wrong. Peers are the communicator's ranks. */
export interface FailurePolicy {
  /** A call has been given its number, and has yet to start. */
  admit(collective: Collective): void;
  /** It has to wait. */
  stalled(collective: Collective): void;
  /** A buffer or a peer is gone. */
  broken(collective: Collective, error: HawserError): void;
  /** A peer's data came with another signature. */
  foreign(collective: Collective, peer: number, signature: number): void;
  /** This rank's own arguments or operator threw. */
  faulted(collective: Collective, thrown: unknown): void;
  /** See `Runner.agree`. */
  agree(collective: Collective): Procedure;
}

/** A communicator, as the executor sees it. */
export interface QueuedTeam extends Team {
  readonly policy: FailurePolicy;
  /** A message has left for a rank of the world. */
  sent(collective: Collective, peer: number): void;
  leave(collective: Collective): void;
}

const NOT_BEGUN = -1;
const NO_ROUNDS: readonly Round[] = [];
const PAUSE: Schedule = {
  rounds: [new Round()],
  lone: undefined,
  board: undefined,
  slots: 0,
  scratchBytes: 0,
  outputs: [],
};

export class Collective<T = unknown> extends Operation implements Runner, BoardWaiting, Linked<Collective> {
  /** Its number on the communicator. */
  tag: number = -1;
  signature: number;
  /** Whether the program waits in a Sync call, and so cannot touch the buffers. */
  blocking: boolean = false;
  started: boolean = false;
  /** If not 0, every message that it still sends is empty, and has this signature. */
  alarm: number = 0;
  /** An operator may throw anything, even undefined. */
  failure: { readonly thrown: unknown } | undefined = undefined;
  /** Runs in place of the plan's schedule. Plans outlive calls, so one that holds a call's data is set here. */
  script: Script | undefined;
  result: unknown = undefined;
  /** Makes the result from the slots, once the program asks for it. */
  read: ((collective: Collective) => T) | undefined = undefined;
  /** Copies of resizable buffers. */
  staged: StagedSlots | undefined = undefined;
  /** The policy's own record. */
  policyState: unknown = undefined;
  /** The messages of this round that were not done at once. */
  requests: Request[] | undefined = undefined;
  boardWait: BoardWait | undefined = undefined;
  previous: Collective | undefined = undefined;
  next: Collective | undefined = undefined;
  private procedure: Procedure<unknown> | undefined = undefined;
  private awaited: Operation | undefined = undefined;
  private rounds: readonly Round[] = NO_ROUNDS;
  private index: number = 0;
  /** What keeps the round from ending. */
  private holds: number = 0;
  /** What `runInline` came to, if that began the first round. */
  private inlineOutcome: number = NOT_BEGUN;

  constructor(
    readonly team: QueuedTeam,
    readonly plan: Plan,
    public slots: Convertor[],
    public reduction: Reduction | undefined,
  ) {
    super();
    this.signature = plan.signature;
    this.script = plan.script;
  }

  get stack(): Stack {
    return this.team.stack;
  }

  get sound(): boolean {
    return this.alarm === 0 && this.failure === undefined;
  }

  /** Begins a call that is one round on the board, as most short ones are. True if that ends it, with no need of the queue. */
  runInline(): boolean {
    const { schedule } = this.plan;
    if (schedule?.lone === undefined || schedule.board !== this.team.board) return false;
    if (this.script !== undefined || this.staged !== undefined) return false;
    this.inlineOutcome = this.runShared(schedule.lone, this.stack.boards!.spins);
    return (this.done = this.inlineOutcome === (Outcome.Done | Outcome.Moved));
  }

  start(): void {
    const { script } = this;
    this.started = true;
    if (script === undefined) this.load(this.schedule(), this.slots, this.reduction);
    else this.procedure = script(this);
    this.advance();
  }

  load(schedule: Schedule, slots: Convertor[], reduction: Reduction | undefined): void {
    this.rounds = schedule.rounds;
    this.index = 0;
    this.slots = slots;
    this.reduction = reduction;
    while (slots.length < schedule.slots) slots.push(NO_DATA);
    if (schedule.scratchBytes > 0) slots[Slot.Scratch] = this.team.scratch.take(schedule.scratchBytes);
    if (this.staged !== undefined)
      for (const slice of schedule.outputs) this.staged.noteOutput(slots[slice.slot], slice);
  }

  schedule(): Schedule {
    return this.team.scheduleOf(this.plan);
  }

  *include<R>(call: Included<R>): Procedure<R | undefined> {
    this.slots = call.slots;
    if (call.script === undefined) yield this.load(call.schedule(), call.slots, call.reduction);
    else yield* call.script(this);
    call.slots = this.slots;
    return this.sound ? call.outcome() : undefined;
  }

  *waitFor(operation: Operation): Procedure {
    if (operation.done) return;
    this.awaited = operation;
    yield this.load(PAUSE, [NO_DATA, NO_DATA, NO_DATA], undefined);
  }

  agree(): Procedure {
    return this.team.policy.agree(this);
  }

  wrongLength(source: number, bytes: number, expected: number): void {
    const { plan, team } = this;
    const [sent, wanted] = [bytes / plan.elementBytes, expected / plan.elementBytes];
    team.policy.faulted(this, plan.wrongLength(source, sent, team.rank, wanted));
  }

  foreign(peer: number, signature: number): void {
    this.team.policy.foreign(this, peer, signature);
  }

  fill(target: Convertor, slice: Slice, bytes: Uint8Array): void {
    if (!target.intact()) return void this.lostBuffer();
    target.unpack(slice.offset, bytes, 0, slice.length);
    this.staged?.noteOutput(target, slice);
  }

  /** Keeps the round from ending until `release`. */
  hold(): void {
    this.holds++;
  }

  release(): void {
    if (--this.holds > 0) return;
    this.endRound();
    this.advance();
  }

  /** Fails it, as soon as no peer can still read or write its buffers. */
  abandon(thrown: unknown): void {
    if (this.done || this.failure !== undefined) return;
    this.failure = { thrown };
    this.hold();
    this.boardWait?.end();
    for (const request of this.requests ?? [])
      if (!request.done) this.stack.pml.cancel(request, thrown as Error);
    this.release();
  }

  /** False, and the policy knows, if the program has transferred or shrunk a buffer that the round needs. */
  checkBuffers(): boolean {
    const used = this.rounds[this.index].slots;
    for (let index = 0; index < used.length; index++)
      if (!this.slots[used[index]].intact()) return this.lostBuffer();
    return true;
  }

  /** Returns or throws what the program gets. */
  outcome(): T {
    if (this.failure !== undefined) throw this.failure.thrown;
    if (this.staged?.writeBack() === false) throw this.detached();
    return this.read === undefined ? (this.result as T) : this.read(this);
  }

  private advance(): void {
    while (!this.done && (this.index < this.rounds.length || this.nextSchedule())) {
      this.holds = 1;
      this.beginRound(this.rounds[this.index]);
      if (--this.holds > 0) return this.team.policy.stalled(this);
      this.endRound();
    }
  }

  /** False once there is none, and the call is over. */
  private nextSchedule(): boolean {
    while (this.procedure !== undefined && this.resume(this.procedure))
      if (this.rounds.length > 0) return true;
    if (!this.done) this.finish();
    return false;
  }

  private resume(procedure: Procedure<unknown>): boolean {
    this.returnScratch();
    try {
      const next = procedure.next();
      this.result = next.value;
      return next.done !== true && !this.done;
    } catch (thrown) {
      // After an agreement, every rank knows already.
      if (this.team.strict) this.failure = { thrown };
      else this.team.policy.faulted(this, thrown);
      return false;
    }
  }

  private finish(): void {
    this.returnScratch();
    this.complete();
    this.team.leave(this);
  }

  private returnScratch(): void {
    const scratch = this.slots[Slot.Scratch];
    if (scratch === NO_DATA) return;
    this.team.scratch.give(scratch);
    this.slots[Slot.Scratch] = NO_DATA;
  }

  private pause(): void {
    const { awaited } = this;
    this.awaited = undefined;
    if (this.alarm !== 0) return;
    this.hold();
    awaited!.watch(() => this.release());
  }

  private beginRound(round: Round): void {
    if (this.awaited !== undefined) return this.pause();
    if (this.alarm === 0 && !this.checkBuffers() && this.failure !== undefined) return;
    if (round.hasMessages) this.postMessages(round);
    if (round.copies.length > 0) this.workLocally(round.copies);
    const { shared } = round;
    if (shared === undefined || this.failure !== undefined) return;
    const { inlineOutcome } = this;
    this.inlineOutcome = NOT_BEGUN;
    const outcome =
      inlineOutcome === NOT_BEGUN
        ? this.runShared(shared, this.holds === 1 ? this.stack.boards!.spins : 0)
        : inlineOutcome;
    if (outcome !== (Outcome.Done | Outcome.Moved)) new BoardWait(this, shared).begin(outcome);
  }

  private runShared(shared: BoardRound, spins: number): number {
    if (!shared.begin(this.tag, this.signature, this.reduction, this.slots)) return NOT_BEGUN;
    this.stack.counters.sharedSteps++;
    return shared.run(spins);
  }

  private endRound(): void {
    if (this.done) return;
    if (this.failure !== undefined) return this.finish();
    const { local } = this.rounds[this.index];
    this.requests = undefined;
    if (local.length > 0) this.workLocally(local);
    this.index++;
  }

  private workLocally(local: readonly LocalWork[]): void {
    const { slots, stack } = this;
    // An operator of the program's may do anything to the buffers.
    for (let index = 0; index < local.length && this.sound && this.checkBuffers(); index++) {
      const { out, left, right } = local[index];
      try {
        stack.operator.running = true;
        if (right !== undefined) this.reduction!.combine(slots, out, left, right);
        else if (out.length === OPEN) slots[out.slot] = slots[left.slot];
        else copyBetween(slots[left.slot], left.offset, slots[out.slot], out.offset, out.length);
        stack.operator.running = false;
      } catch (thrown) {
        stack.operator.running = false;
        this.team.policy.faulted(this, thrown);
      }
    }
  }

  // Sending first hides the rest behind the messages' flight.
  private postMessages({ sends, receives }: Round): void {
    const { team, tag } = this;
    const { pml } = team.stack;
    const context = team.context + 1;
    const mode = receives.length === 0 && !team.strict ? SendMode.Stream : SendMode.Standard;
    for (let index = 0; index < sends.length && this.failure === undefined; index++) {
      const peer = team.worldRank(sends[index].peer);
      const data = this.sound ? this.dataOf(sends[index]) : NO_DATA;
      const request = pml.send(data, peer, context, tag, this.alarm || this.signature, mode, 0);
      team.sent(this, peer);
      if (request !== undefined) this.follow(request, sends[index]);
    }
    for (let index = 0; index < receives.length && this.failure === undefined; index++) {
      const message = receives[index];
      const into = !this.sound ? NO_DATA : message.slice.length === OPEN ? undefined : this.dataOf(message);
      this.follow(pml.recv(into, team.worldRank(message.peer), context, tag, this.signature), message);
    }
  }

  private dataOf({ slice: { slot, offset, length } }: Message): Convertor {
    return length === OPEN ? this.slots[slot] : this.slots[slot].slice(offset, length);
  }

  private follow(request: Request, message: Message): void {
    if (request.done) return this.examine(request, message);
    request.held = this.blocking;
    (this.requests ??= []).push(request);
    this.hold();
    request.watch(this.requestDone.bind(this, request, message));
  }

  private requestDone(request: Request, message: Message): void {
    this.examine(request, message);
    this.release();
  }

  private examine(request: Request, { slice, peer }: Message): void {
    if (this.failure !== undefined) return;
    const error = request.error as HawserError | undefined;
    const taken =
      error === undefined || error.code === 'HAWSER_TRUNCATED' || error.code === 'HAWSER_TYPE_MISMATCH';
    if (!taken) return this.team.policy.broken(this, error);
    if (request.role === Role.Send) return;
    if (request.signature !== this.signature) return this.foreign(peer, request.signature);
    if (!this.sound) return;
    if (slice.length === OPEN) this.slots[slice.slot] = request.data!;
    else if (request.length !== slice.length) this.wrongLength(peer, request.length, slice.length);
  }

  private lostBuffer(): false {
    this.team.policy.broken(this, this.detached());
    return false;
  }

  detached(): HawserError {
    const problem = `rank ${this.stack.rank}: an array was transferred or shrunk during ${this.plan.call.name}`;
    return new HawserError('HAWSER_BUFFER_DETACHED', problem);
  }
}
