import { deflateSync, gzipSync } from 'node:zlib';

const SIGNATURE = Buffer.from('89504e470d0a1a0a', 'hex');
const RGB_8_BITS = Buffer.from([8, 2, 0, 0, 0]);

/** A PNG of values from 0 to 1, which run from black through red and yellow to white. */
export function heatMap(values: Float64Array, width: number): Buffer {
  const height = values.length / width;
  const rowBytes = 1 + 3 * width;
  const rows = new Uint8ClampedArray(height * rowBytes);
  values.forEach((value, index) => {
    const at = Math.floor(index / width) * rowBytes + 1 + 3 * (index % width);
    for (let channel = 0; channel < 3; channel++) rows[at + channel] = 255 * (3 * value - channel);
  });
  return Buffer.concat([
    SIGNATURE,
    chunk('IHDR', Buffer.concat([word(width), word(height), RGB_8_BITS])),
    chunk('IDAT', deflateSync(rows)),
    chunk('IEND', Buffer.alloc(0)),
  ]);
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  // A gzip trailer holds the same CRC, and early releases of Node 20 have no zlib.crc32.
  const crc = gzipSync(body).subarray(-8).readUInt32LE();
  return Buffer.concat([word(data.length), body, word(crc)]);
}

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
