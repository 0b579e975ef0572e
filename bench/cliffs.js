import { sizeLabel } from './plot.js';
import { median } from './rounds.js';

/** A step is a cliff when time grows this many times more than size does. */
const CLIFF = 1.5;
const RETIMINGS = 9;

/**
 * The machine's speed can change between two sizes, so each step that looks steep is timed again, back and forth.
 * @param time Gives the time of each of a list of sizes, in one job.
 */
export async function findCliffs(sizes, times, time) {
  const cliffs = [];
  for (let i = 1; i < sizes.length; i++) {
    const [from, to] = [sizes[i - 1], sizes[i]];
    const limit = (CLIFF * to) / from;
    if (times[i] / times[i - 1] <= limit) continue;
    const again = await time(Array(RETIMINGS).fill([from, to]).flat());
    const slower = median(
      Array.from({ length: RETIMINGS }, (_, pair) => again[2 * pair + 1] / again[2 * pair]),
    );
    if (slower > limit)
      cliffs.push(`${sizeLabel(from)} to ${sizeLabel(to)} takes ${slower.toFixed(1)}x the time`);
  }
  return cliffs;
}
