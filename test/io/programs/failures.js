// Calls that must fail on every rank, and leave an earlier file as it was.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { finalize, indexed } from 'hawser';
import { play } from '../../api/programs/scene.js';
import { baseIn, columns, errorOf, limitFiles, stretch } from './common.js';

const FILE = 'field.npy';
/** Sockets are left out, since they come and go with the peers. */
const descriptors = () =>
  readdirSync('/proc/self/fd').filter(
    (fd) => statSync(`/proc/self/fd/${fd}`, { throwIfNoEntry: false })?.isSocket() === false,
  ).length;
const state = (folder = '.') => ({ base: baseIn(`${folder}/${FILE}`), files: readdirSync(folder).sort() });

async function untilDraft() {
  while (!existsSync(`.${FILE}.hawser`)) await setImmediate();
}

await play({
  async refusals(world, form) {
    const { rank } = world;
    const { box, data } = columns(world, 4, 2);
    const on = (culprit, wrong, right) => (rank === culprit ? wrong : right);
    const write = (path = FILE, array = data, changes = {}) =>
      world[`writeArray${form}`](path, array, { ...box, ...changes });
    const read = (path = FILE, array = data, changes = {}) =>
      world[`readArray${form}`](path, array, { ...box, ...changes });
    const limited = async (culprit, { box, data }) => {
      if (rank === culprit) limitFiles(2 ** 21);
      try {
        await write(FILE, data, box);
      } finally {
        limitFiles('unlimited');
      }
    };
    await write();
    data.fill(-1);
    if (rank === 0) {
      mkdirSync('folder');
      symlinkSync('loop', 'loop');
      writeFileSync('short.npy', readFileSync(FILE).subarray(0, -1));
    }
    const attempts = {
      gap: () => write(FILE, on(2, new Float64Array(4), data), on(2, { size: [4, 1] })),
      overlap: () => write(FILE, data, on(2, { start: [0, 3] })),
      path: () => write(on(1, 'other.npy', FILE)),
      shape: () => write(FILE, data, on(2, { shape: [4, 6, 1], start: [0, 4, 0], size: [4, 2, 1] })),
      type: () => write(FILE, on(1, new Float32Array(8), data)),
      length: () => write(FILE, on(1, new Float64Array(9), data)),
      outside: () => write(FILE, data, on(2, { start: [0, 5] })),
      fraction: () => write(FILE, data, on(1, { start: [0, 2.5] })),
      unknown: () => write(FILE, data, on(1, { offset: 1 })),
      notData: () => write(FILE, on(2, [1, 2], data)),
      noPath: () => write(on(1, '', FILE)),
      noFolder: () => write('absent/field.npy'),
      isFolder: () => write('folder'),
      loop: () => write('loop'),
      fullAlone: () => limited(1, stretch(world, 2 ** 18)),
      fullTrading: () => limited(2, columns(world, 2 ** 17, 8)),
      absent: () => read('absent.npy'),
      short: () => read('short.npy'),
      wrongType: () => read(FILE, new BigInt64Array(8)),
      wrongShape: () => read(FILE, data, { shape: [5, 6] }),
      repeats: () => read(FILE, on(1, indexed(data, { offsets: new Int32Array(8) }), data)),
    };
    const errors = {};
    for (const [name, attempt] of Object.entries(attempts)) errors[name] = await errorOf(attempt);
    const before = descriptors();
    for (const attempt of Object.values(attempts)) await errorOf(attempt);
    const leaked = descriptors() - before;
    // No peer may leave before that count.
    await world.barrier();
    return {
      errors,
      leaked,
      untouched: data.every((value) => value === -1),
      ...state(),
    };
  },

  async full(world) {
    const [small, large] = [columns(world, 4, 2), columns(world, 2 ** 16, 8, 1)];
    await world.writeArray(`small/${FILE}`, small.data, small.box);
    return {
      error: await errorOf(() => world.writeArray(`small/${FILE}`, large.data, large.box)),
      ...state('small'),
    };
  },

  // One path names another folder on each rank, as /tmp does on each host.
  async unshared(world) {
    const { box, data } = columns(world, 4, 2);
    const path = `/proc/self/cwd/${FILE}`;
    await world.writeArray(FILE, data, box);
    mkdirSync(String(world.rank));
    writeFileSync(`${world.rank}/${FILE}`, readFileSync(FILE));
    process.chdir(String(world.rank));
    const large = stretch(world, 2 ** 18, 1);
    const error = await errorOf(() => world.writeArray(path, large.data, large.box));
    const into = new Float64Array(data.length);
    await world.readArray(path, into, box);
    return { error, read: String(into) === String(data), ...state() };
  },

  async interrupted(world, how) {
    const { box, data } = columns(world, 2 ** 17, 8);
    await world.writeArray(FILE, data, box);
    if (how === 'barrier' && world.rank === 1) return { error: await errorOf(() => world.barrier()) };
    const error = errorOf(() => world.writeArray(FILE, data.fill(1), box));
    if (how !== 'barrier' && world.rank === 1) {
      await untilDraft();
      if (how === 'transfer') structuredClone(data.buffer, { transfer: [data.buffer] });
      else if (how === 'finalize') await finalize();
      else process.kill(process.pid, 'SIGKILL');
    }
    return { error: await error };
  },
});
