// Every collective begins with one pass of the butterfly over `byHost`, whatever its arguments are. Ranks that
// disagree therefore still meet, and each learns of it by the end of the pass. Short data rides on that same pass.
import { NO_BYTES } from '../../data/bytes.js';
import type { Payload } from '../../data/convertor.js';
import type { TypedArray } from '../../data/typed-array.js';
import type { Reduction } from '../ops/reduction.js';
import { ANY_COUNT, type Collective, NO_OP, NO_ROOT, NO_TERMS, type Rounds } from './collective.js';
import { covers, type Span, type Step, type Topology } from './topology.js';

/** A barrier, which ends the collective on every rank if they differ on the call or one has a fault. */
export function* agree(collective: Collective): Rounds {
  const { steps } = collective.group.byHost;
  collective.vote();
  for (let index = 0; index < steps.length; index++) {
    const step = steps[index];
    if (step.sends) collective.send(NO_BYTES, step.peer);
    if (step.receives) collective.recv(NO_BYTES, step.peer);
    yield;
  }
  collective.stopUnlessSound();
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
    if (step.sends) collective.send(flow.out ? data : NO_BYTES, step.peer);
    if (step.receives) collective.recv(flow.in ? data : NO_BYTES, step.peer);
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
  let theirs: TypedArray | undefined;
  for (let index = 0; index < steps.length; index++) {
    const step = steps[index];
    // Sending first hides the rest behind the message's flight.
    if (step.sends) collective.send(data, step.peer);
    const combines = step.receives && !step.down;
    if (combines) theirs ??= scratch.take(reduction.type, data.length);
    if (step.receives) collective.recv(combines ? theirs : data, step.peer);
    yield;
    if (combines && collective.sound) combineInOrder(reduction, step, data, data, theirs!);
  }
  if (theirs !== undefined) scratch.give(theirs);
  collective.stopUnlessSound();
}

export function combineInOrder(
  reduction: Reduction,
  step: Step,
  out: TypedArray,
  mine: TypedArray,
  theirs: TypedArray,
): void {
  if (step.mine.start < step.theirs.start) reduction.combine(out, mine, theirs);
  else reduction.combine(out, theirs, mine);
}

/** Fills in the rest of `packed`, which holds the part of each place of `byHost` from `startOf(place)` on. */
export function* butterflyAllgather(
  collective: Collective,
  packed: TypedArray,
  startOf: (place: number) => number,
): Rounds {
  const partsOf = (span: Span): TypedArray => packed.subarray(startOf(span.start), startOf(span.end));
  for (const step of collective.group.byHost.steps) {
    if (step.sends) collective.send(step.down ? packed : partsOf(step.mine), step.peer);
    if (step.receives) collective.recv(step.down ? packed : partsOf(step.theirs), step.peer);
    yield;
  }
  collective.stopUnlessSound();
}
