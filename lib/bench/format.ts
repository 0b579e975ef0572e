// The rows of the OSU Micro-Benchmarks: comments start with #, then the size and figures in fixed columns.
import type { BenchOptions, Benchmark } from './benchmark.js';
import type { Row } from './measure.js';

type Column = readonly [heading: string, text: string];

function figure(heading: string, value: number | undefined): Column {
  return [heading, value!.toFixed(2)];
}

function mainColumns({ kind }: Benchmark, { full }: BenchOptions, row: Row): Column[] {
  if (kind === 'latency') return [figure('Latency (us)', row.latencyUs)];
  if (kind === 'bandwidth') return [figure('Bandwidth (MB/s)', row.bandwidthMBps)];
  if (kind === 'rate')
    return [figure('MB/s', row.bandwidthMBps), figure('Messages/s', row.messagesPerSecond)];
  const mean = figure('Avg Latency(us)', row.latencyUs);
  if (!full) return [mean];
  return [
    mean,
    figure('Min Latency(us)', row.minLatencyUs),
    figure('Max Latency(us)', row.maxLatencyUs),
    ['Iterations', String(row.iterations)],
  ];
}

function columnsOf(benchmark: Benchmark, options: BenchOptions, row: Row): Column[] {
  const columns = mainColumns(benchmark, options, row);
  const unit = row.latencyUs === undefined ? 'BW(MB/s)' : 'Lat(us)';
  for (const [name, value] of Object.entries(row.percentiles ?? {})) {
    columns.push(figure(`${name.toUpperCase()} Tail ${unit}`, value));
  }
  if (row.valid !== undefined) columns.push(['Validation', row.valid ? 'Pass' : 'Fail']);
  return columns;
}

function line(first: string, cells: string[]): string {
  return first + cells.map((cell) => cell.padStart(20)).join('');
}

export function formatHeadings(benchmark: Benchmark, options: BenchOptions, row: Row): string {
  const headings = columnsOf(benchmark, options, row).map(([heading]) => heading);
  return benchmark.sizes ? line('# Size    ', headings) : `#${line('', headings).slice(1)}`;
}

export function formatRow(benchmark: Benchmark, options: BenchOptions, row: Row): string {
  const cells = columnsOf(benchmark, options, row).map(([, text]) => text);
  return line(benchmark.sizes ? String(row.size).padEnd(10) : '', cells);
}
