import { smRail, tcpRail } from '../../sim/rails.js';
import { Simulation } from '../../sim/simulation.js';

/** Ways to place ranks on hosts. */
export const PLACEMENTS = {
  'one host': () => 0,
  'a host each': (rank) => rank,
  'by slot': (rank) => Math.floor(rank / 3),
  'by node': (rank) => rank % 2,
  uneven: (rank) => [5, 5, 2, 5, 9, 2, 2, 5, 5][rank % 9],
};

/** The ways in which collectives run. */
export const MEDIA = { messages: {}, boards: { boards: true }, agreements: { synchronousSends: true } };

/** Runs `program` on simulated ranks, and gives what each returned. */
export function onRanks(size, program, options) {
  return new Simulation({ size, rails: [smRail(), tcpRail()], ...options }).run(program);
}

/** What a promise rejects with, or undefined. */
export function failureOf(promise) {
  return promise.then(
    () => undefined,
    (error) => error,
  );
}

export function range(length, make = (index) => index) {
  return Array.from({ length }, (_, index) => make(index));
}
