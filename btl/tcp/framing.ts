// A frame on the stream, in 32-bit words: the payload's length, a check on that, the header, and then the payload
// after enough padding to end on a word. The PML's CRC guards the rest, but only this check keeps frames in step.
import { HEADER_WORDS } from '../btl.js';

export const PREFIX_WORDS = 2;
export const PREFIX_BYTES = PREFIX_WORDS * 4;
export const HEAD_BYTES = (PREFIX_WORDS + HEADER_WORDS) * 4;
/** The most that --tcp-max-send-size allows, since the peer's may differ from ours. */
export const LONGEST_PAYLOAD = 2 ** 22;

// A prefix alone, with one of these as its length.
/** Gives the kernel something to have acknowledged. */
export const PING = -1;
/** The sender is closing on purpose. */
export const GOODBYE = -2;

/** One to one, so damage to either word alone always shows. */
export function checkOf(length: number): number {
  return Math.imul(length ^ 0x48617773, 0x9e3779b1);
}

export function frameBytes(length: number): number {
  return HEAD_BYTES + ((length + 3) & ~3);
}
