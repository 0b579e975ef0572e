import { performance } from 'node:perf_hooks';
import type { Communicator } from 'hawser';
import type { BenchOptions, Benchmark, Loop } from './benchmark.js';
import { CollectiveLoop, collectives } from './collectives.js';
import { AccessLoop } from './one-sided.js';
import { OverlapLoop, overlapPercent, withoutComputation } from './overlap.js';
import { ELEMENT_TYPES, type TypeName } from './pattern.js';
import { leads, pointToPointLoop } from './point-to-point.js';

const PERCENTILES = [50, 90, 99];
/** As in OSU's benchmarks, longer messages get fewer iterations. */
const LONG_MESSAGE = 8192;
const COUNTS = {
  latency: { short: [10_000, 100], long: [1000, 10] },
  bandwidth: { short: [100, 10], long: [20, 2] },
  rate: { short: [100, 10], long: [20, 2] },
  collective: { short: [1000, 100], long: [100, 10] },
  overlap: { short: [1000, 100], long: [100, 10] },
};

/** The result for one size. It is also a row of the JSON. */
export interface Row {
  size: number;
  /** None for a barrier. */
  type?: TypeName;
  iterations: number;
  /** One way for a ping-pong, one access for a window, and the mean of the ranks for a collective. Of a non-blocking one, with no computation. */
  latencyUs?: number;
  /** Of a collective's fastest and slowest rank. */
  minLatencyUs?: number;
  maxLatencyUs?: number;
  overlap?: Overlap;
  /** In 10^6 bytes a second. */
  bandwidthMBps?: number;
  messagesPerSecond?: number;
  /** The latency or bandwidth that this share of the iterations matched or beat, keyed as p50. */
  percentiles?: Record<string, number>;
  valid?: boolean;
}

/** A non-blocking collective with computation: the means of the ranks. */
export interface Overlap {
  overallUs: number;
  initUs: number;
  computeUs: number;
  testUs: number;
  waitUs: number;
  percent: number;
}

interface Timing {
  readonly totalMs: number;
  readonly samplesMs?: Float64Array;
  readonly valid: boolean;
  /** The same iterations again, with computation. */
  readonly overlapped?: Timing & { readonly spentMs: OverlapLoop['spentMs'] };
}

/** Times one benchmark at one size. Every rank makes the same calls. */
export class Measurement {
  private readonly loop: Loop;
  private readonly overlapping?: CollectiveLoop;
  /** Iterations that have been given data of their own. */
  private filled: number = 0;

  constructor(
    private readonly comm: Communicator,
    private readonly benchmark: Benchmark,
    private readonly options: BenchOptions,
    private readonly type: TypeName,
    private readonly size: number,
  ) {
    const measured = { type: ELEMENT_TYPES[type], size };
    if (benchmark.collective === undefined) {
      this.loop = benchmark.access
        ? new AccessLoop(comm, benchmark, options, measured)
        : pointToPointLoop(comm, benchmark, options, measured);
      return;
    }
    const loop = new CollectiveLoop(comm, collectives[benchmark.collective], measured);
    this.overlapping = benchmark.kind === 'overlap' ? loop : undefined;
    this.loop = this.overlapping ? withoutComputation(loop) : loop;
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

  free(): void {
    this.loop.free?.();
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
    const timing = await this.timeLoop(this.loop, iterations);
    if (this.overlapping === undefined) return timing;
    // Each rank computes for as long as the call alone took it.
    const loop = new OverlapLoop(this.overlapping, timing.totalMs / iterations, this.options.testCalls);
    return { ...timing, overlapped: { ...(await this.timeLoop(loop, iterations)), spentMs: loop.spentMs } };
  }

  private async timeLoop(loop: Loop, iterations: number): Promise<Timing> {
    const { comm } = this;
    const { form, validation, percentiles } = this.options;
    const collective = this.benchmark.collective !== undefined;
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
      if (validation) loop.fill(++this.filled);
      // Otherwise a root could run ahead, or a rank be timed while its peer fills and checks.
      if (collective || validation) comm.barrierSync();
      const start = performance.now();
      if (form === 'blocking') loop.blocking(1);
      else await loop.promise(1);
      const ms = performance.now() - start;
      totalMs += ms;
      if (samplesMs) samplesMs[round] = ms;
      if (validation && !loop.check(this.filled)) valid = false;
    }
    return { totalMs, samplesMs, valid };
  }

  /** Turns each entry into its mean over the ranks that time whole iterations, which a ping-pong's other side does not. */
  private average(values: Float64Array): Float64Array {
    const { comm } = this;
    const isPingPong = this.benchmark.kind === 'latency';
    if (isPingPong && !leads(comm)) values.fill(0);
    comm.allreduceSync(values, values, 'sum');
    return values.map((sum) => sum / (isPingPong ? comm.size / 2 : comm.size));
  }

  private overlapOf(
    iterations: number,
    pureUs: number,
    { totalMs, spentMs }: NonNullable<Timing['overlapped']>,
  ): Overlap {
    const { init, compute, test, wait } = spentMs;
    const means = this.average(Float64Array.of(totalMs, init, compute, test, wait));
    const [overallUs, initUs, computeUs, testUs, waitUs] = means.map((ms) => (1000 * ms) / iterations);
    return {
      overallUs,
      initUs,
      computeUs,
      testUs,
      waitUs,
      percent: overlapPercent(overallUs, computeUs, pureUs),
    };
  }

  private rowOf(iterations: number, timing: Timing): Row {
    const { size, comm } = this;
    const { kind, bothWays, collective, sizes, access } = this.benchmark;
    const { overlapped } = timing;
    const row: Row = { size, type: sizes && this.type, iterations };
    const meanMs = timing.totalMs / iterations;
    const isWindowed = kind === 'bandwidth' || kind === 'rate';
    const messages = this.options.window * (comm.size / 2) * (bothWays ? 2 : 1);
    const isRoundTrip = kind === 'latency' && (access === undefined || this.options.sync === 'fence');
    const figureOf = (ms: number): number =>
      isWindowed ? (size * messages) / (ms * 1000) : ms * (isRoundTrip ? 500 : 1000);

    if (isWindowed) {
      const slowestMs = this.across('max', meanMs);
      row.bandwidthMBps = figureOf(slowestMs);
      row.messagesPerSecond = (messages * 1000) / slowestMs;
    } else {
      row.latencyUs = figureOf(this.average(Float64Array.of(meanMs))[0]);
    }
    if (collective !== undefined) {
      row.minLatencyUs = figureOf(this.across('min', meanMs));
      row.maxLatencyUs = figureOf(this.across('max', meanMs));
    }
    if (overlapped) row.overlap = this.overlapOf(iterations, row.latencyUs!, overlapped);
    const { samplesMs } = overlapped ?? timing;
    if (samplesMs) {
      const sorted = (isWindowed ? samplesMs : this.average(samplesMs)).sort();
      const at = (share: number): number => figureOf(sorted[Math.ceil((iterations * share) / 100) - 1]);
      row.percentiles = Object.fromEntries(PERCENTILES.map((share) => [`p${share}`, at(share)]));
    }
    const valid = timing.valid && overlapped?.valid !== false;
    if (this.options.validation) row.valid = this.across('min', Number(valid)) === 1;
    return row;
  }
}
