import type { Operator } from '../../board/round.js';
import type { Convertor } from '../../data/convertor.js';
import type { TypedArray } from '../../data/typed-array.js';
import { type Caller, refuseArgument } from '../arguments.js';
import type { ElementType } from '../element.js';
import type { Slice } from '../schedule.js';
import { native } from './native.js';
import { FUNCTION_OP, isBitwise, NAMED_OPS, opNumber } from './op.js';

/** An operator on the slots of a call. */
export interface Reduction extends Operator {
  /** `left` stands for the lower ranks. `out` is either input, or apart from both. The slots are intact. */
  combine(slots: Convertor[], out: Slice, left: Slice, right: Slice): void;
}

class NativeReduction implements Reduction {
  constructor(
    readonly type: number,
    readonly op: number,
    private readonly elementBytes: number,
  ) {}

  combine(slots: Convertor[], out: Slice, left: Slice, right: Slice): void {
    native.combine(
      this.type,
      this.op,
      slots[out.slot].address() + out.offset,
      slots[left.slot].address() + left.offset,
      slots[right.slot].address() + right.offset,
      out.length / this.elementBytes,
    );
  }
}

export class FunctionReduction implements Reduction {
  readonly type: number = 0;
  readonly op: number = FUNCTION_OP;

  constructor(
    private readonly elements: ElementType,
    private readonly apply: (a: unknown, b: unknown) => unknown,
  ) {}

  combine(slots: Convertor[], ...slices: [Slice, Slice, Slice]): void {
    const { apply, elements } = this;
    const [out, left, right] = slices.map(({ slot, offset, length }): TypedArray => {
      const { buffer, start } = slots[slot];
      return new elements.array(buffer!, start + offset, length / elements.bytes);
    });
    for (let i = 0; i < out.length; i++) out[i] = apply(left[i], right[i]) as never;
  }
}

/** Undefined for a function, which each call brings afresh. */
export function namedReduction(caller: Caller, type: ElementType, op: unknown): Reduction | undefined {
  const number = opNumber(caller, op);
  if (number === FUNCTION_OP) return undefined;
  if (isBitwise(op) && type.name.startsWith('Float'))
    refuseArgument(caller, `op '${NAMED_OPS[number]}' takes integers, not a ${type.name}`);
  return new NativeReduction(type.number, number, type.bytes);
}
