import { median } from './rounds.js';

function short(value) {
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

/** Compares figures of the same round, and judges by the median. */
export function judge({ atMost, atLeast, atMostAbove }, ours, theirs) {
  const byDifference = atMostAbove !== undefined;
  const values = ours.map((figure, round) =>
    byDifference ? figure - theirs[round] : figure / theirs[round],
  );
  const middle = median(values);
  const met = atLeast === undefined ? middle <= (atMost ?? atMostAbove) : middle >= atLeast;
  return { middle, least: Math.min(...values), most: Math.max(...values), met };
}

function linesOf({ row, results }) {
  const [ours, ...names] = Object.keys(results);
  const figure = (name) => `${short(median(results[name]))} ${row.unit}`;
  const others = names.filter((name) => !row.targets.some((target) => target.against === name));
  return row.targets.map((target) => {
    const { middle, least, most, met } = judge(target, results[ours], results[target.against]);
    const [sign, suffix, digits] = target.atMostAbove === undefined ? ['', 'x', 2] : ['+', ` ${row.unit}`, 1];
    const show = (value) => `${value < 0 ? '' : sign}${value.toFixed(digits)}`;
    const bound =
      target.atLeast === undefined
        ? `≤ ${sign}${target.atMost ?? target.atMostAbove}`
        : `≥ ${target.atLeast}`;
    return [
      row.label,
      figure(ours),
      `${target.against}: ${figure(target.against)}`,
      `${show(middle)}${suffix} (${show(least)} to ${show(most)})`,
      bound + suffix,
      met ? 'yes' : '**no**',
      others.map((name) => `${name}: ${figure(name)}`).join('; '),
    ];
  });
}

export function resultsTable(measured) {
  return markdownTable([
    ['Case', 'Hawser', 'Against', 'Ratio (range)', 'Target', 'Met', 'Others'],
    ...measured.flatMap(linesOf),
  ]);
}
