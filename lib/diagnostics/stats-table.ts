import type { RankStats } from './messages.js';
import { nameRanks, table } from './text.js';

type Counter = Exclude<keyof RankStats, 'rails'>;

type Titles = Partial<Record<Counter, string>>;

const ACCESSES: Titles = {
  windowPuts: 'puts',
  windowGets: 'gets',
  windowAtomics: 'atomics',
  windowLocks: 'locks',
};

const EVENTS: Titles = {
  retransmits: 'resends',
  checksumFailures: 'bad sums',
  duplicates: 'duplicates',
  failovers: 'failovers',
  restarts: 'restarts',
  loggedEvents: 'logged events',
  logBytes: 'log bytes',
};

const sum = (numbers: readonly number[]): number => numbers.reduce((total, number) => total + number, 0);

function timeCells(elapsedMs: number, waitMs: number): number[] {
  return [elapsedMs, waitMs, (100 * waitMs) / (elapsedMs || 1)].map(Math.round);
}

/** The closing tables of `--stats`. A hole in `byRank` is a rank that ended without sending its counters. */
export function formatStats(byRank: readonly (RankStats | undefined)[]): string {
  const heard = byRank.flatMap((stats, rank) => (stats === undefined ? [] : [{ rank, ...stats }]));
  const silent = byRank.flatMap((stats, rank) => (stats === undefined ? [rank] : []));
  const rails = heard.flatMap(({ rank, rails }) => rails.map((rail) => ({ rank, ...rail })));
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
  const countersOf = (titles: Titles): Counter[] => Object.keys(titles) as Counter[];
  const total = (counter: Counter): number => sum(heard.map((stats) => stats[counter]));
  const tableOf = (titles: Titles): string[] => [
    '',
    ...table([
      ['rank', ...Object.values(titles)],
      ...heard.map((stats) => [stats.rank, ...countersOf(titles).map((counter) => stats[counter])]),
      ['all', ...countersOf(titles).map(total)],
    ]),
  ];
  const times = table([
    ['rank', 'elapsed ms', 'waiting ms', 'waiting %'],
    ...heard.map(({ rank, elapsedMs, waitMs }) => [rank, ...timeCells(elapsedMs, waitMs)]),
    ['all', ...timeCells(total('elapsedMs'), total('waitMs'))],
  ]);
  const accesses = countersOf(ACCESSES).some(total) ? tableOf(ACCESSES) : [];
  const missing = silent.length > 0 ? ['', `No counters came from ${nameRanks(silent)}.`] : [];
  return ['hawser: statistics', ...traffic, ...tableOf(EVENTS), ...accesses, '', ...times, ...missing].join(
    '\n',
  );
}
