import { Chain } from '../base/chain.js';
import type { Board } from '../board/board.js';
import type { Member } from '../comm/member.js';
import type { Stack } from '../comm/stack.js';
import type { Collective, FailurePolicy, QueuedTeam } from './collective.js';
import { compile, type Schedule } from './compile.js';
import type { Plan, Recipe } from './plan.js';
import { Plans } from './plans.js';
import { Recorder } from './schedule.js';
import type { Scratch } from './scratch.js';
import { precedes, TAG_MASK } from './signature.js';
import { lineByHost, Topology } from './topology.js';

/** How many calls may be under way at once, where they need not take turns. */
const WINDOW = 16;
/** How many calls back a rank can say what it called. */
const HISTORY = 8;
const MAX_SCHEDULES = 64;
/** A board costs as much as hundreds of short calls, so a communicator other than the world first has to make this many. */
export const CALLS_BEFORE_BOARD = 64;

/** Holds up the calls from `tag` on, until the ranks of this host know whether they share a board. */
export interface Gate {
  readonly tag: number;
  readonly open: boolean;
  readonly board: Board | undefined;
}

/** What a group needs of its rank. */
export interface GroupHost {
  readonly stack: Stack;
  readonly scratch: Scratch;
  readonly policy: FailurePolicy;
  opened(group: Group): void;
  closed(group: Group): void;
  gateFor(group: Group): Gate | undefined;
  sent(group: Group, tag: number, peer: number): void;
  sweep(group: Group): void;
}

/** One communicator's collectives: their numbers, their order and their schedules. */
export class Group implements QueuedTeam {
  readonly stack: Stack;
  readonly context: number;
  readonly rank: number;
  readonly size: number;
  readonly strict: boolean;
  readonly scratch: Scratch;
  readonly policy: FailurePolicy;
  readonly plans: Plans = new Plans();
  /** The number of the next call. */
  sequence: number = 0;
  board: Board | undefined = undefined;
  gate: Gate | undefined = undefined;
  /** Set by the policy while it has word of calls to come. */
  hasEarlyNotes: boolean = false;
  /** The calls that are outstanding, oldest first. */
  readonly queue: Chain<Collective> = new Chain();
  private firstUnstarted: Collective | undefined = undefined;
  private running: number = 0;
  private starting: boolean = false;
  private callsToGate: number;
  private closed: boolean = false;
  private readonly history: (Plan | undefined)[] = new Array(HISTORY).fill(undefined);
  private schedules: Map<string, Schedule> | undefined = undefined;
  private hostLine: Topology | undefined = undefined;
  private rankLine: Topology | undefined = undefined;
  private flatLine: Topology | undefined = undefined;

  constructor(
    readonly owner: Member,
    private readonly host: GroupHost,
    readonly label: string,
  ) {
    const { stack, context, ranks } = owner;
    this.stack = stack;
    this.context = context;
    this.rank = owner.rank;
    this.size = owner.size;
    this.strict = stack.replayable || stack.synchronousSends;
    this.scratch = host.scratch;
    this.policy = host.policy;
    this.callsToGate = this.strict ? -1 : context === 0 ? 0 : CALLS_BEFORE_BOARD;
    stack.pml.openContext(context, label, ranks);
    stack.pml.openContext(context + 1, label, ranks);
    host.opened(this);
  }

  /** Each member's host. */
  hosts(): readonly number[] {
    const hostMap = this.stack.hostMap();
    return this.owner.ranks?.map((rank) => hostMap[rank]) ?? hostMap;
  }

  get byHost(): Topology {
    return (this.hostLine ??= this.lineOf(lineByHost(this.hosts())));
  }

  get byRank(): Topology {
    const { line } = this.byHost;
    return (this.rankLine ??= line.every((rank, place) => rank === place)
      ? this.byHost
      : this.lineOf([...line.keys()]));
  }

  get flat(): Topology {
    return (this.flatLine ??= new Topology(this.byRank.line, (rank) => rank, this.rank));
  }

  get onBoard(): boolean {
    return this.board?.ranks.length === this.size;
  }

