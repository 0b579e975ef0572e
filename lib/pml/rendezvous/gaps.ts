import { Limit } from '../wire.js';

/** Each unacknowledged vfrag can leave a few. */
const MOST_GAPS = 2 * Limit.VfragWindow;

/**
 * The ranges of a message that were asked for as fragments, and have yet to come. By sending one range twice and another
 * never, a connection's peer could otherwise pass off what the buffer held before as its message.
 */
export class Gaps {
  /** Start, end, start, end... They do not overlap. */
  private readonly edges: number[] = [];

  add(offset: number, length: number): void {
    const { edges } = this;
    if (edges.at(-1) === offset) edges[edges.length - 1] += length;
    else edges.push(offset, offset + length);
  }

  /** False unless all of the range was missing. */
  fill(offset: number, length: number): boolean {
    const { edges } = this;
    const end = offset + length;
    let at = 0;
    while (at < edges.length && !(edges[at] <= offset && end <= edges[at + 1])) at += 2;
    if (at === edges.length || length === 0) return false;
    const [first, last] = [edges[at] === offset, edges[at + 1] === end];
    if (first && last) edges.splice(at, 2);
    else if (first) edges[at] = end;
    else if (last) edges[at + 1] = offset;
    else if (edges.length < 2 * MOST_GAPS) edges.splice(at + 1, 0, offset, end);
    else return false;
    return true;
  }
}
