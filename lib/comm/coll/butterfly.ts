// Every collective begins with one pass of the butterfly over `byHost`, whatever its arguments are. Ranks that
// disagree therefore still meet, and each learns of it by the end of the pass. Short data rides on that same pass.
import { NO_BYTES } from '../../data/bytes.js';
import type { Payload } from '../../data/convertor.js';
import type { TypedArray } from '../../data/typed-array.js';
import type { Reduction } from '../ops/reduction.js';
import { ANY_COUNT, type Collective, NO_OP, NO_ROOT, NO_TERMS, type Rounds } from './collective.js';
import { copy } from './element.js';
import { covers, type Span, type Step, type Topology } from './topology.js';

const ROUND_POSTED: IteratorResult<void, void> = { done: false, value: undefined };
const FINISHED: IteratorResult<void, void> = { done: true, value: undefined };

/** Barriers and short reductions. It is written out because a generator would cost a good part of their latency. */
export class Pass implements Rounds {
  private index: number = 0;
  private combining: boolean = false;
  private partial: TypedArray = NO_BYTES;
  private into: TypedArray = NO_BYTES;

  /** @param theirs Where a partner's partial result arrives. */
  constructor(
    private readonly collective: Collective,
    private readonly steps: readonly Step[],
    private readonly reduction: Reduction | undefined,
    private readonly theirs: TypedArray,
  ) {}

  /** Recursive doubling. Partners combine the same operands in the same order, so their bits agree. */
  reducing(data: TypedArray, into: TypedArray): this {
    this.partial = data;
    this.into = into;
    this.index = 0;
    return this;
  }

  next(): IteratorResult<void, void> {
    const { collective, steps, index } = this;
    if (this.partial !== this.into && (index > 0 || steps.length === 0)) this.moveIn();
    if (this.combining) {
      if (collective.sound)
        combineInOrder(this.reduction!, steps[index - 1], this.into, this.into, this.theirs);
      this.combining = false;
    }
    if (index === steps.length) {
      this.partial = this.into = NO_BYTES;
      collective.stopUnlessSound();
      return FINISHED;
    }
    const step = steps[this.index++];
    // Sending first hides the rest behind the message's flight.
    if (step.sends) collective.send(this.partial, step.peer);
    if (this.partial !== this.into && collective.posted === 0 && collective.turn === undefined) this.moveIn();
    if (step.receives) {
      this.combining = !step.down && this.reduction !== undefined;
      collective.recv(step.down ? this.into : this.theirs, step.peer);
    }
    return ROUND_POSTED;
  }

  /** Only while no send is reading `data`, which `into` may overlap. */
  private moveIn(): void {
    copy(this.partial, this.into);
    this.partial = this.into;
  }

  [Symbol.iterator](): this {
    return this;
  }
}

/** A barrier, which ends the collective on every rank if they differ on the call or one has a fault. */
export function agree(collective: Collective): Rounds {
  collective.vote();
  return new Pass(collective, collective.group.byHost.steps, undefined, NO_BYTES);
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

export function* butterflyAllreduce(
  collective: Collective,
  { steps }: Topology,
  data: TypedArray,
  reduction: Reduction,
): Rounds {
  const { scratch } = collective.group.family;
  const theirs = scratch.take(reduction.type, data.length);
  yield* new Pass(collective, steps, reduction, theirs).reducing(data, data);
  scratch.give(theirs);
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
  const partsOf = (span: Span): TypedArray => packed.subarray(startOf(span.start), startOf(span.end));
  for (const step of collective.group.byHost.steps) {
    if (step.sends) collective.send(step.down ? packed : partsOf(step.mine), step.peer);
    if (step.receives) collective.recv(step.down ? packed : partsOf(step.theirs), step.peer);
    yield;
  }
  collective.stopUnlessSound();
}
