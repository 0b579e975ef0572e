// The timing choices that a rank logs, and their bytes.
import { NO_BYTES } from '../base/bytes.js';

export const enum EventKind {
  /** Up to this call, every test with no event of its own missed, and no unlogged promise settled. */
  Reached,
  /** A receive took a message: its source and its ordinal. */
  Matched,
  /** A probe saw a message: its source, ordinal, tag and length. */
  Probed,
  /** A test succeeded: the indexes that it gave. */
  Tested,
  /** A wait for any or some requests ended: the indexes that it gave. */
  Selected,
  /** The program cancelled or aborted the operation: how many calls it had made by then. */
  Withdrawn,
  /** The operation timed out, or its peer had finished. The bytes are the error's code and message. A send has a 1 if that was at once. */
  Failed,
  /** The program went on, from a later task, while this promise was its only one. */
  Overtaken,
  /** A promise settled: how many calls the program had made by then. */
  Settled,
  /** What `logged` gave, in the bytes. */
  Value,
  /** As `Failed`, for a send within a collective, which has no call of its own: its peer, context and number. */
  Undelivered,
  /** Output left after this call. Unlike the rest, it says nothing of how the calls before it ended. */
  Printed,
}

export interface LoggedEvent {
  readonly kind: EventKind;
  /** The number of the program's call that the event is about. */
  readonly call: number;
  readonly values: readonly number[];
  readonly bytes: Uint8Array;
}

// An event is 64-bit floats: kind, call, count of values, count of bytes, the values. Its bytes follow, padded.
const HEADER_WORDS = 4;
const WORD = Float64Array.BYTES_PER_ELEMENT;
const BATCH_WORDS = 512;

/** Collects events until they are handed to the store. */
export class EventBatch {
  private words: Float64Array = new Float64Array(BATCH_WORDS);
  private used: number = 0;

  add(kind: EventKind, call: number, values: readonly number[], bytes: Uint8Array): void {
    const start = this.used;
    const bytesAt = start + HEADER_WORDS + values.length;
    this.used = bytesAt + Math.ceil(bytes.length / WORD);
    if (this.used > this.words.length) {
      const larger = new Float64Array(this.used + BATCH_WORDS);
      larger.set(this.words);
      this.words = larger;
    }
    const { words } = this;
    words[start] = kind;
    words[start + 1] = call;
    words[start + 2] = values.length;
    words[start + 3] = bytes.length;
    for (let index = 0; index < values.length; index++) words[start + HEADER_WORDS + index] = values[index];
    if (bytes.length > 0) new Uint8Array(words.buffer).set(bytes, bytesAt * WORD);
  }

  /** Empties the batch. The result is valid until the next `add`. */
  take(): Uint8Array {
    const bytes = new Uint8Array(this.words.buffer, 0, this.used * WORD);
    this.used = 0;
    if (this.words.length > BATCH_WORDS) this.words = new Float64Array(BATCH_WORDS);
    return bytes;
  }
}

export function* eventsIn(batch: Uint8Array): Generator<LoggedEvent> {
  const view = new DataView(batch.buffer, batch.byteOffset, batch.length);
  let at = 0;
  const word = (): number => view.getFloat64((at += WORD) - WORD, true);
  while (at < batch.length) {
    const kind = word();
    const call = word();
    const values = new Array<number>(word());
    const length = word();
    for (let index = 0; index < values.length; index++) values[index] = word();
    yield { kind, call, values, bytes: length === 0 ? NO_BYTES : batch.subarray(at, at + length) };
    at += Math.ceil(length / WORD) * WORD;
  }
}
