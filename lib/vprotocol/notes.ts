// The vprotocol's own messages, which travel in negative contexts.
import { convertorOf, NO_DATA } from '../data/convertor.js';
import { BUFFER_SIGNATURE, type Pml, SendMode } from '../pml/pml.js';
import { NumberSet } from './number-set.js';

/** An envelope alone, which takes its place in the order: the next `stamp` messages of flow `tag` will not come. */
export const SKIP_CONTEXT = -1;
/** A set of message numbers for each flow. The tag is a NoteKind. */
export const NOTE_CONTEXT = -2;

export const enum NoteKind {
  /** These messages of yours are in my checkpoint: free them. */
  Covered,
  /** Your earlier incarnations sent me these. */
  Seen,
  /** Tell me when your program has finished. */
  Ask,
  /** It has, everything that it sent you is ahead of this, and it took these of yours. */
  Finished,
  /** My checkpoint has done with these flows, and so has yours: forget them. */
  Retired,
}

export type Note = Map<number, NumberSet>;

const MAX_SKIP = 0x7fffffff;

export function sendSkip(pml: Pml, peer: number, flow: number, count: number): void {
  for (let left = count; left > 0; left -= MAX_SKIP) {
    const step = Math.min(left, MAX_SKIP);
    pml.send(NO_DATA, peer, SKIP_CONTEXT, flow, BUFFER_SIGNATURE, SendMode.Standard, step);
  }
}

/** Calls back once the peer, from inside its progress, has seen everything sent before. */
export function sendPing(pml: Pml, peer: number, then: () => void): void {
  pml.send(NO_DATA, peer, SKIP_CONTEXT, 0, BUFFER_SIGNATURE, SendMode.Synchronous, 0)!.whenDone(then);
}

/** A note is 64-bit floats: for each flow, its id, a count, and that many bounds. */
export function sendNote(pml: Pml, peer: number, kind: NoteKind, note: Note): void {
  const words = Float64Array.from(
    [...note].flatMap(([flow, { bounds }]) => [flow, bounds.length, ...bounds]),
  );
  pml.send(convertorOf(words), peer, NOTE_CONTEXT, kind, BUFFER_SIGNATURE, SendMode.Standard, 0);
}

/** Undefined if the bytes are no note. */
export function parseNote(bytes: Uint8Array): Note | undefined {
  if (bytes.length % Float64Array.BYTES_PER_ELEMENT !== 0) return undefined;
  const words = new Float64Array(new Uint8Array(bytes).buffer);
  if (!words.every((word) => Number.isSafeInteger(word) && word >= 0)) return undefined;
  const note: Note = new Map();
  for (let at = 0; at < words.length;) {
    const end = at + 2 + words[at + 1];
    if (!(end <= words.length)) return undefined;
    const bounds = words.subarray(at + 2, end);
    if (bounds.length % 2 !== 0 || bounds.some((bound, i) => bound <= bounds[i - 1])) return undefined;
    note.set(words[at], new NumberSet(bounds));
    at = end;
  }
  return note;
}
