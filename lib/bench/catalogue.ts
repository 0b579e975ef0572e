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
