// What the benchmarks are. The command line reads this, so it loads none of the stack.
import type { Benchmark } from './benchmark.js';

const POINT_TO_POINT = [1, 2 ** 22] as const;
const COLLECTIVE = [1, 2 ** 20] as const;

export const benchmarks: Record<string, Benchmark> = {
  latency: { title: 'Latency', kind: 'latency', sizes: POINT_TO_POINT },
  bw: { title: 'Bandwidth', kind: 'bandwidth', sizes: POINT_TO_POINT },
  bibw: { title: 'Bi-Directional Bandwidth', kind: 'bandwidth', sizes: POINT_TO_POINT, streams: () => 2 },
  mbw_mr: {
    title: 'Multiple Bandwidth / Message Rate',
    kind: 'rate',
    sizes: POINT_TO_POINT,
    streams: (ranks) => ranks / 2,
  },
  barrier: { title: 'Barrier Latency', kind: 'collective' },
  bcast: { title: 'Broadcast Latency', kind: 'collective', sizes: COLLECTIVE },
  allreduce: { title: 'Allreduce Latency', kind: 'collective', sizes: COLLECTIVE, elementBytes: 4 },
  alltoall: { title: 'All-to-All Personalized Exchange Latency', kind: 'collective', sizes: COLLECTIVE },
};

/** The one benchmark with no loop. */
export const STARTUP = 'startup';

export function isForTwoRanks(name: string): boolean {
  return ['latency', 'bandwidth'].includes(benchmarks[name]?.kind);
}

export function whyNotOn(name: string, ranks: number): string | undefined {
  if (isForTwoRanks(name) && ranks !== 2) return `${name} needs exactly 2 ranks, not ${ranks}`;
  if (benchmarks[name]?.kind === 'rate' && ranks % 2 !== 0)
    return `${name} needs an even number of ranks, not ${ranks}`;
  return undefined;
}

/** Sizes that double from `min` to `max`. */
export function doubling(min: number, max: number, elementBytes: number = 1): number[] {
  const sizes = min === 0 ? [0] : [];
  for (let size = Math.max(min, elementBytes); size <= max; size *= 2) sizes.push(size);
  return sizes;
}
