/** Lines up columns. Those that hold numbers go to the right. */
export function table(rows: readonly (readonly (string | number)[])[], indent: string = ''): string[] {
  const widths: number[] = [];
  const numeric: boolean[] = [];
  const show = (cell: string | number): string => cell.toLocaleString('en-US');
  for (const row of rows) {
    row.forEach((cell, column) => {
      widths[column] = Math.max(widths[column] ?? 0, show(cell).length);
      numeric[column] ||= typeof cell === 'number';
    });
  }
  const pad = (cell: string | number, column: number): string =>
    numeric[column] ? show(cell).padStart(widths[column]) : show(cell).padEnd(widths[column]);
  return rows.map((row) => (indent + row.map(pad).join('  ')).trimEnd());
}

/** Such as "rank 3" or "ranks 0-2, 5". */
export function nameRanks(ranks: Iterable<number>): string {
  const sorted = [...new Set(ranks)].sort((a, b) => a - b);
  const runs: [number, number][] = [];
  for (const rank of sorted) {
    const last = runs.at(-1);
    if (last?.[1] === rank - 1) last[1] = rank;
    else runs.push([rank, rank]);
  }
  const names = runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
  return `${sorted.length === 1 ? 'rank' : 'ranks'} ${names.join(', ')}`;
}
