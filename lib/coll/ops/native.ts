import { nativeModule } from '../../base/addon.js';

interface NativeReduce {
  /** csrc/reduce/reduce.h numbers the types and operators. The operands are addresses. */
  combine(type: number, op: number, out: number, left: number, right: number, count: number): void;
}

export const native: NativeReduce = nativeModule('reduce');
