import type { Member } from '../comm/member.js';
import type { Stack } from '../comm/stack.js';
import type { Family } from './family.js';
import { lineByHost, Topology } from './topology.js';

/** The ranks of one communicator, as its collectives see them. They talk on `context + 1`. */
export class Group {
  readonly stack: Stack;
  readonly context: number;
  readonly rank: number;
  readonly size: number;
  /** The number of the next collective, which is its tag. */
  sequence: number = 0;
  outstanding: number = 0;
  private hostLine: Topology | undefined = undefined;
  private rankLine: Topology | undefined = undefined;

  constructor(
    readonly owner: Member,
    readonly family: Family,
    readonly label: string,
  ) {
    const { stack, context, ranks } = owner;
    this.stack = stack;
    this.context = context;
    this.rank = owner.rank;
    this.size = owner.size;
    family.groups.set(context, this);
    stack.pml.openContext(context, label, ranks);
    stack.pml.openContext(context + 1, label, ranks);
  }

  /** Each member's host. */
  hosts(): readonly number[] {
    const hostMap = this.stack.hostMap();
    return this.owner.ranks?.map((rank) => hostMap[rank]) ?? hostMap;
  }

  /** The line that crosses between hosts least often. */
  get byHost(): Topology {
    return (this.hostLine ??= new Topology(lineByHost(this.hosts()), this.hosts(), this.rank));
  }

  /** The line for operators that do not commute. It is `byHost` itself where each host's ranks are consecutive. */
  get byRank(): Topology {
    return (this.rankLine ??= this.lineInRankOrder());
  }

  private lineInRankOrder(): Topology {
    const { line } = this.byHost;
    if (line.every((rank, place) => rank === place)) return this.byHost;
    return new Topology([...line.keys()], this.hosts(), this.rank);
  }

  /** Counts a collective in, and gives its tag. */
  enter(): number {
    this.owner.checkUsable();
    const tag = this.sequence;
    this.sequence = (tag + 1) & 0x3fffffff;
    this.outstanding++;
    return tag;
  }

  leave(): void {
    this.outstanding--;
    this.stack.turns?.done(this.context + 1);
    if (this.owner.freed) this.close();
  }

  /** Collectives under way finish first. */
  close(): void {
    if (this.outstanding > 0 || !this.family.groups.delete(this.context)) return;
    this.stack.pml.closeContext(this.context);
    this.stack.pml.closeContext(this.context + 1);
  }
}
