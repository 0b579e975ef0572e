// Every collective begins with one pass of the butterfly over `byHost`, whatever its arguments are. Ranks that
// disagree therefore still meet, and each learns of it by the end of the pass. Short data rides on that same pass.
import { NO_DATA } from '../data/convertor.js';
import type { TypedArray } from '../data/typed-array.js';
import type { Reduction } from './ops/reduction.js';
import {
  ANY_COUNT,
  type Collective,
  NO_OP,
  NO_ROOT,
  NO_TERMS,
  type Payload,
  type Rounds,
} from './collective.js';
import { covers, type Places, type Step, type Topology } from './topology.js';

/** A barrier, which ends the collective on every rank if they differ on the call or one has a fault. */
export function* agree(collective: Collective): Rounds {
  collective.vote();
  for (const step of collective.group.byHost.steps) {
    postStep(collective, step, NO_DATA, NO_DATA);
    yield;
  }
  collective.stopUnlessSound();
}

/** Sending first hides the rest behind the message's flight. */
export function postStep(
  collective: Collective,
  step: Step,
  outgoing: Payload,
  incoming: Payload | undefined,
): void {
  if (step.sends) collective.send(outgoing, step.peer);
  if (step.receives) collective.recv(incoming, step.peer);
}

export function barrier(collective: Collective): Rounds {
  collective.open(NO_ROOT, NO_OP, NO_TERMS, ANY_COUNT);
  return agree(collective);
}

/** Which ways a broadcast from the place `origin` goes in a step. */
export function broadcastFlow(step: Step, origin: number): { out: boolean; in: boolean } {
  const [here, there] = [covers(step.mine, origin), covers(step.theirs, origin)];
  return step.down ? { out: !there, in: !here } : { out: here, in: there };
}

export function* butterflyBcast(collective: Collective, data: Payload, root: number): Rounds {
  const topology = collective.group.byHost;
  const origin = topology.placeOf(root);
  for (const step of topology.steps) {
    const flow = broadcastFlow(step, origin);
    postStep(collective, step, flow.out ? data : NO_DATA, flow.in ? data : NO_DATA);
    yield;
  }
  collective.stopUnlessSound();
}

/** Recursive doubling, in place. Partners combine the same operands in the same order, so their bits agree. */
export function* butterflyAllreduce(
  collective: Collective,
  { steps }: Topology,
  data: TypedArray,
  reduction: Reduction,
): Rounds {
  const { scratch } = collective.group.family;
  const theirs = scratch.take(reduction.type, data.length);
  for (const step of steps) {
    postStep(collective, step, data, step.down ? data : theirs);
    yield;
    if (step.merges && collective.sound) combineInOrder(reduction, step, data, data, theirs);
  }
  scratch.give(theirs);
  collective.stopUnlessSound();
}

export function combineInOrder(
  reduction: Reduction,
  step: Step,
  out: TypedArray,
  mine: TypedArray,
  theirs: TypedArray,
): void {
  if (step.earlier) reduction.combine(out, mine, theirs);
  else reduction.combine(out, theirs, mine);
}

/** Fills in the rest of `packed`, which holds the part of each place of `byHost` from `startOf(place)` on. */
export function* butterflyAllgather(
  collective: Collective,
  packed: TypedArray,
  startOf: (place: number) => number,
): Rounds {
  const partsOf = (span: Places): TypedArray => packed.subarray(startOf(span.start), startOf(span.end));
  for (const step of collective.group.byHost.steps) {
    if (step.down) postStep(collective, step, packed, packed);
    else postStep(collective, step, partsOf(step.mine), partsOf(step.theirs));
    yield;
  }
  collective.stopUnlessSound();
}
