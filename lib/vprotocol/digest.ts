// A message's stamp is a digest of it and of every earlier message in its lane, so one stamp vouches for them all.

/** One step of a hash. For a given word it is a bijection, so a difference between two sums never fades. */
export function mix(sum: number, word: number): number {
  const product = Math.imul(sum ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/** What travels with a message: the chained digest, whose lowest bit says that the send is synchronous. */
export function stampOf(chain: number, synchronous: boolean): number {
  return synchronous ? chain | 1 : chain & ~1;
}

/**
 * A lane is a series of messages from one rank to another that is the same in every run. The program's own sends
 * make one. Collectives send from inside progress, in no fixed order with those, so each of their contexts makes another.
 */
export function laneOf(context: number): number {
  return context & 1 ? context : 0;
}

/** Names a message among all those to, or all those from, other ranks. */
export function keyOf(peer: number, context: number, number: number): string {
  return `${peer}:${laneOf(context)}:${number}`;
}

/** A message up to this long is summed in JavaScript, since a native call would cost more. */
export const SHORT_BYTES = 128;

export function shortSum(bytes: Uint8Array, offset: number, length: number): number {
  const end = offset + length;
  let sum = 0;
  let at = offset;
  for (; at + 4 <= end; at += 4) {
    sum = mix(sum, bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24));
  }
  for (; at < end; at++) sum = mix(sum, bytes[at]);
  return sum;
}
