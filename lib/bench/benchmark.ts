import type { Communicator } from 'hawser';

/** What `hawser bench` was asked for. It travels to the ranks as JSON. */
export interface BenchOptions {
  readonly name: string;
  /** In bytes. */
  readonly sizes: readonly number[];
  readonly iterations?: number;
  readonly warmup?: number;
  /** How long to measure each size, in place of a count of iterations. */
  readonly seconds?: number;
  readonly jitMs: number;
  readonly window: number;
  readonly form: 'blocking' | 'promise';
  readonly validation: boolean;
  readonly percentiles: boolean;
  readonly full: boolean;
  readonly json: boolean;
}

/** One rank's part in a benchmark, at one size. */
export interface Loop {
  blocking(iterations: number): void;
  promise(iterations: number): Promise<void>;
  /** Gives the next iteration new data to send. */
  fill(round: number): void;
  /** Whether that data arrived. */
  check(round: number): boolean;
}

export type MakeLoop = (comm: Communicator, size: number, options: BenchOptions) => Loop;

export interface Benchmark {
  readonly title: string;
  /** How an iteration's time becomes a figure, and which of OSU's formats shows it. */
  readonly kind: 'latency' | 'bandwidth' | 'rate' | 'collective';
  /** The default range of sizes. None for a benchmark that moves no data. */
  readonly sizes?: readonly [min: number, max: number];
  /** Every size is a multiple of this. Defaults to 1. */
  readonly elementBytes?: number;
  /** Messages an iteration moves, for each place in the window. Defaults to 1. */
  streams?(ranks: number): number;
}
