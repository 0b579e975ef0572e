// A state as a list of arrays, which is how recovery keeps one: its body, its table, and then its bytes.
import { copyBytes } from '../base/bytes.js';
import { MAX_REUSED_BYTES } from '../base/slab.js';
import { MIN_APART_BYTES } from './codec.js';
import type { Encoded } from './format.js';
import { type ByteSource, loadBuffers } from './memory.js';
import { reviveState, saveState, type StateOptions } from './state.js';
import type { Classes } from './traits.js';
import { Writer } from './writer.js';

const joiner = new Writer();

/** The state's large arrays are among the result uncopied, so store it before the program goes on. */
export function encodeState(state: unknown, options?: StateOptions): Encoded {
  const { body, table, pieces } = saveState(state, options);
  const list = [body, table];
  let joined = 0;
  const endRun = (): void => {
    if (joined > 0) list.push(joiner.take());
    joined = 0;
  };
  try {
    for (const piece of pieces) {
      if (piece.length >= MIN_APART_BYTES) {
        endRun();
        list.push(piece);
      } else {
        joiner.raw(piece);
        if ((joined += piece.length) >= MAX_REUSED_BYTES / 2) endRun();
      }
    }
  } finally {
    endRun();
  }
  return list;
}

class ListSource implements ByteSource {
  private index: number = 0;
  private at: number = 0;

  constructor(private readonly list: Encoded) {}

  fill(into: Uint8Array): void {
    for (let done = 0; done < into.length;) {
      const bytes = this.list[this.index];
      const length = Math.min(bytes.length - this.at, into.length - done);
      copyBytes(bytes, this.at, into, done, length);
      done += length;
      if ((this.at += length) === bytes.length) [this.index, this.at] = [this.index + 1, 0];
    }
  }

  adopt(length: number): ArrayBufferLike | undefined {
    const bytes = this.list[this.index] as Uint8Array | undefined;
    if (this.at > 0 || bytes?.length !== length || bytes.buffer.byteLength !== length) return undefined;
    this.index++;
    return bytes.buffer;
  }
}

/** The state may take over the buffers of the arrays. */
export function decodeState([body, table, ...list]: Encoded, classes?: Classes): unknown {
  return reviveState({ body, buffers: loadBuffers(table, new ListSource(list)) }, classes);
}
