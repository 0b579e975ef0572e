// The wide benchmark's tables.
import { geometricMean, median, paired } from '../rounds.js';
import { markdownTable, short } from '../table.js';
import { HAWSER, peersOf } from './contenders.js';
import { groups } from './groups.js';

const WORST_ROWS = 12;

const times = (ratio) => `${ratio < 0.1 ? ratio.toPrecision(2) : ratio.toFixed(2)}x`;
const ratioOf = ({ microseconds }, peer) => paired(microseconds[HAWSER], microseconds[peer]);
const othersIn = (results) =>
  [...new Set(results.flatMap(({ microseconds }) => Object.keys(microseconds)))].filter(
    (name) => name !== HAWSER,
  );

/** For each group and each contender that ran its rows: the geometric mean of their ratios, and the worst. */
export function summarise(results) {
  return groups.flatMap((group) => {
    const members = results.filter(({ row }) => group.has(row));
    return othersIn(members).map((peer) => {
      const ratios = members
        .filter(({ microseconds }) => peer in microseconds)
        .map((result) => ({ id: result.row.id, ratio: ratioOf(result, peer).middle }));
      const worst = ratios.reduce((a, b) => (b.ratio > a.ratio ? b : a));
      return {
        group,
        peer,
        rows: ratios.length,
        mean: geometricMean(ratios.map(({ ratio }) => ratio)),
        worst,
      };
    });
  });
}

function groupTable(results) {
  const lines = summarise(results).map(({ group, peer, rows, mean, worst }) => [
    group.id,
    String(rows),
    peer,
    group.isRate ? `${times(mean)} (${times(1 / mean)} the rate)` : times(mean),
    times(worst.ratio),
    worst.id,
  ]);
  return markdownTable([['Group', 'Rows', 'Against', 'Geometric mean', 'Worst', 'Worst row'], ...lines]);
}

function dataOf({ kind, content, slots, offset, note }) {
  const views = kind.startsWith('value') || offset < 0 ? undefined : 'views';
  return [`${slots} ${content}`, views, note].filter(Boolean).join(', ');
}

function rowTable(heading, results) {
  const peers = othersIn(results);
  const lines = results.map((result) => {
    const { row, microseconds } = result;
    const against = (peer) => {
      if (!(peer in microseconds)) return '';
      const { middle, least, most } = ratioOf(result, peer);
      const range = peer === peersOf(row)[0] ? ` (${least.toFixed(2)} to ${most.toFixed(2)})` : '';
      return `${short(median(microseconds[peer]))}: ${times(middle)}${range}`;
    };
    return [row.id, dataOf(row), short(median(microseconds[HAWSER])), ...peers.map(against)];
  });
  return markdownTable([
    [heading, 'Data', 'Hawser, µs', ...peers.map((peer) => `${peer}, µs: ratio`)],
    ...lines,
  ]);
}

export function report(results, { all = false } = {}) {
  if (all || results.length <= WORST_ROWS) return `${rowTable('Row', results)}\n\n${groupTable(results)}`;
  const ratio = (result) => ratioOf(result, peersOf(result.row)[0]).middle;
  // Rows that are the same for every seed have a table of their own, where the cold ones crowd out no others.
  const [fixed, drawn] = [false, true].map((wanted) => results.filter(({ row }) => row.drawn === wanted));
  const worst = drawn.sort((a, b) => ratio(b) - ratio(a)).slice(0, WORST_ROWS);
  const tables = Object.entries({ 'Fixed row': fixed, 'Worst drawn row': worst })
    .filter(([, some]) => some.length > 0)
    .map(([heading, some]) => rowTable(heading, some));
  return [groupTable(results), ...tables].join('\n\n');
}
