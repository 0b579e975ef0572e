// Writes or reads each seeded case, on as many ranks as it names.
import assert from 'node:assert/strict';
import { arrayInfo, strided, subarray } from 'hawser';
import { play } from '../../api/programs/scene.js';
import { bytesOf } from '../../support/pattern.js';
import { casesOf, CLASSES, contentsOf, cutOut, product } from '../cases.js';

/** Zeroed room for a box, and the array that it lies in. */
function hold(holder, Type, size) {
  const length = product(size);
  const bytes = length * Type.BYTES_PER_ELEMENT;
  const whole = (array) => ({ array, data: array });
  if (holder === 'shared') return whole(new Type(new SharedArrayBuffer(bytes)));
  if (holder === 'resizable') return whole(new Type(new ArrayBuffer(bytes, { maxByteLength: bytes + 8 })));
  if (holder === 'strided') {
    const array = new Type(2 * length);
    return { array, data: strided(array, { blocks: length, blockLength: 1, stride: 2 }) };
  }
  if (holder === 'plain' || size.length === 0) return whole(new Type(length + 1).subarray(1));
  const shape = size.map((extent) => extent + 1);
  const array = new Type(product(shape));
  return { array, data: subarray(array, { shape, start: size.map(() => 1), size }) };
}

function invoke(comm, name, form, ...args) {
  if (form === 'Sync') return comm[`${name}Sync`](...args);
  return form === 'await' ? comm[name](...args) : comm[name](...args).waitSync();
}

await play({
  async all(world, seed, count) {
    const comms = [];
    for (let ranks = 1; ranks <= world.size; ranks++)
      comms[ranks] = await world.split(world.rank < ranks ? 0 : undefined);
    let done = 0;
    for (const direction of ['write', 'read']) {
      for (const each of casesOf(direction, seed, Number(count), 'Float16Array' in globalThis)) {
        const { file, shape, ranks } = each;
        // The world has a board from the start.
        const comm = ranks.length === world.size ? world : comms[ranks.length];
        if (comm === undefined) continue;
        const { holder, form } = ranks[comm.rank];
        const box = { shape, ...ranks[comm.rank].box };
        const Type = globalThis[CLASSES[each.code]];
        const filled = hold(holder, Type, box.size);
        const own = cutOut(contentsOf(each), box, Type.BYTES_PER_ELEMENT);
        comm.sendrecvSync(own, comm.rank, filled.data, comm.rank);
        if (direction === 'write') {
          await invoke(comm, 'writeArray', form, file, filled.data, box);
        } else {
          const { array, data } = hold(holder, Type, box.size);
          await invoke(comm, 'readArray', form, file, data, box);
          assert.ok(Buffer.compare(bytesOf(array), bytesOf(filled.array)) === 0, JSON.stringify(each));
        }
        assert.deepEqual(await arrayInfo(file), { shape, type: Type });
        done++;
      }
    }
    return done;
  },
});
