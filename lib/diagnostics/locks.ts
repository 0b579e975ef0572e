// Windows' locks, in a hang report.
import type { Entry, LockReport } from './messages.js';
import type { RankView } from './rank-view.js';
import { nameRanks } from './text.js';

function keyOf(context: number, target: number): string {
  return `${context} ${target}`;
}

/** Several ranks may have seen one lock. */
function locksIn(views: readonly RankView[]): Map<string, LockReport> {
  return new Map(views.flatMap(({ locks }) => locks.map((lock) => [keyOf(lock.context, lock.target), lock])));
}

export function describeLocks(views: readonly RankView[]): string[] {
  return Array.from(locksIn(views).values(), ({ label, target, exclusive, holders, waiters }) => {
    const awaited = waiters.length === 0 ? '' : `, and awaited by ${nameRanks(waiters)}`;
    const held = `${exclusive ? 'held' : 'shared'} by ${nameRanks(holders)}`;
    return `the lock on rank ${target} of ${label} is ${held}${awaited}`;
  });
}

/** Has each rank in a lock's queue wait on the holders. One whose request has yet to be served waits on the target. */
export function waitingOnHolders(views: readonly RankView[]): RankView[] {
  const locks = locksIn(views);
  const expand = (rank: number, entry: Entry): Entry[] => {
    const lock = entry.kind === 'lock' ? locks.get(keyOf(entry.context, entry.peer)) : undefined;
    return lock?.waiters.includes(rank) ? lock.holders.map((peer) => ({ ...entry, peer })) : [entry];
  };
  return views.map((view) => ({
    ...view,
    pending: view.pending.flatMap((entry) => expand(view.rank, entry)),
  }));
}
