// A round's work on the board, laid out as `board_round` in csrc/board/board.h.
import type { Convertor } from '../data/convertor.js';
import { type Awaits, native } from './native.js';

const enum Header {
  Board,
  Tag,
  Signature,
  Fresh,
  Spins,
  Type,
  Op,
  InPlace,
  Slots,
  Puts,
  Takes,
  Copies,
  Level,
  Culprit,
  FoundTag,
  FoundSignature,
  FoundLength,
  Expected,
  End,
}

const SLOT_WORDS = 2;
const TRANSFER_WORDS = 7;
const OPERAND_WORDS = 3;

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

/** A chunk that was not what a take expected. */
export interface ForeignChunk {
  readonly member: number;
  readonly signature: number;
  readonly length: number;
  readonly expected: number;
}

/** It holds its own progress, so it runs for one call at a time. */
export class BoardRound {
  private readonly words: Float64Array;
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
    const transfersAt = Header.End + this.slots.length * SLOT_WORDS;
    const words = new Float64Array(
      transfersAt + transfers.length * TRANSFER_WORDS + operandCount * OPERAND_WORDS,
    );
    this.words = words;
    words[Header.Board] = board;
    words.set([Number(inPlace), this.slots.length, puts.length, takes.length, copies.length], Header.InPlace);
    this.writeTransfers(transfers, puts.length, transfersAt);
  }

  get foreign(): ForeignChunk {
    const { words } = this;
    return {
      member: words[Header.Culprit],
      signature: words[Header.FoundSignature],
      length: words[Header.FoundLength],
      expected: words[Header.Expected],
    };
  }

  /** Readies it for a call. The slots must be intact now, and before each `run`. */
  begin(tag: number, signature: number, type: number, op: number, slots: readonly Convertor[]): void {
    const { words, slots: used } = this;
    words[Header.Tag] = tag;
    words[Header.Signature] = signature;
    words[Header.Fresh] = 1;
    words[Header.Type] = type;
    words[Header.Op] = op;
    for (let index = 0; index < used.length; index++) {
      const data = slots[used[index]];
      words[Header.End + index * SLOT_WORDS] = data.address();
      words[Header.End + index * SLOT_WORDS + 1] = data.layoutAddress();
    }
  }

  /** Gives bits of `Outcome`. */
  run(spins: number): number {
    this.words[Header.Spins] = spins;
    return native.run(this.words);
  }

  arm(): void {
    native.arm(this.words);
  }

  awaits(member: number): Awaits {
    return native.awaits(this.words, member);
  }

  private indexOf({ slot }: Slice): number {
    const index = this.slots.indexOf(slot);
    return index < 0 ? this.slots.push(slot) - 1 : index;
  }

  private writeTransfers(transfers: readonly Transfer[], puts: number, start: number): void {
    const { words } = this;
    const operandsAt = start + transfers.length * TRANSFER_WORDS;
    // A mailbox keeps its order, so two transfers between the same members go one after the other.
    const lastWith = new Map<number, number>();
    let count = 0;
    transfers.forEach(({ slice, operands }, index) => {
      if (index === puts) lastWith.clear();
      const first = count;
      let after = -1;
      for (const operand of operands) {
        const at = operandsAt + count++ * OPERAND_WORDS;
        if (typeof operand !== 'number') {
          words.set([-1, this.indexOf(operand), operand.offset], at);
          continue;
        }
        words[at] = operand;
        after = Math.max(after, lastWith.get(operand) ?? -1);
        lastWith.set(operand, index);
      }
      const fields = [this.indexOf(slice), slice.offset, slice.length, first, operands.length, after];
      words.set(fields, start + index * TRANSFER_WORDS);
    });
  }
}
