import type { Convertor } from '../../data/convertor.js';
import { decode, decodeCopy, encode } from '../../values/codec.js';
import { fromMessage, toMessage } from '../../values/message.js';
import type { Slice } from '../schedule.js';
import { FUNCTION_OP } from './op.js';
import type { Reduction } from './reduction.js';
import type { Combiner } from './scalar.js';

/** An operator on values, each a whole slot. It gets copies, so it may change its operands. */
export class ValueReduction implements Reduction {
  readonly type: number = 0;
  readonly op: number = FUNCTION_OP;
  /** The messages that this rank has made, whose arrays may be the program's. */
  private readonly own: Set<Convertor> = new Set();

  constructor(private readonly apply: Combiner) {}

  messageOf(value: unknown): Convertor {
    const message = toMessage(encode(value));
    this.own.add(message);
    return message;
  }

  /** Undefined for a slot that nothing has filled. */
  valueIn(message: Convertor): unknown {
    if (message.parts === undefined) return undefined;
    return (this.own.has(message) ? decodeCopy : decode)(fromMessage(message.parts));
  }

  combine(slots: Convertor[], out: Slice, left: Slice, right: Slice): void {
    const { apply } = this;
    const result = apply(this.valueIn(slots[left.slot]), this.valueIn(slots[right.slot]));
    this.own.delete(slots[out.slot]);
    slots[out.slot] = this.messageOf(result);
  }
}
