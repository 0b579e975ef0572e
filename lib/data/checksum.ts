import { BOUNCE, type Convertor } from './convertor.js';

interface Summer {
  checksum(seed: number, bytes: Uint8Array, offset: number, length: number): number;
}

/** The checksum that a range of a message would have if it were one run, continued from `sum`. */
export function checksumOfRange(
  data: Convertor,
  offset: number,
  length: number,
  summer: Summer,
  sum: number = 0,
): number {
  for (let done = 0, size; done < length; done += size) {
    if (data.runsAverage(BOUNCE.length)) {
      const span = data.spanAt(offset + done, length - done);
      sum = summer.checksum(sum, span.bytes, span.offset, (size = span.length));
    } else {
      data.pack(offset + done, BOUNCE, 0, (size = Math.min(BOUNCE.length, length - done)));
      sum = summer.checksum(sum, BOUNCE, 0, size);
    }
  }
  return sum;
}
