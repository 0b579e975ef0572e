import { findCauses } from './causes.js';
import type { Entry } from './messages.js';
import { describeEntry, type RankView, STATES } from './rank-view.js';

const ENTRIES_SHOWN = 10;
const CAUSES_SHOWN = 10;

const total = (entries: readonly Entry[]): number => entries.reduce((sum, { count }) => sum + count, 0);

function describeRank({ rank, place, state, pending, unexpected, omitted }: RankView): string[] {
  const shown = (title: string, entries: readonly Entry[]): string[] =>
    entries.slice(0, ENTRIES_SHOWN).map((entry) => `  ${title} ${describeEntry(entry)}`);
  const hidden = omitted + total(pending.slice(ENTRIES_SHOWN)) + total(unexpected.slice(ENTRIES_SHOWN));
  return [
    `rank ${rank} (${place}) ${STATES[state]}`,
    ...shown('pending:', pending),
    ...shown('unexpected:', unexpected),
    ...(hidden > 0 ? [`  and ${hidden} more`] : []),
  ];
}

/** The causes come last, where a terminal leaves them in view. */
export function formatHangReport(views: readonly RankView[]): string {
  const causes = findCauses(views);
  const lines = ['hawser: what each rank is doing', ...views.flatMap(describeRank)];
  if (causes.length > 0) lines.push(causes.length > 1 ? 'Likely causes:' : 'Likely cause:');
  lines.push(...causes.slice(0, CAUSES_SHOWN).map((cause) => `  ${cause}`));
  if (causes.length > CAUSES_SHOWN) lines.push(`  and ${causes.length - CAUSES_SHOWN} more`);
  return lines.join('\n');
}
