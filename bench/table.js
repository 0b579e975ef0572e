import { interleave, median, paired } from './rounds.js';

export function short(value) {
  return Math.abs(value) >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

export function markdownTable(lines) {
  const widths = lines[0].map((_, column) => Math.max(3, ...lines.map((cells) => cells[column].length)));
  const all = lines.toSpliced(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return all
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
    .join('\n');
}

/** A line of `comparisonTable`: the first of two contenders against the second, as a ratio or a difference. */
export function comparisonLine({ label, unit, byDifference }, results) {
  const [[, ours], [peer, theirs]] = Object.entries(results);
  const figure = (values) => `${short(median(values))} ${unit}`;
  const { middle, least, most } = paired(ours, theirs, byDifference ? (a, b) => a - b : undefined);
  const decimals = Math.abs(middle) < 1 ? 2 : 1;
  const show = (value) =>
    byDifference ? `${value < 0 ? '' : '+'}${value.toFixed(decimals)}` : value.toFixed(2);
  const compared = `${show(middle)}${byDifference ? ` ${unit}` : 'x'} (${show(least)} to ${show(most)})`;
  return [label, figure(ours), `${peer}: ${figure(theirs)}`, compared];
}

/** A case for `runCases`. Each of the row's two `contenders` gives one figure a round. */
export function comparison(row, rounds = 5) {
  return async (id) => [comparisonLine(row, await interleave(id, row.contenders, rounds))];
}

export function comparisonTable(lines) {
  return markdownTable([['Case', 'Hawser', 'Against', 'Compared (range)'], ...lines]);
}
