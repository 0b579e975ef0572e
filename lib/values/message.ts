// Fits an encoded value, which may have any number of arrays, into one message, which has at most MAX_PARTS.
import { HawserError } from '../base/errors.js';
import { NO_BYTES } from '../base/bytes.js';
import { type Convertor, convertorOfParts, MAX_PARTS } from '../data/convertor.js';

import type { Encoded } from './format.js';

// A message of exactly MAX_PARTS is a table, the longest arrays, and bins in which the rest are packed.
const BINS = 32;
const BIN_BYTES = 2 ** 32 - 1;
const FIRST_BIN = MAX_PARTS - BINS;
/** The table gives each array's part, offset and length. */
const COLUMNS = 3;

export function toMessage(encoded: Encoded): Convertor {
  if (encoded.length < MAX_PARTS) return convertorOfParts(encoded);
  const table = new Float64Array(encoded.length * COLUMNS);
  const parts: Uint8Array[] = [new Uint8Array(table.buffer)];
  const bins: Uint8Array[][] = [[]];
  let filled = 0;
  for (const index of [...encoded.keys()].sort((a, b) => encoded[b].length - encoded[a].length)) {
    const { length } = encoded[index];
    if (parts.length < FIRST_BIN) {
      table.set([parts.push(encoded[index]) - 1, 0, length], index * COLUMNS);
      continue;
    }
    if (filled + length > BIN_BYTES) {
      bins.push([]);
      filled = 0;
    }
    bins[bins.length - 1].push(encoded[index]);
    table.set([FIRST_BIN + bins.length - 1, filled, length], index * COLUMNS);
    filled += length;
  }
  if (bins.length > BINS) {
    throw new HawserError('HAWSER_INVALID_ARGUMENT', 'the value has too many large arrays for one message');
  }
  for (let bin = 0; bin < BINS; bin++) parts.push(bins[bin] ? Buffer.concat(bins[bin]) : NO_BYTES);
  return convertorOfParts(parts);
}

export function fromMessage(parts: readonly Uint8Array[]): Encoded {
  if (parts.length < MAX_PARTS) return parts;
  const table = new Float64Array(parts[0].buffer);
  let bytesLeft = parts.reduce((total, part) => total + part.length, 0);
  return Array.from({ length: table.length / COLUMNS }, (_, index) => {
    const [part, offset, length] = table.subarray(index * COLUMNS, (index + 1) * COLUMNS);
    const bytes = part < FIRST_BIN ? parts[part] : parts[part]?.subarray(offset, offset + length);
    if (bytes === undefined || (bytesLeft -= bytes.length) < 0)
      throw new HawserError(
        'HAWSER_TYPE_MISMATCH',
        'a value cannot be read: its table of arrays is malformed',
      );
    return part < FIRST_BIN ? bytes : new Uint8Array(bytes);
  });
}
