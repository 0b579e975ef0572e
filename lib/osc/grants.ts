import { NO_DATA } from '../data/convertor.js';
import { allDone, DONE, Operation } from '../pml/operation.js';
import { ANY_SOURCE, SendMode } from '../pml/pml.js';
import type { Request } from '../pml/request.js';
import type { LockQueue } from './lock-queue.js';
import { type Post, Tag } from './post.js';

/** Hands locks on. A waiter hears by a message, so that it can sleep, and need not be on its lock's host. */
export class Grants {
  /** By target. */
  private readonly waits: Map<number, Request> = new Map();

  constructor(private readonly post: Post) {}

  /** Completes when this rank, which is in the target's queue or about to be, holds the lock. */
  wait(target: number): Operation {
    const { post, waits } = this;
    const granted = new Operation();
    const request = post.recv(NO_DATA, ANY_SOURCE, Tag.FirstGrant + target);
    waits.set(target, request);
    request.whenDone(() => {
      waits.delete(target);
      const { error, stamp } = request;
      granted.complete(
        post.explain(target, error) ?? (stamp === 0 ? undefined : this.broken(target, stamp - 1)),
      );
    });
    return granted;
  }

  cancel(target: number, reason: Error): void {
    const request = this.waits.get(target);
    if (request !== undefined) this.post.stack.pml.cancel(request, reason);
  }

  /** Completes once the word will reach these ranks with no further call. */
  tell(target: number, ranks: readonly number[], brokenBy: number = -1): Operation {
    if (ranks.length === 0) return DONE;
    const tag = Tag.FirstGrant + target;
    return allDone(ranks.map((rank) => this.post.send(NO_DATA, rank, tag, SendMode.Standard, brokenBy + 1)));
  }

  release(target: number, queue: LockQueue, rank: number): Operation {
    return this.tell(target, queue.remove(rank));
  }

  break(target: number, queue: LockQueue, culprit: number): void {
    this.tell(target, queue.break(culprit), queue.brokenBy);
  }

  /** A rank has left. If it held the lock, what that guards may be half changed. */
  evict(target: number, queue: LockQueue, rank: number): void {
    const claimant = queue.claimants().find((each) => each.rank === rank);
    if (claimant?.holds) this.break(target, queue, rank);
    else if (claimant !== undefined) this.release(target, queue, rank);
  }

  broken(target: number, culprit: number): Error {
    if (culprit === target) return this.post.left(target);
    return this.post.error(
      'HAWSER_PEER_LEFT',
      `rank ${culprit} left while it held the lock on rank ${target}`,
    );
  }
}
