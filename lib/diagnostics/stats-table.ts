import type { RankStats } from './messages.js';
import { nameRanks, table } from './text.js';

type Counter = Exclude<keyof RankStats, 'rails'>;

const COUNTERS: Record<Counter, string> = {
  retransmits: 'resends',
  checksumFailures: 'bad sums',
  duplicates: 'duplicates',
  failovers: 'failovers',
  restarts: 'restarts',
  loggedEvents: 'logged events',
  logBytes: 'log bytes',
};

const sum = (numbers: readonly number[]): number => numbers.reduce((total, number) => total + number, 0);

/** The closing tables of `--stats`. A hole in `byRank` is a rank that ended without sending its counters. */
export function formatStats(byRank: readonly (RankStats | undefined)[]): string {
  const heard = byRank.flatMap((stats, rank) => (stats === undefined ? [] : [{ rank, ...stats }]));
  const silent = byRank.flatMap((stats, rank) => (stats === undefined ? [rank] : []));
  const rails = heard.flatMap(({ rank, rails }) => rails.map((rail) => ({ rank, ...rail })));
  const counters = Object.keys(COUNTERS) as Counter[];
  const traffic = table([
    ['rank', 'rail', 'state', 'bytes sent', 'bytes received'],
    ...rails.map((rail) => [
      rail.rank,
      `${rail.btl} ${rail.device}`,
      rail.state,
      rail.bytesSent,
      rail.bytesReceived,
    ]),
    ['all', '', '', sum(rails.map((rail) => rail.bytesSent)), sum(rails.map((rail) => rail.bytesReceived))],
  ]);
  const events = table([
    ['rank', ...Object.values(COUNTERS)],
    ...heard.map((stats) => [stats.rank, ...counters.map((counter) => stats[counter])]),
    ['all', ...counters.map((counter) => sum(heard.map((stats) => stats[counter])))],
  ]);
  const missing = silent.length > 0 ? ['', `No counters came from ${nameRanks(silent)}.`] : [];
  return ['hawser: statistics', ...traffic, '', ...events, ...missing].join('\n');
}
