import { performance } from 'node:perf_hooks';
import type { Communicator } from 'hawser';
import type { BenchOptions, Benchmark, Loop } from './benchmark.js';
import { collectiveLoops } from './collectives.js';
import { pointToPointLoops } from './point-to-point.js';

const LOOPS = { ...pointToPointLoops, ...collectiveLoops };
const PERCENTILES = [50, 90, 99];
/** As in OSU's benchmarks, longer messages get fewer iterations. */
const LONG_MESSAGE = 8192;
const COUNTS = {
  latency: { short: [10_000, 100], long: [1000, 10] },
  bandwidth: { short: [100, 10], long: [20, 2] },
  rate: { short: [100, 10], long: [20, 2] },
  collective: { short: [1000, 100], long: [100, 10] },
};

/** The result for one size. It is also a row of the JSON. */
export interface Row {
  size: number;
  iterations: number;
  /** One way for a ping-pong, and the mean of the ranks for a collective. */
  latencyUs?: number;
  /** Of a collective's fastest and slowest rank. */
  minLatencyUs?: number;
  maxLatencyUs?: number;
  /** In 10^6 bytes a second. */
  bandwidthMBps?: number;
  messagesPerSecond?: number;
  /** The latency or bandwidth that this share of rank 0's iterations matched or beat, keyed as p50. */
  percentiles?: Record<string, number>;
  valid?: boolean;
}

interface Timing {
  readonly totalMs: number;
  readonly samplesMs?: Float64Array;
  readonly valid: boolean;
}

/** Times one benchmark at one size. Every rank makes the same calls. */
export class Measurement {
  private readonly loop: Loop;

  constructor(
    private readonly comm: Communicator,
    private readonly benchmark: Benchmark,
    private readonly options: BenchOptions,
    private readonly size: number,
  ) {
    this.loop = LOOPS[options.name](comm, size, options);
  }

  /** @param jitMs How long to run first, so that the compiler has seen the paths that this size takes. */
  async run(jitMs: number): Promise<Row> {
    const { options } = this;
    const [count, warmup] = COUNTS[this.benchmark.kind][this.size > LONG_MESSAGE ? 'long' : 'short'];
    const perIterationMs = await this.warm(jitMs);
    const { iterations = options.seconds ? Math.ceil((options.seconds * 1000) / perIterationMs) : count } =
      options;
    if (options.seconds === undefined || options.warmup !== undefined)
      await this.time(options.warmup ?? warmup);
    return this.rowOf(iterations, await this.time(iterations));
  }

  /** Combines a number over the ranks. */
  across(op: 'min' | 'max' | 'sum', value: number): number {
    const values = Float64Array.of(value);
    this.comm.allreduceSync(values, values, op);
    return values[0];
  }

  /** Runs ever longer batches, and returns the time of an iteration in the last. */
  private async warm(forMs: number): Promise<number> {
    for (let batch = 1, spentMs = 0; ;) {
      const start = performance.now();
      await this.time(batch);
      const batchMs = this.across('max', performance.now() - start);
      spentMs += batchMs;
      if (spentMs >= forMs) return batchMs / batch;
      if (batchMs < forMs / 8) batch *= 2;
    }
  }

  private async time(iterations: number): Promise<Timing> {
    const { comm, loop } = this;
    const { form, validation, percentiles } = this.options;
    const collective = this.benchmark.kind === 'collective';
    comm.barrierSync();
    if (!collective && !validation && !percentiles) {
      const start = performance.now();
      if (form === 'blocking') loop.blocking(iterations);
      else await loop.promise(iterations);
      return { totalMs: performance.now() - start, valid: true };
    }

    const samplesMs = percentiles ? new Float64Array(iterations) : undefined;
    let totalMs = 0;
    let valid = true;
    for (let round = 0; round < iterations; round++) {
      if (validation) loop.fill(round);
      // Otherwise a root could run ahead, or a rank be timed while its peer fills and checks.
      if (collective || validation) comm.barrierSync();
      const start = performance.now();
      if (form === 'blocking') loop.blocking(1);
      else await loop.promise(1);
      const ms = performance.now() - start;
      totalMs += ms;
      if (samplesMs) samplesMs[round] = ms;
      if (validation && !loop.check(round)) valid = false;
    }
    return { totalMs, samplesMs, valid };
  }

  private rowOf(iterations: number, { totalMs, samplesMs, valid }: Timing): Row {
    const { size, comm } = this;
    const { kind, streams } = this.benchmark;
    const row: Row = { size, iterations };
    const meanMs = totalMs / iterations;
    const messages = this.options.window * (streams?.(comm.size) ?? 1);
    const figureOf = (ms: number): number => {
      if (kind === 'latency' || kind === 'collective') return ms * (kind === 'latency' ? 500 : 1000);
      return (size * messages) / (ms * 1000);
    };

    if (kind === 'latency') {
      row.latencyUs = figureOf(meanMs);
    } else if (kind === 'collective') {
      row.latencyUs = figureOf(this.across('sum', meanMs) / comm.size);
      row.minLatencyUs = figureOf(this.across('min', meanMs));
      row.maxLatencyUs = figureOf(this.across('max', meanMs));
    } else {
      const slowestMs = this.across('max', meanMs);
      row.bandwidthMBps = figureOf(slowestMs);
      row.messagesPerSecond = (messages * 1000) / slowestMs;
    }
    if (samplesMs) {
      samplesMs.sort();
      const at = (share: number): number => figureOf(samplesMs[Math.ceil((iterations * share) / 100) - 1]);
      row.percentiles = Object.fromEntries(PERCENTILES.map((share) => [`p${share}`, at(share)]));
    }
    if (this.options.validation) row.valid = this.across('min', Number(valid)) === 1;
    return row;
  }
}
