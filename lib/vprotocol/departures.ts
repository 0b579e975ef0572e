import { HawserError } from '../base/errors.js';
import type { Timer } from '../base/timers.js';

import { ANY_SOURCE, type Pml } from '../pml/pml.js';
import { type Request, Stage } from '../pml/request.js';
import { flowOf } from './digest.js';
import { recordFailedSend } from './giving-up.js';
import type { Journal } from './journal.js';
import type { LoggedSend } from './logged-send.js';
import type { Correspondent, Correspondents } from './correspondents.js';
import { isReplayed } from './receives.js';
import type { Surroundings } from './surroundings.js';

/** A rank that is left alone may yet send to itself. */
const SELF_SEND_GRACE_MS = 500;

/**
 * Fails the requests that wait on a rank whose program has finished. The launcher's word for that is only a hint,
 * since the rank may still have its log to send again. So it is asked, and it answers behind its last message.
 */
export class Departures {
  readonly leaving: Set<number> = new Set();
  private readonly grace: Timer;

  constructor(
    private readonly pml: Pml,
    private readonly journal: Journal,
    private readonly peers: Correspondents,

    private readonly around: Surroundings,
  ) {
    this.grace = around.timers.create(() => this.checkAll(true));
  }

  add(rank: number): void {
    this.leaving.add(rank);
    this.checkAll();
  }

  has(rank: number): boolean {
    return this.leaving.size > 0 && this.leaving.has(rank);
  }

  checkAll(graceOver: boolean = false): void {
    for (const send of this.peers.unfinishedSends()) this.checkSend(send, false);
    for (const request of this.around.posted()) this.checkReceive(request, graceOver);
  }

  /** For a receive or a probe that has just been posted. */
  checked(request: Request): Request {
    if (this.leaving.size > 0) this.checkReceive(request, false);
    return request;
  }

  private checkReceive(request: Request, graceOver: boolean): void {
    if (request.stage !== Stage.Queued || request.context < 0 || isReplayed(request)) return;
    const senders = this.sendersTo(request);
    if (senders.length === 0 || !senders.every((rank) => this.leaving.has(rank))) return;
    const unsure = senders.map((rank) => this.peers.of(rank)).filter((peer) => peer.finished === undefined);
    for (const peer of unsure) this.peers.ask(peer);
    if (unsure.length > 0) return;
    if (request.peer === ANY_SOURCE && (!graceOver || this.ownMessageIsDue()))
      return this.grace.start(SELF_SEND_GRACE_MS);
    const who = request.peer === ANY_SOURCE ? 'every other rank has' : `rank ${request.peer} has`;
    this.pml.cancel(request, this.left(`${who} finished without sending the message that it waits for`));
  }

  /** @param atOnce The program's call has yet to return, so a buffered send would throw. */
  checkSend(request: LoggedSend, atOnce: boolean): void {
    if (request.done) return;
    const { peers } = this;
    const peer = peers.of(request.peer);
    const { finished, sender } = peer;
    if (finished === undefined) {
      if (this.leaving.has(peer.rank) || peers.programFinished) peers.ask(peer);
      return;
    }
    if (finished.get(flowOf(request.context))?.has(request.ordinal))
      return sender.cutShort(request, undefined);
    if (sender.upset && !request.synchronous) {
      // Only a restart has held it up, or it may have ended well before one.
      if (!request.late || this.mayBeRepeat(request, peer)) {
        if (sender.mayBeEager(request.length)) return sender.cutShort(request, undefined);
        if (atOnce) return this.around.timers.create(() => this.checkSend(request, false)).start(0);
      } else if (this.around.incarnation > 0 && !peers.callRoll(() => this.checkAll())) return;
    }
    const error = this.left(
      `rank ${peer.rank} has finished without receiving a message with tag ${request.tag}`,
    );
    recordFailedSend(this.journal, request, error, atOnce);
    sender.cutShort(request, error);
  }

  /** A send that succeeds logs nothing. So it fails only if no peer and no output shows an earlier incarnation beyond it. */
  private mayBeRepeat({ call, context, ordinal }: LoggedSend, { seen }: Correspondent): boolean {
    const { journal } = this;
    if (seen.get(flowOf(context))?.has(ordinal)) return true;
    return (call || journal.clock) <= journal.printedBefore || this.peers.behind;
  }

  /** Whether something that this rank has sent to itself has yet to arrive. */
  private ownMessageIsDue(): boolean {
    const { arrivals, sender } = this.peers.of(this.around.rank);
    return [...sender.log.flows.values()].some(({ id, next }) => arrivals.flow(id).next < next);
  }

  private sendersTo({ peer, context }: Request): readonly number[] {
    if (peer !== ANY_SOURCE) return [peer];
    const { rank, size } = this.around;
    const ranks = this.peers.members.get(context);
    if (this.leaving.size < (ranks?.length ?? size) - 1) return [];
    return (ranks ?? Array.from({ length: size }, (_, other) => other)).filter((other) => other !== rank);
  }

  private left(what: string): HawserError {
    return new HawserError('HAWSER_PEER_LEFT', `rank ${this.around.rank}: ${what}`);
  }
}
