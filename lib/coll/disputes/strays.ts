// Data that no call will take: what is left of a failed call, or the sign of a disagreement that no call noticed.
import { HawserError } from '../../base/errors.js';
import type { Stack } from '../../comm/stack.js';
import { NO_DATA } from '../../data/convertor.js';
import type { Envelope } from '../../pml/request.js';
import type { Group } from '../group.js';
import type { Cause, Notes } from '../notes.js';
import { collectiveName, isOneWay } from '../signature.js';
import type { Failures } from './failures.js';
import { nameCall } from './wording.js';

/** The last message of a collective that went to a rank. */
interface LastSent {
  context: number;
  tag: number;
  /** How many messages of any kind had gone to that rank by then. */
  count: number;
}

export class Strays {
  /** The first disagreement that was found after its call had finished. Finalize fails with it. */
  disagreement: HawserError | undefined = undefined;
  private readonly untaken: { context: number; tag: number; peer: number }[] = [];
  private readonly lastSent: Map<number, LastSent> = new Map();

  constructor(
    private readonly stack: Stack,
    private readonly groups: ReadonlyMap<number, Group>,
    private readonly failures: Failures,
    private readonly notes: Notes,
  ) {}

  /** @param closing No more calls will be made. That is also so if the context has no group. */
  sweep(context: number, closing: boolean): void {
    const { pml, tap } = this.stack;
    const group = this.groups.get(context);
    const isOver = (tag: number): boolean =>
      group === undefined || (group.hasCalled(tag) ? group.isOver(tag) : closing);
    for (const { peer, tag, signature } of tap.unexpected(context + 1)) {
      if (!isOver(tag)) continue;
      this.found(context, tag, peer, signature);
      pml.recv(NO_DATA, peer, context + 1, tag, signature);
    }
    const board = group?.board;
    if (board === undefined) return;
    board.sweep((rank, { tag, signature }) => {
      if (isOver(tag)) this.found(context, tag, group!.worldRank(rank), signature);
      return isOver(tag);
    });
    for (const rank of board.sleepers()) tap.nudge(group!.worldRank(rank));
  }

  /** The PML has turned a message away, because this rank is leaving. */
  refused({ context, tag, peer, signature }: Envelope): void {
    if (context % 2 === 1) this.found(context - 1, tag, peer, signature);
  }

  sent(context: number, tag: number, peer: number): void {
    let last = this.lastSent.get(peer);
    if (last === undefined) this.lastSent.set(peer, (last = { context, tag, count: 0 }));
    last.context = context;
    last.tag = tag;
    last.count = this.stack.tap.sentTo(peer);
  }

  /** A rank has left a board without this one's data. Word that the call failed there may still be on its way. */
  leftUnread(context: number, tag: number, peer: number): void {
    if (this.failures.causeOf(context, tag) === undefined) this.untaken.push({ context, tag, peer });
  }

  /** Finds the calls that finished here on sending to a rank that had already left. */
  checkSent(): void {
    for (const [peer, { context, tag, count }] of this.lastSent)
      if (this.stack.tap.leftBefore(peer, count)) this.leftUnread(context, tag, peer);
    for (const { context, tag, peer } of this.untaken.splice(0)) {
      if (this.failures.causeOf(context, tag) === undefined)
        this.complain(context, tag, `rank ${peer} of the world left without taking this rank's data`);
    }
  }

  private found(context: number, tag: number, peer: number, signature: number): void {
    const group = this.groups.get(context);
    const called = group?.hasCalled(tag) === true;
    // A sender that needs this rank's answer will fail for the want of it.
    if (this.failures.causeOf(context, tag) !== undefined || !(called || isOneWay(signature))) return;
    const own = called ? `finished ${group.planOf(tag) ?? 'its call'} without` : 'made no call that takes';
    const problem = `rank ${peer} of the world sent data for ${collectiveName(signature)}, and rank ${this.stack.rank} ${own} it`;
    const cause = this.complain(context, tag, problem);
    if (!this.stack.finalized) this.notes.send(peer, { kind: 'failed', context, tag, cause });
  }

  private complain(context: number, tag: number, problem: string): Cause {
    const label = this.groups.get(context)?.label ?? 'a freed communicator';
    const error = new HawserError(
      'HAWSER_COLLECTIVE_MISMATCH',
      `${nameCall(label, tag)}: the ranks disagreed: ${problem}`,
    );
    const cause = { code: error.code, message: error.message };
    this.failures.add(context, tag, cause);
    if (this.disagreement === undefined) this.stack.warn(`${error.message}; finalize will fail`);
    this.disagreement ??= error;
    return cause;
  }
}
