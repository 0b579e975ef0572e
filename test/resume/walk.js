// What programs/walk.js computes. Every cell of every rank at every step bears on the end.
import { createHash } from 'node:crypto';

/** Long enough to be written from where it lies, in more than one piece. */
const CELLS = 80_000;

export const firstCells = (rank) => Int32Array.from({ length: CELLS }, (_, at) => at + rank * CELLS);

export function advance(cells, fromLeft) {
  for (let at = 0, carry = fromLeft; at < CELLS; at++)
    carry = cells[at] = (Math.imul(carry, 31) + cells[at]) | 0;
}

export const digestOf = (cells) => createHash('sha256').update(cells).digest('hex').slice(0, 8);

/** What a job that goes from one step to another must print, worked out with no job. */
export function expectedWalk(size, from, to) {
  const ranks = Array.from({ length: size }, (_, rank) => firstCells(rank));
  for (let step = 0; step < to; step++) {
    const lasts = ranks.map((cells) => cells.at(-1));
    ranks.forEach((cells, rank) => advance(cells, lasts.at(rank - 1)));
  }
  return `from ${from} to ${to}: ${ranks.map(digestOf)}\n`;
}
