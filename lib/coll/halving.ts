import type { TypedArray } from '../data/typed-array.js';
import type { Reduction } from './ops/reduction.js';
import { combineInOrder, postStep } from './butterfly.js';
import type { Collective, Rounds } from './collective.js';
import type { Topology } from './topology.js';

/**
 * Rabenseifner's allreduce, in place: the butterfly, with each exchange halving the range that a rank reduces,
 * and then the exchanges backwards to share the results. It keeps the order of the line.
 */
export function* halvingAllreduce(
  collective: Collective,
  { steps }: Topology,
  data: TypedArray,
  reduction: Reduction,
): Rounds {
  const { scratch } = collective.group.family;
  const incoming = scratch.take(reduction.type, data.length);
  const exchanges: { peer: number; kept: TypedArray; given: TypedArray }[] = [];
  let kept = data;
  for (const step of steps.filter(({ down }) => !down)) {
    let given = kept;
    if (step.sends && step.receives) {
      const middle = Math.floor(kept.length / 2);
      const halves = [kept.subarray(0, middle), kept.subarray(middle)];
      [kept, given] = step.earlier ? halves : halves.reverse();
      exchanges.push({ peer: step.peer, kept, given });
    }
    const theirs = incoming.subarray(0, kept.length);
    postStep(collective, step, given, theirs);
    yield;
    if (step.merges && collective.sound) combineInOrder(reduction, step, kept, kept, theirs);
  }
  scratch.give(incoming);

  for (const exchange of exchanges.reverse()) {
    collective.send(exchange.kept, exchange.peer);
    collective.recv(exchange.given, exchange.peer);
    yield;
  }
  for (const step of steps.filter(({ down }) => down)) {
    postStep(collective, step, data, data);
    yield;
  }
}
