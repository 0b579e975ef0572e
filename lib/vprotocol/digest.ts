// A message's stamp is a digest of it and of every earlier message in its flow, so one stamp vouches for them all.
import { mix } from '../base/hash.js';
import { checksumOfRange } from '../data/checksum.js';
import type { Convertor } from '../data/convertor.js';
import { repeatableLength } from '../values/format.js';
import { fromMessage } from '../values/message.js';
import type { Surroundings } from './surroundings.js';

/** What travels with a message: the chained digest, whose lowest bit says that the send is synchronous. */
export function stampOf(chain: number, synchronous: boolean): number {
  return synchronous ? chain | 1 : chain & ~1;
}

/**
 * A flow is a series of messages from one rank to another that is the same in every run. The program's own sends
 * make one. Collectives send from inside progress, in no fixed order with those, so each of their contexts makes another.
 */
export function flowOf(context: number): number {
  return context & 1 ? context : 0;
}

/** Names a message among all those to, or all those from, other ranks. */
export function keyOf(peer: number, context: number, number: number): string {
  return `${peer}:${flowOf(context)}:${number}`;
}

export function isSynchronous(stamp: number): boolean {
  return (stamp & 1) === 1;
}

/** A digest of one message. Equal values have equal digests, though the stacks of their errors may differ. */
export function digestOf(
  data: Convertor,
  context: number,
  tag: number,
  signature: number,
  around: Pick<Surroundings, 'checksum'>,
): number {
  const { parts, length } = data;
  const sum =
    parts !== undefined
      ? digestOfValue(parts, around)
      : mix(
          data.scatter === undefined
            ? around.checksum(0, data.bytes, 0, length)
            : checksumOfRange(data, 0, length, around),
          length,
        );
  return mix(mix(mix(sum, context), tag), signature);
}

function digestOfValue(parts: readonly Uint8Array[], around: Pick<Surroundings, 'checksum'>): number {
  const arrays = fromMessage(parts);
  let sum = 0;
  for (let index = 0; index < arrays.length; index++) {
    const count = index === 0 ? repeatableLength(arrays[0]) : arrays[index].length;
    sum = mix(around.checksum(sum, arrays[index], 0, count), count);
  }
  return sum;
}
