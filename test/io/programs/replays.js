// Programs whose ranks are killed. Under doomed.js they die in their sends.
import { existsSync, linkSync, readdirSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { arrayInfoSync, checkpoint, restore, stats } from 'hawser';
import { play } from '../../api/programs/scene.js';
import { baseIn, columns, errorOf, limitFiles, stretch } from './common.js';

const FILE = 'field.npy';
const firstRun = () => stats().restarts === 0;
const die = () => process.kill(process.pid, 'SIGKILL');

await play({
  /** Each step reads the file, adds one and replaces it. */
  async count(world, steps) {
    const first = columns(world, 2 ** 14, 8);
    await world.writeArray(FILE, first.data, first.box);
    await world.readArray(FILE, first.data, first.box);
    const state = (await restore()) ?? { step: 0 };
    while (state.step < Number(steps)) {
      const form = state.step % 2 ? 'Sync' : '';
      const { box } = first;
      const [rows, width] = arrayInfoSync(FILE).shape;
      const slab = {
        shape: box.shape,
        start: [(world.rank * rows) / world.size, 0],
        size: [rows / world.size, width],
      };
      const own = state.step % 3 ? box : slab;
      const data = new Float64Array(first.data.length);
      await world[`readArray${form}`](FILE, data, own);
      await world[`writeArray${form}`](
        FILE,
        data.map((value) => value + 1),
        own,
      );
      if (++state.step % (2 + world.rank) === 0) await checkpoint(state);
    }
    return baseIn(FILE);
  },

  /** Every rank dies after a write that succeeded and one that failed, and would now find the opposite. */
  async outcomes(world) {
    const { box, data } = stretch(world, 2 ** 18);
    const limit = (failing) => limitFiles(world.rank === 1 && failing ? 2 ** 21 : 'unlimited');
    limit(!firstRun());
    const errors = [await errorOf(() => world.writeArraySync(FILE, data, box))];
    limit(firstRun());
    errors.push(await errorOf(() => world.writeArray('failed.npy', data, box)));
    limit(false);
    errors.push(await errorOf(() => world.readArray('witness.npy', data, box)));
    errors.push(await errorOf(() => arrayInfoSync('witness.npy')));
    await world.barrier();
    if (firstRun() && world.rank === 0) linkSync(FILE, 'witness.npy');
    await world.barrier();
    if (firstRun()) die();
    return {
      errors,
      sameFile: statSync(FILE).ino === statSync('witness.npy').ino,
      files: readdirSync('.').sort(),
    };
  },

  /** The first rank dies when it has renamed the draft, and before that is logged. */
  async renamed(world) {
    const { box, data } = columns(world, 4, 2, 5);
    const writing = world.writeArray(FILE, data, box);
    // Each test runs one system call at most, on another thread.
    while (!writing.test()) if (world.rank === 0 && firstRun() && existsSync(FILE)) die();
    return baseIn(FILE);
  },

  async changed(world) {
    const { box, data } = stretch(world, 4);
    await world.writeArray(FILE, data, box);
    await world.readArray(FILE, data, box);
    if (world.rank === 1 && firstRun()) {
      writeFileSync('other', 'something else');
      renameSync('other', FILE);
      die();
    }
  },
});
