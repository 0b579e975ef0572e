// A round's work on the board, laid out as `board_round` in csrc/board/board.h.
import { addressOf } from '../base/alloc.js';
import type { Convertor } from '../data/convertor.js';
import { type Awaits, native } from './native.js';

const { run, running } = native;

/** Indexes of 32-bit words. */
const enum Word {
  Tag,
  Signature,
  Fresh,
  Spins,
  Type,
  Op,
  InPlace,
  Outcome = 12,
  Culprit,
}

/** Indexes of doubles, and how many each entry takes. */
const enum Double {
  Expected = 7,
  FoundSignature = 9,
  FoundLength,
  Board,
  Slots,
  PerSlot = 2,
  PerTransfer = 5,
  PerOperand = PerSlot,
}

/** Bytes of one of a call's buffers. */
export interface Slice {
  readonly slot: number;
  readonly offset: number;
  readonly length: number;
}

/** A put's operands are its readers. A take's or a copy's are members and slices, reduced from the left. */
export interface Transfer {
  readonly slice: Slice;
  readonly operands: readonly (number | Slice)[];
}

export interface Transfers {
  readonly puts: readonly Transfer[];
  readonly takes: readonly Transfer[];
  readonly copies: readonly Transfer[];
  /** Whether a take overwrites what a put reads. */
  readonly inPlace: boolean;
}

/** As csrc/reduce/reduce.h numbers them. */
export interface Operator {
  readonly type: number;
  readonly op: number;
}

/** A chunk that was not what a take expected. */
export interface ForeignChunk {
  readonly member: number;
  readonly signature: number;
  readonly length: number;
  readonly expected: number;
}

/** It holds its own progress, so it runs for one call at a time. */
export class BoardRound {
  private readonly doubles: Float64Array;
  private readonly words: Int32Array;
  private readonly address: number;
  /** The call's slots that it uses. */
  private readonly slots: number[] = [];

  constructor(board: number, { puts, takes, copies, inPlace }: Transfers) {
    const transfers = [...puts, ...takes, ...copies];
    let operandCount = 0;
    for (const { slice, operands } of transfers) {
      this.indexOf(slice);
      for (const operand of operands) if (typeof operand !== 'number') this.indexOf(operand);
      operandCount += operands.length;
    }
    const transfersAt = Double.Slots + this.slots.length * Double.PerSlot;
    this.doubles = new Float64Array(
      transfersAt + transfers.length * Double.PerTransfer + operandCount * Double.PerOperand,
    );
    this.words = new Int32Array(this.doubles.buffer);
    this.address = addressOf(new Uint8Array(this.doubles.buffer), 0, 1);
    this.doubles[Double.Board] = board;
    this.words.set(
      [Number(inPlace), this.slots.length, puts.length, takes.length, copies.length],
      Word.InPlace,
    );
    this.writeTransfers(transfers, puts.length, transfersAt);
  }

  get foreign(): ForeignChunk {
    const { doubles } = this;
    return {
      member: this.words[Word.Culprit],
      signature: doubles[Double.FoundSignature],
      length: doubles[Double.FoundLength],
      expected: doubles[Double.Expected],
    };
  }

  /** Readies it for a call. False if a slot has lost its memory, which the caller checks before each later `run`. */
  begin(
    tag: number,
    signature: number,
    operator: Operator | undefined,
    slots: readonly Convertor[],
  ): boolean {
    const { doubles, words, slots: used } = this;
    for (let index = 0; index < used.length; index++) {
      const data = slots[used[index]];
      if (!data.intact()) return false;
      doubles[Double.Slots + index * Double.PerSlot] = data.address();
      doubles[Double.Slots + index * Double.PerSlot + 1] = data.layoutAddress();
    }
    words[Word.Tag] = tag;
    words[Word.Signature] = signature;
    words[Word.Fresh] = 1;
    if (operator !== undefined) {
      words[Word.Type] = operator.type;
      words[Word.Op] = operator.op;
    }
    return true;
  }

  /** Gives bits of `Outcome`. */
  run(spins: number): number {
    this.words[Word.Spins] = spins;
    running[0] = this.address;
    run();
    return this.words[Word.Outcome];
  }

  arm(): void {
    native.arm(this.doubles);
  }

  awaits(member: number): Awaits {
    return native.awaits(this.doubles, member);
  }

  private indexOf({ slot }: Slice): number {
    const index = this.slots.indexOf(slot);
    return index < 0 ? this.slots.push(slot) - 1 : index;
  }

  private writeTransfers(transfers: readonly Transfer[], puts: number, start: number): void {
    const { doubles, words } = this;
    const operandsAt = start + transfers.length * Double.PerTransfer;
    // A mailbox keeps its order, so two transfers between the same members go one after the other.
    const lastWith = new Map<number, number>();
    let count = 0;
    transfers.forEach(({ slice, operands }, index) => {
      if (index === puts) lastWith.clear();
      const first = count;
      let after = -1;
      for (const operand of operands) {
        const at = operandsAt + count++ * Double.PerOperand;
        if (typeof operand !== 'number') {
          doubles[at] = operand.offset;
          words.set([-1, this.indexOf(operand)], 2 * (at + 1));
          continue;
        }
        words[2 * (at + 1)] = operand;
        after = Math.max(after, lastWith.get(operand) ?? -1);
        lastWith.set(operand, index);
      }
      const at = start + index * Double.PerTransfer;
      doubles.set([slice.offset, slice.length], at);
      words.set([this.indexOf(slice), first, operands.length, after], 2 * (at + 2));
    });
  }
}
