import {
  chmodSync,
  closeSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { waitAll } from 'hawser';
import { peakMegabytes, play } from '../../api/programs/scene.js';
import { npy } from '../support.js';
import { baseIn, columns, errorOf, stretch } from './common.js';

/** The kernel's counts of what a thread, or the process, has read and written. */
function meter(whose) {
  const now = () =>
    Object.fromEntries(
      readFileSync(`/proc/${whose}/io`, 'utf8')
        .trim()
        .split('\n')
        .map((line) => line.split(': ')),
    );
  const before = now();
  return (name) => now()[name] - before[name];
}

await play({
  async outstanding(world) {
    const [first, second] = [columns(world, 2 ** 15, 8, 1), stretch(world, 2 ** 18, 2)];
    const [a, b] = [first, second].map(({ data }) => new Float64Array(data.length));
    const calls = [
      world.writeArray('a.npy', first.data, first.box),
      world.readArray('a.npy', a, first.box),
      world.writeArray('a.npy', second.data, second.box),
      world.readArray('a.npy', b, second.box),
    ];
    // Nothing here lets the event loop run.
    const sum = world.allreduceValueSync(1, 'sum');
    while (!calls[3].test());
    await waitAll(calls);
    const same = (left, right) => left.every((value, index) => value === right[index]);
    return { sum, read: [same(a, first.data), same(b, second.data)], base: baseIn('a.npy') };
  },

  async names(world) {
    const { box, data } = stretch(world, 4, 7);
    const long = `${'é'.repeat(125)}.npy`;
    mkdirSync('deep');
    symlinkSync('deep/real.npy', 'link.npy');
    await world.writeArray('link.npy', data, box);
    chmodSync('deep/real.npy', 0o640);
    await world.writeArray(
      'link.npy',
      data.map((value) => value + 1),
      box,
    );
    await world.writeArray(long, data, box);
    await world.writeArray('bytes.npy', Uint8ClampedArray.of(1, 2, 3, 4), box);
    const bytes = new ArrayBuffer(4);
    await world.readArray('bytes.npy', new DataView(bytes), box);
    return {
      link: lstatSync('link.npy').isSymbolicLink(),
      mode: statSync('link.npy').mode & 0o777,
      bases: [baseIn('deep/real.npy'), baseIn(long)],
      bytes: [...new Uint8Array(bytes)],
      option: await errorOf(() => world.writeArray(long, data, box, { colour: 'red' })),
    };
  },

  async costs(world) {
    const { box, data } = columns(world, 2 ** 21, 4);
    const peak = peakMegabytes();
    const all = meter('self');
    world.writeArraySync('a.npy', data, box);
    world.readArraySync('a.npy', data, box);
    const sync = { written: all('wchar'), read: all('rchar'), calls: all('syscw') + all('syscr') };
    const main = meter('thread-self');
    await world.writeArray('a.npy', data, box);
    await world.readArray('a.npy', data, box);
    const onEventLoop = main('wchar') + main('rchar');
    return { bytes: data.byteLength, ...sync, onEventLoop, grownMegabytes: peakMegabytes() - peak };
  },

  // The zeros are never touched, so they take no memory.
  async writeHuge(world) {
    const lengths = [2 ** 29 + 5, 2 ** 18];
    const box = {
      shape: [lengths[0] + lengths[1]],
      start: [world.rank * lengths[0]],
      size: [lengths[world.rank]],
    };
    const data = new Float64Array(box.size[0]);
    data[0] = 1 + 2 * world.rank;
    data[data.length - 1] = 2 + 2 * world.rank;
    await world.writeArray('huge.npy', data, box);
    const fd = openSync('huge.npy');
    const value = new Float64Array(1);
    const at = (index) => readSync(fd, value, 0, 8, 128 + 8 * index) && value[0];
    return [at(box.start[0]), at(box.start[0] + data.length - 1)];
  },

  async readHuge(world) {
    const side = 2 ** 17;
    const results = [];
    for (const order of ['False', 'True']) {
      const header = npy(`{'descr': '<u2', 'fortran_order': ${order}, 'shape': (${side}, ${side})}`);
      if (world.rank === 0) {
        writeFileSync(order, header);
        truncateSync(order, header.length + 2 * side * side);
        const fd = openSync(order, 'r+');
        writeSync(fd, Uint16Array.of(1, 2), 0, 4, header.length + 2 * (side * (side - 1) - 2));
        writeSync(fd, Uint16Array.of(3, 4), 0, 4, header.length + 2 * (side * side - 2));
        closeSync(fd);
      }
      await world.barrier();
      const into = new Uint16Array(2);
      await world.readArray(order, into, {
        shape: [side, side],
        start: [side - 2, side - 2 + world.rank],
        size: [2, 1],
      });
      results.push([...into]);
    }
    return results;
  },
});
