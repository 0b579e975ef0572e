import assert from 'node:assert/strict';
import { runInNewContext } from 'node:vm';
import { ANY_SOURCE, ANY_TAG, NO_RANK } from 'hawser';
import { outcomeOf, play } from './scene.js';

class Samples extends Float32Array {}
class Sized extends Float32Array {
  constructor(length) {
    super(Number(length) || 0);
  }
}

const TYPES = [
  Uint8Array,
  Int16Array,
  Float64Array,
  BigInt64Array,
  Buffer,
  Samples,
  runInNewContext('Int32Array'),
];
const LENGTHS = [0, 8, 72, 4096, 2 ** 20];
const bytesOf = (length) => new Uint8Array(length).map((_, index) => index % 251);

await play({
  async types(world) {
    // Ranks are swapped here, so that a source given in the world's numbers would show.
    const comm = await world.split(0, -world.rank);
    let received = 0;
    for (const type of TYPES) {
      for (const [tag, length] of LENGTHS.entries()) {
        for (const call of ['recvArray', 'recvArraySync']) {
          if (comm.rank === 0) {
            await comm.send(bytesOf(length), 1, tag);
            continue;
          }
          const { array, ...envelope } = await comm[call](type);
          assert.deepEqual(envelope, { source: 0, tag });
          assert.equal(Object.getPrototypeOf(array), type.prototype);
          assert.deepEqual([array.byteOffset, array.byteLength], [0, length]);
          assert.deepEqual(new Uint8Array(array.buffer), bytesOf(length));
          received++;
        }
      }
    }
    return received;
  },

  /** With a probe and a receive, each of these would size its array for the first message. */
  async racing(world) {
    const receives = [1, 2, 3].map(() => world.recvArray(Int32Array, ANY_SOURCE));
    for (const length of [5, 50_000, 1]) await world.send(new Int32Array(length), 0);
    return (await Promise.all(receives)).map(({ array }) => array.length);
  },

  async errors(world) {
    for (const call of ['recvArray', 'recvArraySync']) {
      const refuses = (args, code, message = /./) =>
        assert.rejects(async () => world[call](...args), { code, message });
      await world.send(new Uint8Array(12), 0, 3);
      for (const type of [
        undefined,
        'float64',
        Array,
        DataView,
        ArrayBuffer,
        new Int8Array(1),
        () => {},
        Sized,
      ])
        await refuses([type], 'HAWSER_INVALID_ARGUMENT', /typed array/);
      await refuses([Int8Array, 5], 'HAWSER_INVALID_RANK');
      await refuses(
        [Int8Array, 0, 4, { timeoutMs: 1 }],
        'HAWSER_TIMEOUT',
        /recvArray from rank 0 with tag 4/,
      );
      await refuses([Float64Array], 'HAWSER_TYPE_MISMATCH', /tag 3 has 12 bytes.*Float64Array's 8-byte/);
      await world.sendValue(new Int8Array(1), 0);
      await refuses([Int8Array], 'HAWSER_TYPE_MISMATCH', /is a value/);
      assert.deepEqual(await world[call](Int8Array, NO_RANK), {
        array: new Int8Array(0),
        source: NO_RANK,
        tag: ANY_TAG,
      });
    }
    const controller = new AbortController();
    const aborted = world.recvArray(Int8Array, 0, 0, { signal: controller.signal });
    controller.abort({ code: 'enough' });
    world.sendSync(Int8Array.of(9), 0);
    return [await outcomeOf(() => aborted), world.recvArraySync(Int8Array).array[0]];
  },
});
