import { HawserError } from '../base/errors.js';
import type { Timer } from '../base/timers.js';
import type { Chain } from '../pml/chain.js';
import { ANY_SOURCE } from '../pml/pml.js';
import { laneOf } from './digest.js';
import { type LoggedRequest, Role } from './logged-request.js';
import { BUFFERED_BYTES } from './outbox.js';
import type { Peers } from './peers.js';
import type { Surroundings } from './surroundings.js';

/** A rank that is left alone may yet send to itself. */
const SELF_SEND_GRACE_MS = 500;

/**
 * Fails the requests that wait on a rank whose program has finished. The launcher's word for that is only a hint,
 * since the rank may still have its log to send again. So it is asked, and it answers behind its last message.
 */
export class Departures {
  readonly leaving: Set<number> = new Set();
  /** Each open context's ranks, or undefined for the world's. */
  readonly members: Map<number, readonly number[] | undefined> = new Map();
  private readonly grace: Timer;

  /** @param fail Ends a request with an error. */
  constructor(
    private readonly peers: Peers,
    private readonly requests: Chain<LoggedRequest>,
    private readonly around: Surroundings,
    private readonly fail: (request: LoggedRequest, error: Error) => void,
  ) {
    this.grace = around.timers.create(() => this.checkAll(true));
  }

  checkAll(graceOver: boolean = false): void {
    for (const request of this.requests.toArray()) this.check(request, graceOver);
  }

  check(request: LoggedRequest, graceOver: boolean = false): void {
    if (request.role === Role.Free || request.done || request.matched) return;
    if (request.role === Role.Send) return this.checkSend(request);
    if (request.fate !== undefined) return;
    const senders = this.sendersTo(request);
    if (senders.length === 0 || !senders.every((rank) => this.leaving.has(rank))) return;
    const unsure = senders.map((rank) => this.peers.of(rank)).filter((peer) => peer.finished === undefined);
    for (const peer of unsure) this.peers.ask(peer);
    if (unsure.length > 0) return;
    if (request.peer === ANY_SOURCE && (!graceOver || this.ownMessageIsDue()))
      return this.grace.start(SELF_SEND_GRACE_MS);
    const who = request.peer === ANY_SOURCE ? 'every other rank has' : `rank ${request.peer} has`;
    this.fail(request, this.left(`${who} finished without sending the message that it waits for`));
  }

  private checkSend(request: LoggedRequest): void {
    const peer = this.peers.of(request.peer);
    if (peer.finished === undefined) {
      if (this.leaving.has(peer.rank) || this.peers.programFinished) this.peers.ask(peer);
    } else if (
      peer.finished.get(laneOf(request.context))?.has(request.number) ||
      (!request.synchronous && request.length <= BUFFERED_BYTES)
    ) {
      peer.outbox.cutShort(request, undefined);
    } else {
      this.fail(
        request,
        this.left(`rank ${peer.rank} has finished without receiving a message with tag ${request.tag}`),
      );
    }
  }

  /** Whether something that this rank has sent to itself has yet to arrive. */
  private ownMessageIsDue(): boolean {
    const { inbox, outbox } = this.peers.of(this.around.rank);
    return [...outbox.log.lanes.values()].some(({ id, next }) => inbox.lane(id).next < next);
  }

  private sendersTo({ peer, context }: LoggedRequest): readonly number[] {
    if (peer !== ANY_SOURCE) return [peer];
    const { rank, size } = this.around;
    const ranks = this.members.get(context);
    if (this.leaving.size < (ranks?.length ?? size) - 1) return [];
    return (ranks ?? Array.from({ length: size }, (_, other) => other)).filter((other) => other !== rank);
  }

  private left(what: string): HawserError {
    return new HawserError('HAWSER_PEER_LEFT', `rank ${this.around.rank}: ${what}`);
  }
}
