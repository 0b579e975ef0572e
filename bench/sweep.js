// Every size, and the sizes just past the powers of two at which protocols change.
import { doubling } from '../dist/lib/bench/catalogue.js';
import { contenders, contendersOn, HAWSER } from './contenders.js';
import { plot, sizeLabel } from './plot.js';
import { interleave, median } from './rounds.js';

/** A step is a cliff when time grows this many times more than size does. */
export const CLIFF = 1.5;
/** Sweeps have some fifty sizes, so each gets this share of a row's time. */
const TIME_SHARE = 0.1;
const MAX_ROUNDS = 3;

function sizesUpTo(max) {
  return doubling(1, max).flatMap((size) => (size >= 16 && size <= 2 ** 20 ? [size, size + 1] : [size]));
}

export const sweeps = ['sm', 'tcp'].flatMap((btl) => [
  {
    id: `${btl}-latency-sweep`,
    title: `${btl}: one-way latency, µs (lower is better)`,
    job: { btl, loop: 'latency', sizes: sizesUpTo(2 ** 26) },
    figure: (us) => us,
  },
  {
    id: `${btl}-stream-sweep`,
    title: `${btl}: stream in windows of 64, MB/s (higher is better)`,
    job: { btl, loop: 'bw', sizes: sizesUpTo(2 ** 22) },
    figure: (us, size) => size / us,
  },
]);

export function findCliffs(sizes, times) {
  return sizes.slice(1).flatMap((size, i) => {
    const slower = times[i + 1] / times[i];
    if (slower <= (CLIFF * size) / sizes[i]) return [];
    return [`${sizeLabel(sizes[i])} to ${sizeLabel(size)} takes ${slower.toFixed(1)}x the time`];
  });
}

export async function runSweep({ id, title, job, figure }, label, options) {
  const { sizes } = job;
  const runs = contendersOn(job.btl)
    .filter((name) => options.includes(name))
    .map((name) => [name, (seconds) => contenders[name]({ ...job, seconds: seconds * TIME_SHARE })]);
  const rounds = Math.min(options.rounds, MAX_ROUNDS);
  const results = await interleave(label, Object.fromEntries(runs), { ...options, rounds });
  const times = Object.entries(results).map(([name, rounds]) => [
    name,
    sizes.map((_, i) => median(rounds.map((round) => round[i]))),
  ]);
  const series = times.map(([name, us]) => [name, us.map((time, i) => figure(time, sizes[i]))]);
  return {
    id,
    title,
    sizes,
    microseconds: Object.fromEntries(times),
    cliffs: findCliffs(sizes, Object.fromEntries(times)[HAWSER]),
    svg: plot(title, sizes, Object.fromEntries(series)),
  };
}
