// The codec, as the calls of a communicator use it.
import { encode, type Encoded } from '../../values/codec.js';
import type { Collective } from '../collective.js';

export { byteLengthOf, decode, decodeCopy, encode, type Encoded } from '../../values/codec.js';

/** For a collective, which may send the value's arrays in a later round. */
export function encodeWatched(collective: Collective, value: unknown): Encoded {
  const encoded = encode(value);
  for (let index = 1; index < encoded.length; index++) collective.watch(encoded[index]);
  return encoded;
}
