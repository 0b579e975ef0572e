import { HawserError } from '../base/errors.js';
import type { Timer } from '../base/timers.js';
import type { Chain } from '../pml/chain.js';
import { ANY_SOURCE, type Pml } from '../pml/pml.js';
import { laneOf } from './digest.js';
import { recordFailedSend } from './giving-up.js';
import type { Journal } from './journal.js';
import { type LoggedRequest, Role } from './logged-request.js';
import type { Peer, Peers } from './peers.js';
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
    private readonly peers: Peers,
    private readonly requests: Chain<LoggedRequest>,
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
    for (const request of this.requests.toArray()) this.check(request, graceOver);
  }

  check(request: LoggedRequest, graceOver: boolean = false): void {
    if (request.role === Role.Free || request.done || request.matched || request.fate !== undefined) return;
    if (request.role === Role.Send) return this.checkSend(request, false);
    const senders = this.sendersTo(request);
    if (senders.length === 0 || !senders.every((rank) => this.leaving.has(rank))) return;
    const unsure = senders.map((rank) => this.peers.of(rank)).filter((peer) => peer.finished === undefined);
    for (const peer of unsure) this.peers.ask(peer);
    if (unsure.length > 0) return;
    if (request.peer === ANY_SOURCE && (!graceOver || this.ownMessageIsDue()))
      return this.grace.start(SELF_SEND_GRACE_MS);
    const who = request.peer === ANY_SOURCE ? 'every other rank has' : `rank ${request.peer} has`;
    this.pml.cancel(
      request.inner!,
      this.left(`${who} finished without sending the message that it waits for`),
    );
  }

  /** @param atOnce The program's call has yet to return, so a buffered send would throw. */
  checkSend(request: LoggedRequest, atOnce: boolean): void {
    const { peers } = this;
    const peer = peers.of(request.peer);
    const { finished, outbox } = peer;
    if (finished === undefined) {
      if (this.leaving.has(peer.rank) || peers.programFinished) peers.ask(peer);
      return;
    }
    if (finished.get(laneOf(request.context))?.has(request.number))
      return outbox.cutShort(request, undefined);
    if (outbox.upset && !request.synchronous) {
      // Only a restart has held it up, or it may have ended well before one.
      if (!request.late || this.mayBeRepeat(request, peer)) {
        if (outbox.mayBeEager(request.length)) return outbox.cutShort(request, undefined);
        if (atOnce) return this.around.timers.create(() => this.check(request)).start(0);
      } else if (this.around.incarnation > 0 && !peers.callRoll(() => this.checkAll())) return;
    }
    const error = this.left(
      `rank ${peer.rank} has finished without receiving a message with tag ${request.tag}`,
    );
    recordFailedSend(this.journal, request, error, atOnce);
    outbox.cutShort(request, error);
  }

  /** A send that succeeds logs nothing. So it fails only if no peer and no output shows an earlier incarnation beyond it. */
  private mayBeRepeat({ call, context, number }: LoggedRequest, { seen }: Peer): boolean {
    const { journal } = this;
    if (seen.get(laneOf(context))?.has(number)) return true;
    return (call || journal.clock) <= journal.printedBefore || this.peers.behind;
  }

  /** Whether something that this rank has sent to itself has yet to arrive. */
  private ownMessageIsDue(): boolean {
    const { inbox, outbox } = this.peers.of(this.around.rank);
    return [...outbox.log.lanes.values()].some(({ id, next }) => inbox.lane(id).next < next);
  }

  private sendersTo({ peer, context }: LoggedRequest): readonly number[] {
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
