import type { ElementType, TypeName } from './pattern.js';

/** What completes the accesses to a window, by the names that OSU's -s takes. */
export const SYNCHRONISATIONS = ['flush', 'lock', 'fence'] as const;
export type Synchronisation = (typeof SYNCHRONISATIONS)[number];

/** What `hawser bench` was asked for. It travels to the ranks as JSON. */
export interface BenchOptions {
  readonly name: string;
  /** The sizes, in bytes, for each element type. */
  readonly series: readonly { readonly type: TypeName; readonly sizes: readonly number[] }[];
  readonly iterations?: number;
  readonly warmup?: number;
  /** How long to measure each size, in place of a count of iterations. */
  readonly seconds?: number;
  readonly jitMs: number;
  readonly window: number;
  /** Tests of a non-blocking collective, spread over the computation. */
  readonly testCalls: number;
  /** Only for a one-sided benchmark. */
  readonly sync?: Synchronisation;
  readonly form: 'blocking' | 'promise';
  readonly validation: boolean;
  readonly percentiles: boolean;
  readonly full: boolean;
  readonly json: boolean;
}

/** What one row measures. */
export interface Case {
  readonly type: ElementType;
  /** In bytes. */
  readonly size: number;
}

/** One rank's part in a benchmark, at one size. */
export interface Loop {
  blocking(iterations: number): void;
  promise(iterations: number): Promise<void>;
  /** Gives the next iteration new data to send. */
  fill(round: number): void;
  /** Whether that data arrived. */
  check(round: number): boolean;
  /** Collective. */
  free?(): void;
}

export interface Benchmark {
  readonly title: string;
  /** How an iteration's time becomes a figure, and which of OSU's formats shows it. */
  readonly kind: 'latency' | 'bandwidth' | 'rate' | 'collective' | 'overlap';
  /** For messages, between pairs of ranks. */
  readonly ranks?: 'two' | 'even';
  readonly persistent?: boolean;
  readonly bothWays?: boolean;
  /** Its name in the table of collectives. */
  readonly collective?: string;
  /** The call of a one-sided benchmark. */
  readonly access?: 'put' | 'get' | 'accumulate' | 'fetchAndOp' | 'compareAndSwap';
  /** Whether its one size is that of an element. */
  readonly oneElement?: boolean;
  /** The default range of sizes. None for a benchmark that moves no data. */
  readonly sizes?: readonly [min: number, max: number];
  /** Defaults to mpi_char. */
  readonly type?: TypeName;
}
