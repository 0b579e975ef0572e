// A frame on the stream, in 32-bit words: the payload's length, a check on that, the header, and then the payload
// after enough padding to end on a word. The PML's CRC guards the rest, but only this check keeps frames in step.
// A long frame has a CRC of its header after the header, so that a reader may act on that before the payload has come.
import { crc32c } from '../../lib/base/crc.js';
import { HEADER_WORDS } from '../btl.js';

export const PREFIX_WORDS = 2;
export const PREFIX_BYTES = PREFIX_WORDS * 4;
export const HEAD_WORDS = PREFIX_WORDS + HEADER_WORDS;
export const HEAD_BYTES = HEAD_WORDS * 4;
/** From here on, a copy costs more than the system call that avoids it. */
export const LONG_PAYLOAD = 32 * 1024;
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

/** For the long frame that begins at `words[at]`. */
export function headCrcOf(words: Int32Array, at: number): number {
  return crc32c(0, words, at * 4, HEAD_BYTES);
}

export function frameBytes(length: number): number {
  return (length < LONG_PAYLOAD ? HEAD_BYTES : HEAD_BYTES + 4) + ((length + 3) & ~3);
}
