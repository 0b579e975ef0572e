// Imports the package by name, as a program does, so that the same bundle is measured.
import { performance } from 'node:perf_hooks';
import { type Communicator, finalize, init, stats } from 'hawser';
import type { BenchOptions, Benchmark } from './benchmark.js';
import { benchmarks, STARTUP, whyNotOn } from './catalogue.js';
import { format } from './format.js';
import { Measurement, type Row } from './measure.js';

/** The first size, and the first that waits for its receiver, each bring much new code to compile. */
const NEW_PATH_JIT_FACTOR = 10;

/** The transports that have carried this rank's messages, busiest first. */
function transportsUsed(): string[] {
  const used = stats().rails.filter((rail) => rail.bytesSent > 0 && rail.btl !== 'self');
  const names = used.sort((a, b) => b.bytesSent - a.bytesSent).map((rail) => rail.btl);
  return names.length > 0 ? [...new Set(names)] : ['self'];
}

function printHeader(comm: Communicator, benchmark: Benchmark, options: BenchOptions): void {
  console.log(`# Hawser ${benchmark.title} Test`);
  console.log(`# Transport: ${transportsUsed().join(', ')}; ranks: ${comm.size}; form: ${options.form}`);
  if (options.sync !== undefined) console.log(`# Synchronization: ${options.sync}`);
  if (benchmark.kind === 'rate')
    console.log(`# [ pairs: ${comm.size / 2} ] [ window size: ${options.window} ]`);
  if (benchmark.kind === 'overlap') console.log('# Overall = Coll. Init + Compute + MPI_Test + MPI_Wait');
}

function printRow(benchmark: Benchmark, options: BenchOptions, row: Row, previous: Row | undefined): void {
  const [headings, figures] = format(benchmark, options, row);
  if (row.type !== previous?.type) console.log(`# Datatype: ${row.type!.toUpperCase()}.`);
  if (previous === undefined || row.type !== previous.type) console.log(headings);
  console.log(figures);
}

async function measureSizes(comm: Communicator, options: BenchOptions): Promise<number> {
  const benchmark = benchmarks[options.name];
  const rows: Row[] = [];
  let rendezvousSeen = false;
  const cases = options.series.flatMap(({ type, sizes }) => sizes.map((size) => ({ type, size })));
  for (const { type, size } of cases) {
    const measurement = new Measurement(comm, benchmark, options, type, size);
    const first = rows.length === 0;
    let row = await measurement.run(options.jitMs * (first ? NEW_PATH_JIT_FACTOR : 1));
    if (!rendezvousSeen && measurement.across('max', stats().rendezvousSends) > 0) {
      rendezvousSeen = true;
      if (!first) row = await measurement.run(options.jitMs * NEW_PATH_JIT_FACTOR);
    }
    measurement.free();
    rows.push(row);
    if (comm.rank !== 0 || options.json) continue;
    if (rows.length === 1) printHeader(comm, benchmark, options);
    printRow(benchmark, options, row, rows.at(-2));
  }
  if (comm.rank !== 0) return 0;
  if (options.json) {
    const { name, form, sync, window, testCalls } = options;
    const windowed = benchmark.kind === 'bandwidth' || benchmark.kind === 'rate';
    const transports = transportsUsed();
    console.log(
      JSON.stringify({
        benchmark: name,
        transports,
        ranks: comm.size,
        form,
        sync,
        ...(windowed && { window }),
        ...(benchmark.kind === 'overlap' && { testCalls }),
        rows,
      }),
    );
  }
  if (rows.every((row) => row.valid !== false)) return 0;
  console.error('hawser bench: data arrived wrong');
  return 1;
}

/** From the start of each rank's process until `init` has returned. */
function reportStartup(comm: Communicator, json: boolean): number {
  const all = new Float64Array(comm.size);
  comm.gatherSync(Float64Array.of(performance.now()), all);
  if (comm.rank !== 0) return 0;
  const [minMs, maxMs] = [all.sort()[0], all[comm.size - 1]];
  const avgMs = all.reduce((sum, ms) => sum + ms) / comm.size;
  const [min, max, avg] = [minMs, maxMs, avgMs].map(Math.round);
  if (json) console.log(JSON.stringify({ benchmark: STARTUP, ranks: comm.size, minMs, maxMs, avgMs }));
  else
    console.log(`# Hawser Init Test\nnprocs: ${comm.size}, min: ${min} ms, max: ${max} ms, avg: ${avg} ms`);
  return 0;
}

/** Joins the job as one of its ranks, and returns this rank's exit status. */
export async function runBenchmark(options: BenchOptions): Promise<number> {
  const comm = await init();
  const refusal = whyNotOn(options.name, comm.size);
  let status;
  if (refusal !== undefined) {
    if (comm.rank === 0) console.error(`hawser bench: ${refusal}`);
    status = comm.rank === 0 ? 2 : 0;
  } else {
    status = options.name === STARTUP ? reportStartup(comm, options.json) : await measureSizes(comm, options);
  }
  await finalize();
  return status;
}
