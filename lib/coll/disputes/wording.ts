import { messageOf } from '../../base/errors.js';

/** What a rank of the communicator called. */
export interface Claim {
  readonly rank: number;
  readonly text: string;
}

export function nameCall(label: string, tag: number): string {
  return `collective ${tag + 1} on ${label}`;
}

export function contrast(...claims: [Claim, Claim]): string {
  const [first, second] = claims.sort((a, b) => a.rank - b.rank);
  return `rank ${first.rank} called ${first.text}, but rank ${second.rank} called ${second.text}`;
}

export function quote({ rank, text }: Claim, thrown: unknown): string {
  return `${text} failed on rank ${rank}: ${messageOf(thrown)}`;
}
