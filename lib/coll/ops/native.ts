import { nativeModule } from '../../base/addon.js';
import type { TypedArray } from '../../data/typed-array.js';

interface NativeReduce {
  /** `op` indexes NAMED_OPS. Does nothing, and gives false, unless the arrays agree in type and length. */
  combine(op: number, out: TypedArray, left: TypedArray, right: TypedArray): boolean;
}

export const native: NativeReduce = nativeModule('reduce');
