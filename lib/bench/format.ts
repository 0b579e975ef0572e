// The rows of the OSU Micro-Benchmarks: comments start with #, then the size and figures in fixed columns.
import type { BenchOptions, Benchmark } from './benchmark.js';
import type { Row } from './measure.js';

const SIZE_WIDTH = 10;
const WIDTH = 18;

type Column = readonly [heading: string, text: string, width?: number];

function figure(heading: string, value: number | undefined): Column {
  return [heading, value!.toFixed(2)];
}

function overlapColumns(row: Row, full: boolean): Column[] {
  const overlap = row.overlap!;
  const ifFull = (...columns: Column[]): Column[] => (full ? columns : []);
  return [
    figure('Overall(us)', overlap.overallUs),
    figure('Compute(us)', overlap.computeUs),
    ...ifFull(
      figure('Coll. Init(us)', overlap.initUs),
      figure('MPI_Test(us)', overlap.testUs),
      figure('MPI_Wait(us)', overlap.waitUs),
    ),
    figure('Pure Comm.(us)', row.latencyUs),
    ...ifFull(figure('Min Comm.(us)', row.minLatencyUs), figure('Max Comm.(us)', row.maxLatencyUs)),
    figure('Overlap(%)', overlap.percent),
  ];
}

function mainColumns({ kind }: Benchmark, { full }: BenchOptions, row: Row): Column[] {
  if (kind === 'overlap') return overlapColumns(row, full);
  if (kind === 'bandwidth') return [figure('Bandwidth (MB/s)', row.bandwidthMBps)];
  if (kind === 'rate')
    return [figure('MB/s', row.bandwidthMBps), figure('Messages/s', row.messagesPerSecond)];
  const mean = figure('Avg Latency(us)', row.latencyUs);
  if (!full || kind === 'latency') return [mean];
  return [
    mean,
    figure('Min Latency(us)', row.minLatencyUs),
    figure('Max Latency(us)', row.maxLatencyUs),
    ['Iterations', String(row.iterations), 12],
  ];
}

function columnsOf(benchmark: Benchmark, options: BenchOptions, row: Row): Column[] {
  const columns = mainColumns(benchmark, options, row);
  if (row.valid !== undefined) columns.push(['Validation', row.valid ? 'Pass' : 'Fail']);
  const unit = row.latencyUs === undefined ? 'BW(MB/s)' : 'Lat(us)';
  for (const [name, value] of Object.entries(row.percentiles ?? {})) {
    columns.push(figure(`${name.toUpperCase()} Tail ${unit}`, value));
  }
  return columns;
}

/** The line of headings, and the line of figures. */
export function format(
  benchmark: Benchmark,
  options: BenchOptions,
  row: Row,
): [headings: string, figures: string] {
  const columns = columnsOf(benchmark, options, row);
  let lines: [string, string] = ['# Size'.padEnd(SIZE_WIDTH), String(row.size).padEnd(SIZE_WIDTH)];
  if (benchmark.sizes === undefined) {
    const [heading, text] = columns.shift()!;
    lines = [`# ${heading}`, text.padStart(heading.length + 2)];
  }
  for (const [heading, text, width = WIDTH] of columns) {
    lines[0] += heading.padStart(width);
    lines[1] += ` ${text}`.padStart(width);
  }
  return lines;
}
