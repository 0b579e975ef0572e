import { mkdirSync, readdirSync } from 'node:fs';
import t from 'tap';
import { skipUnless } from '../support/run.js';
import { baseIn } from './programs/common.js';
import { folderFor, job, reportsOf } from './support.js';

const ERRORS = {
  gap: /^HAWSER_COLLECTIVE_MISMATCH: .*do not tile the array: they hold 20 elements, and shape \[4, 6\] has 24/,
  overlap: /^HAWSER_COLLECTIVE_MISMATCH: .*those of ranks 1 and 2 overlap at \[0, 3\]/,
  path: /^HAWSER_COLLECTIVE_MISMATCH: .*rank 0 names field.npy, .* but rank 1 names other.npy/,
  shape: /^HAWSER_COLLECTIVE_MISMATCH: .*shape \[4, 6\], but rank 2 names .* shape \[4, 6, 1\]/,
  type: /^HAWSER_COLLECTIVE_MISMATCH: .*Float64Array .* but rank 1 names .*Float32Array/,
  length: /^HAWSER_INVALID_BUFFER: rank 1: writeArray: data has 9 elements, but a box of size \[4, 2\] has 8/,
  outside: /^HAWSER_INVALID_ARGUMENT: rank 2: .* outside the array in dimension 1/,
  fraction: /^HAWSER_INVALID_ARGUMENT: rank 1: .*box.start must be an array of whole numbers/,
  unknown: /^HAWSER_INVALID_ARGUMENT: rank 1: .*'offset'/,
  notData: /^HAWSER_INVALID_BUFFER: rank 2: data must be a typed array/,
  noPath: /^HAWSER_INVALID_ARGUMENT: rank 1: .*path must name a file/,
  noFolder: /^HAWSER_STORAGE ENOENT: rank 0: writeArray: cannot write absent\/field.npy/,
  isFolder: /^HAWSER_STORAGE: .*not a regular file/,
  loop: /^HAWSER_STORAGE ELOOP/,
  fullAlone: /^HAWSER_STORAGE EFBIG: rank 1: writeArray: cannot write field.npy \(EFBIG/,
  fullTrading: /^HAWSER_STORAGE EFBIG: rank 2: /,
  absent: /^HAWSER_STORAGE ENOENT: rank 0: readArray: cannot read absent.npy/,
  short: /^HAWSER_STORAGE: .*short.npy is cut short: it has 319 bytes, and its header calls for 320/,
  wrongType: /^HAWSER_TYPE_MISMATCH: .*needs a Float64Array, but into is a BigInt64Array/,
  wrongShape: /^HAWSER_INVALID_ARGUMENT: .*has shape \[4, 6\], but box.shape is \[5, 6\]/,
  repeats: /^HAWSER_INVALID_BUFFER: rank 1: into has runs that overlap/,
};

for (const [form, flags] of [
  ['', []],
  ['Sync', ['--synchronous-sends']],
]) {
  t.test(
    `a refusal of writeArray${form} or readArray${form} is the same on every rank, and loses nothing`,
    async (t) => {
      const [first, ...others] = await reportsOf(folderFor(t), 'failures', ['refusals', form], {
        ranks: 3,
        flags,
      });
      const { errors, ...rest } = first;
      t.match(errors, ERRORS);
      t.same(rest, {
        leaked: 0,
        untouched: true,
        base: 0,
        files: ['field.npy', 'folder', 'loop', 'short.npy'],
      });
      for (const other of others) t.same(other.errors, errors);
    },
  );
}

t.test('a full disk', { skip: skipUnless(process.getuid() === 0, 'needs root, to mount one') }, async (t) => {
  const folder = folderFor(t);
  mkdirSync(`${folder}/small`);
  const through = [
    'unshare',
    '--mount',
    'sh',
    '-c',
    'mount -t tmpfs -o size=5m none small && exec "$@"',
    'sh',
  ];
  for (const { error, ...rest } of await reportsOf(folder, 'failures', ['full'], { ranks: 3, through })) {
    t.match(error, /^HAWSER_STORAGE ENOSPC: .*no space left/);
    t.same(rest, { base: 0, files: ['field.npy'] });
  }
});

t.test('ranks that share no folder cannot write, but may each read a copy', async (t) => {
  for (const { error, ...rest } of await reportsOf(folderFor(t), 'failures', ['unshared'], { ranks: 2 })) {
    t.match(error, /^HAWSER_STORAGE: rank 1: .*not all ranks share its file system/);
    t.same(rest, { read: true, base: 0, files: ['field.npy'] });
  }
});

for (const [how, flags, error] of [
  ['barrier', [], /^HAWSER_COLLECTIVE_MISMATCH: (?=.*writeArray\(\))(?=.*barrier\(\))/],
  ['transfer', [], /^HAWSER_BUFFER_DETACHED/],
  ['transfer', ['--recover'], /^HAWSER_BUFFER_DETACHED/],
  ['finalize', [], /^HAWSER_(PEER_LEFT|FINALIZED)/],
]) {
  t.test(`a write that one rank interrupts leaves the earlier file: ${how} ${flags}`, async (t) => {
    const folder = folderFor(t);
    const reports = await reportsOf(folder, 'failures', ['interrupted', how], { ranks: 3, flags });
    t.match(reports, [{ error }, { error }, { error }]);
    t.equal(baseIn(`${folder}/field.npy`), 0);
    t.same(readdirSync(folder), ['field.npy']);
  });
}

t.test('so does a job that is killed, and the next write clears up after it', async (t) => {
  const folder = folderFor(t);
  const { status } = await job(folder, 'failures', ['interrupted', 'kill'], { ranks: 3 });
  t.not(status, 0);
  t.equal(baseIn(`${folder}/field.npy`), 0);
  t.same(readdirSync(folder).sort(), ['.field.npy.hawser', 'field.npy']);
  await reportsOf(folder, 'failures', ['interrupted', 'none'], { ranks: 1 });
  t.same(readdirSync(folder), ['field.npy']);
});
