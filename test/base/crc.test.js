import fc from 'fast-check';
import t from 'tap';
import { crc32c, crc32cOfFrame, crcImplementation } from '../../dist/lib/base/crc.js';
import { pattern } from '../support/pattern.js';

function bitByBit(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc;
}

t.test('gives the check value of CRC-32C', async (t) => {
  t.equal(crc32c(0, Buffer.from('123456789'), 0, 9), 0xe3069283 | 0);
  t.match(crcImplementation(), /^(ISA-L|CPU instruction|table)$/);
});

t.test('a sum in two parts equals the definition', async (t) => {
  const bytes = pattern(12_000, 1);
  const property = fc.property(fc.nat(99), fc.nat(100), fc.nat(5000), (offset, first, second) => {
    const sum = crc32c(crc32c(0, bytes, offset, first), bytes, offset + first, second);
    return sum === bitByBit(bytes.subarray(offset, offset + first + second));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});

t.test("a frame's sum is that of its header and its payload", async (t) => {
  const bytes = pattern(400, 3);
  const words = new Int32Array(bytes.buffer);
  const property = fc.property(fc.nat(9), fc.nat(24), fc.nat(99), fc.nat(80), (at, count, offset, length) => {
    const whole = [...bytes.subarray(4 * at, 4 * (at + count)), ...bytes.subarray(offset, offset + length)];
    return crc32cOfFrame(words, at, count, bytes, offset, length) === bitByBit(whole);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});

t.test('counts bytes in any typed array, and past 2^31', async (t) => {
  const words = Int32Array.of(1, 2, 3).subarray(1);
  t.equal(crc32c(0, words, 4, 4), bitByBit([3, 0, 0, 0]));
  const header = new Int32Array(pattern(100, 2).buffer);
  for (const [offset, length] of [
    [4, 40],
    [0, 100],
    [1, 8],
    [4, 7],
  ]) {
    t.equal(crc32c(0, header, offset, length), bitByBit(new Uint8Array(header.buffer, offset, length)));
  }
  const huge = new Uint8Array(2 ** 31 + 16);
  huge.set([1, 2, 3], 2 ** 31 + 5);
  t.equal(crc32c(0, huge, 2 ** 31 + 5, 3), bitByBit([1, 2, 3]));
});

t.test('refuses a range outside the array', async (t) => {
  for (const [offset, length] of [
    [0, 9],
    [8, 1],
    [-1, 2],
    [2, -1],
    [2 ** 53, 1],
  ]) {
    t.throws(() => crc32c(0, new Uint8Array(8), offset, length), RangeError);
  }
});
