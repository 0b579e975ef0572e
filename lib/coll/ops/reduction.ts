import { HawserError } from '../../base/errors.js';
import type { TypedArray } from '../../data/typed-array.js';
import { refuseArgument } from '../arguments.js';
import type { Collective } from '../collective.js';
import { ELEMENT_TYPES, type ElementType } from '../element.js';
import { native } from './native.js';
import { FUNCTION_OP, isBitwise, NAMED_OPS, opNumber } from './op.js';

/** An operator on arrays of one element type. */
export interface Reduction {
  readonly type: ElementType;
  readonly op: number;
  /** `left` stands for the lower ranks. `out` is either input, or apart from both. */
  combine(out: TypedArray, left: TypedArray, right: TypedArray): void;
}

class NativeReduction implements Reduction {
  constructor(
    readonly type: ElementType,
    readonly op: number,
  ) {}

  combine(out: TypedArray, left: TypedArray, right: TypedArray): void {
    if (!native.combine(this.op, out, left, right)) throw changedBuffer();
  }
}

/** Up to this many elements, a loop here costs less than the call into C. */
const FEW_ELEMENTS = 16;
/** V8 keeps one loop fast for up to four kinds of array. A sum of these is exact, or rounds alike, in a double. */
const FREQUENT_TYPES = ['Float64Array', 'Float32Array', 'Int32Array', 'Uint32Array'];
const [SUM, MIN, MAX] = (['sum', 'min', 'max'] as const).map((name) => NAMED_OPS.indexOf(name));

/** Dot products, norms and convergence tests: the reductions whose latency solvers feel. */
class FrequentReduction extends NativeReduction {
  override combine(out: Float64Array, left: Float64Array, right: Float64Array): void {
    const count = out.length;
    if (count > FEW_ELEMENTS || left.length !== count || right.length !== count) {
      return super.combine(out, left, right);
    }
    const { op } = this;
    for (let i = 0; i < count; i++) {
      const a = left[i];
      const b = right[i];
      const result = op === SUM ? a + b : op === MIN ? Math.min(a, b) : Math.max(a, b);
      out[i] = Number.isNaN(result) ? NaN : result;
    }
  }
}

class FunctionReduction implements Reduction {
  readonly op: number = FUNCTION_OP;

  constructor(
    readonly type: ElementType,
    private readonly collective: Collective,
    private readonly apply: (a: unknown, b: unknown) => never,
  ) {}

  combine(out: TypedArray, left: TypedArray, right: TypedArray): void {
    const { apply } = this;
    this.collective.attempt(() => {
      for (let i = 0; i < out.length; i++) out[i] = apply(left[i], right[i]);
    });
  }
}

function changedBuffer(): HawserError {
  return new HawserError('HAWSER_BUFFER_DETACHED', 'an array was transferred or resized during a reduction');
}

const BUILT_IN: readonly (readonly (Reduction | undefined)[])[] = ELEMENT_TYPES.map((type) =>
  NAMED_OPS.map((name, op) => {
    if (isBitwise(name) && type.name.startsWith('Float')) return undefined;
    const frequent = FREQUENT_TYPES.includes(type.name) && [SUM, MIN, MAX].includes(op);
    return frequent ? new FrequentReduction(type, op) : new NativeReduction(type, op);
  }),
);

export function reductionFor(collective: Collective, type: ElementType, op: unknown): Reduction {
  const number = opNumber(collective, op);
  if (number === FUNCTION_OP) return new FunctionReduction(type, collective, op as () => never);
  return (
    BUILT_IN[type.id][number] ?? refuseArgument(collective, `op '${op}' takes integers, not a ${type.name}`)
  );
}
