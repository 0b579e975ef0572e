import assert from 'node:assert/strict';
import type { Stats } from '../../runtime/stats.js';

export const FAULTS = 'seed=1,drop=0.03,corrupt=0.03,duplicate=0.03,reorder=0.03';

/** Throws unless the ranks' counters show that `btl` alone carried the job, and that any FAULTS struck and were mended. */
export function checkCounters(ranks: readonly Stats[], btl: string, faulty: boolean): void {
  const carriers = ranks.flatMap(({ rails }) =>
    rails.filter((rail) => rail.bytesSent > 0).map((rail) => rail.btl),
  );
  assert.deepEqual([...new Set(carriers)], [btl], `${btl} was not alone in carrying data`);
  if (!faulty) return;
  for (const fault of ['drop', 'corrupt', 'duplicate', 'reorder'] as const)
    assert(
      ranks.some(({ faults }) => faults![fault] > 0),
      `no ${fault} was injected`,
    );
  for (const counter of ['retransmits', 'checksumFailures', 'duplicates'] as const)
    assert(
      ranks.some((stats) => stats[counter] > 0),
      `no ${counter} were counted`,
    );
}
