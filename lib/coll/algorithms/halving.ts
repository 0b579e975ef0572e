import { cut, type Recorder, type Slice } from '../schedule.js';
import type { Route } from '../topology.js';
import { reduceUp, treeBcast } from './tree.js';

/**
 * Rabenseifner's allreduce: each exchange of recursive doubling halves the range that a rank reduces, and then the
 * exchanges run backwards to share the results. It keeps the order of the line. The route's exchanges must be pairs.
 */
export function halvingAllreduce(
  out: Recorder,
  route: Route,
  rank: number,
  data: Slice,
  into: Slice,
  elementBytes: number,
): void {
  let partial = reduceUp(out, route, rank, data, into);
  let [start, end] = [0, data.length];
  const returns = route.exchanges.map(([first, second]) => {
    const middle = start + Math.floor((end - start) / elementBytes / 2) * elementBytes;
    const earlier = first.rank === rank;
    const peer = earlier ? second.rank : first.rank;
    const [from, to] = earlier ? [middle, end] : [start, middle];
    [start, end] = earlier ? [start, middle] : [middle, end];
    const [mine, kept] = [cut(partial, start, end), cut(into, start, end)];
    out.send(cut(partial, from, to), peer);
    out.reduce(kept, earlier ? [mine, peer] : [peer, mine]);
    out.endStep();
    partial = into;
    return { peer, kept, given: cut(into, from, to) };
  });
  for (const { peer, kept, given } of returns.reverse()) {
    out.send(kept, peer);
    out.recv(given, peer);
    out.endStep();
  }
  if (route.parent === undefined) out.copy(partial, into);
  treeBcast(out, route, rank, into);
}
