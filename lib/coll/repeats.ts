// A short cut for the blocking barriers and tiny reductions that a solver repeats. Their checks, their set-up and a
// generator would together take as long as the message. It sends what `agree` and `butterflyAllreduce` send.
import { NO_DATA } from '../data/convertor.js';

import type { TypedArray } from '../data/typed-array.js';
import { type Reduction, reductionFor } from './ops/reduction.js';
import { combineInOrder } from './butterfly.js';
import { ANY_COUNT, Collective, NO_OP, NO_ROOT, NO_TERMS, type Payload } from './collective.js';
import { blockOnRound, conclude } from './drive.js';
import { checkArray, elementTypeOf, shareMemory } from './element.js';
import type { Group } from './group.js';
import { CALLS } from './signature.js';
import type { Step } from './topology.js';

const MAX_BYTES = 256;
const MAX_KEPT = 8;
/** Remembering an array keeps its whole buffer alive. */
const MAX_REMEMBERED_BYTES = 2 ** 16;

function blockOnStep(collective: Collective, step: Step, outgoing: Payload, incoming: Payload): void {
  if (step.sends === true) collective.send(outgoing, step.peer);
  if (step.receives === true) collective.recv(incoming, step.peer);
  if (collective.posted !== 0 || collective.turn !== undefined) blockOnRound(collective);
}

/** An allreduce that is set up for arrays of one type and length. */
class Prepared {
  readonly collective: Collective;
  readonly reduction: Reduction;
  readonly length: number;
  /** The last arrays that passed the checks. */
  data: TypedArray | undefined = undefined;
  into: TypedArray | undefined = undefined;
  private readonly theirs: TypedArray;
  private readonly steps: readonly Step[];

  constructor(
    group: Group,
    example: TypedArray,
    readonly op: string,
  ) {
    const collective = (this.collective = new Collective(group, CALLS.allreduce, true));
    this.reduction = reductionFor(collective, elementTypeOf(collective, 'data', example), op);
    this.length = example.length;
    this.theirs = new this.reduction.type.array(this.length);
    this.steps = group.byHost.steps;
    collective.describe(NO_ROOT, this.reduction.op, this.reduction.type, this.length);
  }

  run(data: TypedArray, into: TypedArray): void {
    const { collective, steps, theirs } = this;
    collective.enter();
    for (let index = 0, partial = data; index < steps.length; index++) {
      const step = steps[index];
      blockOnStep(collective, step, partial, step.down ? into : theirs);
      if (step.merges && collective.sound) combineInOrder(this.reduction, step, into, partial, theirs);
      if (step.receives) partial = into;
    }
    conclude(collective);
  }
}

export class Repeats {
  private lastBarrier: Collective | undefined = undefined;
  private kept: Prepared[] = [];

  constructor(private readonly group: Group) {}

  barrier(): void {
    const collective = this.lastBarrier?.sound ? this.lastBarrier : this.prepareBarrier();
    const { steps } = this.group.byHost;
    collective.enter();
    for (let index = 0; index < steps.length; index++) {
      blockOnStep(collective, steps[index], NO_DATA, NO_DATA);
    }
    conclude(collective);
  }

  /** False, with nothing done, if the call is not one for the short cut. */
  allreduce(data: TypedArray, into: TypedArray, op: unknown): boolean {
    const prepared = this.remembered(data, into, op) ?? this.prepare(data, into, op);
    if (prepared === undefined) return false;
    prepared.run(data, into);
    return true;
  }

  private prepareBarrier(): Collective {
    this.lastBarrier = new Collective(this.group, CALLS.barrier, true);
    this.lastBarrier.describe(NO_ROOT, NO_OP, NO_TERMS, ANY_COUNT);
    return this.lastBarrier;
  }

  private remembered(data: TypedArray, into: TypedArray, op: unknown): Prepared | undefined {
    const { kept } = this;
    for (let index = 0; index < kept.length; index++) {
      const prepared = kept[index];
      if (prepared.op !== op || prepared.data !== data || prepared.into !== into) continue;
      const { length, collective } = prepared;
      return collective.sound && data?.length === length && into.length === length ? prepared : undefined;
    }
    return undefined;
  }

  private prepare(data: TypedArray, into: TypedArray, op: unknown): Prepared | undefined {
    const tiny = ArrayBuffer.isView(data) && data.length > 0 && data.byteLength <= MAX_BYTES;
    if (!tiny || typeof op !== 'string' || this.group.size === 1) return undefined;
    const fits = ({ collective, reduction, length, op: its }: Prepared): boolean =>
      its === op &&
      length === data.length &&
      reduction.type.name === data[Symbol.toStringTag] &&
      collective.sound;
    let prepared = this.kept.find(fits);
    if (prepared === undefined) {
      prepared = new Prepared(this.group, data, op);
      this.kept = [prepared, ...this.kept.slice(0, MAX_KEPT - 1)];
    }
    checkArray(prepared.collective, 'into', into, prepared.reduction.type, prepared.length);
    if (data !== into && shareMemory(data, into)) return undefined;
    if (data.buffer.byteLength + into.buffer.byteLength <= MAX_REMEMBERED_BYTES) {
      prepared.data = data;
      prepared.into = into;
    }
    return prepared;
  }
}
