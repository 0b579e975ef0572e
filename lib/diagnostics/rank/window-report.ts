// What a rank's windows wait for, in the program's terms rather than as their messages.
import type { Claimant } from '../../osc/lock-queue.js';
import { Tag } from '../../osc/post.js';
import type { WindowState } from '../../osc/state.js';
import { Claim } from '../../osc/target.js';
import type { MessageSummary, PendingSummary } from '../../pml/snapshot.js';
import type { Entry, LockReport } from '../messages.js';

/** For one of a window's messages. `kind` is undefined if no receive has taken it. */
export function windowWait({
  kind,
  peer,
  tag,
  ranks,
}: MessageSummary & Partial<PendingSummary>): Pick<Entry, 'kind' | 'peer'> {
  if (kind === 'recv' && tag >= Tag.FirstGrant) {
    const target = tag - Tag.FirstGrant;
    return { kind: 'lock', peer: ranks?.[target] ?? target };
  }
  const fromOrigin = tag === Tag.Batch || tag === Tag.Body;
  return { kind: fromOrigin === (kind === 'send') ? 'access' : 'service', peer };
}

/** RDMA leaves no request in the PML, so each target that a flush waits for gets one, as if a batch were on its way. */
export function rdmaWaitsOf({ group, post, shape }: WindowState): PendingSummary[] {
  return (shape.rdma?.awaited() ?? []).map((rank) => ({
    ...{ kind: 'send', committed: true, peer: group.worldRank(rank), tag: Tag.Batch },
    ...{ context: post.context, label: group.label, signature: 0, bytes: 0 },
  }));
}

/** A rank that computes cannot answer for its lock, so the neighbours that use it do too. */
export function locksOf({ group, post, shape, targets }: WindowState): LockReport[] {
  const seen = [...shape.direct].filter(
    (rank) => rank === group.rank || (targets[rank]?.claim ?? Claim.None) !== Claim.None,
  );
  const ranksOf = (claimants: readonly Claimant[]): number[] =>
    claimants.map(({ rank }) => group.worldRank(rank));
  return seen.flatMap((rank) => {
    const claimants = shape.parts.get(rank)!.lock.claimants();
    if (claimants.length === 0) return [];
    return {
      context: post.context,
      label: group.label,
      target: group.worldRank(rank),
      exclusive: claimants[0].exclusive,
      holders: ranksOf(claimants.filter(({ holds }) => holds)),
      waiters: ranksOf(claimants.filter(({ holds }) => !holds)),
    };
  });
}
