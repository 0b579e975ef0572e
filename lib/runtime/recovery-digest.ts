// The digest that catches a program sending another value in its replay.
import { crc32c } from '../base/crc.js';
import { fromMessage } from '../comm/values/message.js';
import type { Parts } from '../data/convertor.js';
import { repeatableLength } from '../values/format.js';
import { mix } from '../vprotocol/digest.js';

/** Under recovery, every message in parts is one encoded value. */
export function valueDigest(parts: Parts): number {
  return fromMessage(parts.arrays).reduce((sum, bytes, index) => {
    const length = index === 0 ? repeatableLength(bytes) : bytes.length;
    return mix(mix(sum, crc32c(0, bytes, 0, length)), length);
  }, 0);
}
