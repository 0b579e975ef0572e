import { findCauses } from './causes.js';
import { describeLocks, waitingOnHolders } from './locks.js';
import type { Entry } from './messages.js';
import { describeEntry, type RankView, STATES } from './rank-view.js';

const ENTRIES_SHOWN = 10;
const LINES_SHOWN = 10;

const total = (entries: readonly Entry[]): number => entries.reduce((sum, { count }) => sum + count, 0);

function describeRank({ rank, place, state, pending, unexpected, omitted }: RankView): string[] {
  const shown = (title: string, entries: readonly Entry[]): string[] =>
    entries
      .slice(0, ENTRIES_SHOWN)
      .flatMap((entry) => [
        `  ${title} ${describeEntry(entry)}`,
        ...(entry.lines ?? []).map((line) => `    at ${line}`),
      ]);
  const hidden = omitted + total(pending.slice(ENTRIES_SHOWN)) + total(unexpected.slice(ENTRIES_SHOWN));
  return [
    `rank ${rank} (${place}) ${STATES[state]}`,
    ...shown('pending:', pending),
    ...shown('unexpected:', unexpected),
    ...(hidden > 0 ? [`  and ${hidden} more`] : []),
  ];
}

function firstOf(lines: readonly string[]): string[] {
  const rest = lines.length > LINES_SHOWN ? [`and ${lines.length - LINES_SHOWN} more`] : [];
  return [...lines.slice(0, LINES_SHOWN), ...rest].map((line) => `  ${line}`);
}

/** The causes come last, where a terminal leaves them in view. */
export function formatHangReport(views: readonly RankView[]): string {
  const causes = findCauses(waitingOnHolders(views));
  const locks = describeLocks(views);
  const lines = ['hawser: what each rank is doing', ...views.flatMap(describeRank)];
  if (views.some(({ pending }) => pending.some((entry) => entry.lines === undefined)))
    lines.push("With --call-sites, each pending operation shows the program's line.");
  if (locks.length > 0) lines.push('Locks:', ...firstOf(locks));
  if (causes.length > 0) lines.push(causes.length > 1 ? 'Likely causes:' : 'Likely cause:');
  return [...lines, ...firstOf(causes)].join('\n');
}
