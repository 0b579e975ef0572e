import { NO_BYTES } from '../../data/bytes.js';
import type { TypedArray } from '../../data/typed-array.js';
import { type Reduction, reductionFor } from '../ops/reduction.js';
import { Pass } from './butterfly.js';
import { ANY_COUNT, Collective, NO_OP, NO_ROOT, NO_TERMS } from './collective.js';
import { blockOn } from './drive.js';
import { elementTypeOf } from './element.js';
import type { Group } from './group.js';
import { CALLS } from './signature.js';

const MAX_BYTES = 256;
const MAX_KEPT = 8;

/** A blocking call that has been checked and set up, and can run many times. */
class Prepared {
  private readonly pass: Pass;

  /** @param theirs Has the type and length of the arrays that the call takes. */
  constructor(
    private readonly collective: Collective,
    reduction: Reduction | undefined,
    readonly op: string,
    readonly theirs: TypedArray,
  ) {
    this.pass = new Pass(collective, collective.group.byHost.steps, reduction, theirs);
  }

  /** A collective that has failed stays so. */
  get usable(): boolean {
    return this.collective.sound;
  }

  run(data: TypedArray, into: TypedArray): void {
    this.collective.enter();
    blockOn(this.collective, this.pass.reducing(data, into));
  }
}

/** A short cut for the barriers and tiny reductions that a solver repeats, whose setting up takes as long as a message. */
export class Repeats {
  private lastBarrier: Prepared | undefined = undefined;
  private reductions: Prepared[] = [];

  constructor(private readonly group: Group) {}

  barrier(): void {
    if (!this.lastBarrier?.usable) {
      const collective = new Collective(this.group, CALLS.barrier, true);
      collective.describe(NO_ROOT, NO_OP, NO_TERMS, ANY_COUNT);
      this.lastBarrier = new Prepared(collective, undefined, '', NO_BYTES);
    }
    this.lastBarrier.run(NO_BYTES, NO_BYTES);
  }

  /** False, with nothing done, if the call is not of that kind. */
  allreduce(data: TypedArray, into: TypedArray, op: unknown): boolean {
    if (!ArrayBuffer.isView(data) || !ArrayBuffer.isView(into)) return false;
    if (into[Symbol.toStringTag] !== data[Symbol.toStringTag] || into.length !== data.length) return false;
    const prepared = this.find(data, op) ?? this.prepare(data, op);
    prepared?.run(data, into);
    return prepared !== undefined;
  }

  private find(data: TypedArray, op: unknown): Prepared | undefined {
    const { reductions } = this;
    for (let index = 0; index < reductions.length; index++) {
      const prepared = reductions[index];
      const { theirs } = prepared;
      const fits = theirs[Symbol.toStringTag] === data[Symbol.toStringTag] && theirs.length === data.length;
      if (fits && prepared.op === op && prepared.usable) return prepared;
    }
    return undefined;
  }

  private prepare(data: TypedArray, op: unknown): Prepared | undefined {
    if (typeof op !== 'string' || !(data.length > 0) || data.byteLength > MAX_BYTES) return undefined;
    const collective = new Collective(this.group, CALLS.allreduce, true);
    const reduction = reductionFor(collective, elementTypeOf(collective, 'data', data), op);
    collective.describe(NO_ROOT, reduction.op, reduction.type, data.length);
    const prepared = new Prepared(collective, reduction, op, new reduction.type.array(data.length));
    this.reductions = [prepared, ...this.reductions.slice(0, MAX_KEPT - 1)];
    return prepared;
  }
}
