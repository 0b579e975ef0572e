// What the benchmarks are. The command line reads this, so it loads none of the stack.
import type { Benchmark } from './benchmark.js';
import { collectives } from './collectives.js';

const POINT_TO_POINT = [1, 2 ** 22] as const;
const COLLECTIVE = [1, 2 ** 20] as const;

const forTwo: Record<string, Benchmark> = {
  latency: { title: 'Latency', kind: 'latency', ranks: 'two', sizes: POINT_TO_POINT },
  bw: { title: 'Bandwidth', kind: 'bandwidth', ranks: 'two', sizes: POINT_TO_POINT },
  bibw: {
    title: 'Bi-Directional Bandwidth',
    kind: 'bandwidth',
    ranks: 'two',
    sizes: POINT_TO_POINT,
    bothWays: true,
  },
};

export const benchmarks: Record<string, Benchmark> = {
  ...forTwo,
  mbw_mr: { title: 'Multiple Bandwidth / Message Rate', kind: 'rate', ranks: 'even', sizes: POINT_TO_POINT },
  multi_lat: { title: 'Multi Latency', kind: 'latency', ranks: 'even', sizes: POINT_TO_POINT },
};

for (const [name, plain] of Object.entries(forTwo)) {
  benchmarks[`${name}_persistent`] = { ...plain, title: `${plain.title} Persistent`, persistent: true };
}

const { latency, bw, bibw } = forTwo;
Object.assign(benchmarks, {
  put_latency: { ...latency, title: 'Put Latency', access: 'put' },
  get_latency: { ...latency, title: 'Get Latency', access: 'get' },
  acc_latency: { ...latency, title: 'Accumulate Latency', access: 'accumulate' },
  fop_latency: { ...latency, title: 'Fetch-and-op Latency', access: 'fetchAndOp', oneElement: true },
  cas_latency: { ...latency, title: 'Compare-and-swap Latency', access: 'compareAndSwap', oneElement: true },
  put_bw: { ...bw, title: 'Put Bandwidth', access: 'put' },
  get_bw: { ...bw, title: 'Get Bandwidth', access: 'get' },
  put_bibw: { ...bibw, title: 'Put Bi-Directional Bandwidth', access: 'put' },
} satisfies Record<string, Benchmark>);

for (const [name, { title, flow, reduces }] of Object.entries(collectives)) {
  const shared = {
    collective: name,
    sizes: flow === 'none' ? undefined : COLLECTIVE,
    type: reduces ? 'mpi_float' : undefined,
  } as const;
  benchmarks[name] = { ...shared, title: `${title} Latency`, kind: 'collective' };
  benchmarks[`i${name}`] = { ...shared, title: `Non-blocking ${title} Latency`, kind: 'overlap' };
}

/** The one benchmark with no loop. */
export const STARTUP = 'startup';

export function isForTwoRanks(name: string): boolean {
  return benchmarks[name]?.ranks === 'two';
}

export function whyNotOn(name: string, ranks: number): string | undefined {
  if (isForTwoRanks(name) && ranks !== 2) return `${name} needs exactly 2 ranks, not ${ranks}`;
  if (benchmarks[name]?.ranks === 'even' && ranks % 2 !== 0)
    return `${name} needs an even number of ranks, not ${ranks}`;
  return undefined;
}

/** Sizes that double from `min` to `max`. */
export function doubling(min: number, max: number, elementBytes: number): number[] {
  const sizes = min === 0 ? [0] : [];
  for (let size = Math.max(min, elementBytes); size <= max; size *= 2) sizes.push(size);
  return sizes;
}