  worldRank(rank: number): number {
    return this.owner.worldRank(rank);
  }

  scheduleOf(plan: Plan): Schedule {
    const { schedule } = plan;
    if (schedule !== undefined && schedule.board === this.board) return schedule;
    return (plan.schedule = this.schedule(undefined, plan.recipe!));
  }

  schedule(key: string | undefined, recipe: Recipe): Schedule {
    const known = key === undefined ? undefined : this.schedules?.get(key);
    if (known !== undefined) return known;
    const out = new Recorder(recipe.slots ?? 0);
    recipe.record(out);
    const schedule = compile(out, this.board, recipe.native !== false);
    if (key === undefined) return schedule;
    if (this.schedules === undefined || this.schedules.size === MAX_SCHEDULES) this.schedules = new Map();
    this.schedules.set(key, schedule);
    return schedule;
  }

  /** Gives a call its number, and starts it when its turn comes. */
  submit(collective: Collective): void {
    const tag = (collective.tag = this.sequence);
    this.history[tag & (HISTORY - 1)] = collective.plan;
    if (this.callsToGate >= 0 && this.callsToGate-- === 0) this.gate = this.host.gateFor(this);
    this.sequence = (tag + 1) & TAG_MASK;
    if (
      this.queue.first === undefined &&
      this.gate === undefined &&
      !this.hasEarlyNotes &&
      collective.runInline()
    )
      return;
    this.queue.push(collective);
    this.firstUnstarted ??= collective;
    this.policy.admit(collective);
    this.startWaiting();
    if (!collective.done) this.policy.stalled(collective);
  }

  leave(collective: Collective): void {
    if (collective.started) this.running--;
    if (collective === this.firstUnstarted) this.firstUnstarted = collective.next;
    this.queue.remove(collective);
    this.startWaiting();
    if (this.owner.freed) this.close();
  }

  /** Starts the calls whose turn has come. A loop, since each may finish as it starts and thousands may be queued. */
  startWaiting(): void {
    if (this.starting) return;
    this.starting = true;
    for (let next; (next = this.firstUnstarted) !== undefined && this.mayStart(next);) {
      this.firstUnstarted = next.next;
      this.running++;
      next.start();
    }
    this.starting = false;
  }

  sent({ tag }: Collective, peer: number): void {
    this.host.sent(this, tag, peer);
  }

  sweep(): void {
    this.host.sweep(this);
  }

  hasCalled(tag: number): boolean {
    return precedes(tag, this.sequence);
  }

  /** For a call that has been made: whether it will take no more data. */
  isOver(tag: number): boolean {
    const collective = this.outstanding(tag);
    return collective === undefined || collective.failure !== undefined;
  }

  /** Undefined if that call is over, or yet to be made. */
  outstanding(tag: number): Collective | undefined {
    let collective = this.queue.first;
    while (collective !== undefined && collective.tag !== tag) collective = collective.next;
    return collective;
  }

  /** Undefined if it was too long ago. */
  planOf(tag: number): Plan | undefined {
    return ((this.sequence - 1 - tag) & TAG_MASK) < HISTORY ? this.history[tag & (HISTORY - 1)] : undefined;
  }

  /** Calls under way finish first. */
  close(): void {
    if (this.closed || this.queue.first !== undefined) return;
    this.closed = true;
    this.host.closed(this);
    this.stack.pml.closeContext(this.context);
    this.stack.pml.closeContext(this.context + 1);
  }

  private lineOf(line: readonly number[]): Topology {
    const hosts = this.hosts();
    return new Topology(line, (rank) => hosts[rank], this.rank);
  }

  // A board's mailboxes, and a replay's log, each hold one call's messages after another's.
  private mayStart({ tag }: Collective): boolean {
    const { gate } = this;
    if (gate !== undefined && !precedes(tag, gate.tag)) {
      if (!gate.open || this.running > 0) return false;
      this.board = gate.board;
      this.gate = this.schedules = undefined;
    }
    return this.running < (this.strict || this.board !== undefined ? 1 : WINDOW);
  }
}
