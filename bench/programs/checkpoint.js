// Saves a state of one shape, or reads it back, with Hawser or with plain calls: SHAPE ACTION FOLDER.
// Rank 0 prints the milliseconds for one call, and the most memory that any rank has had.
import {
  closeSync,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  writeFileSync,
  writeSync,
  writevSync,
} from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { checkpointJob, checkpointJobSync, init, restore } from 'hawser';

const [shape, action, folder] = process.argv.slice(2);
const WRITE_BYTES = 2 ** 18;
const GIB = 2 ** 30;

const began = performance.now();
const world = await init();
const saved = await restore();
const loadingMs = performance.now() - began;

const arrays = (bytes, each) => () =>
  Array.from({ length: bytes / each / world.size }, (_, index) =>
    new Float64Array(each / 8).fill(index + 0.5),
  );
const body = (id) => ({ id, name: `body ${id}`, mass: id / 7, at: [id / 3, id / 5, id / 9] });

/** The bytes in each array of the states that plain calls can write as they are. */
const RAW = { large: 2 ** 27, blocks: 2 ** 16, pages: 4096 };
/** How to make a rank's state, and how many calls to time. */
const SHAPES = {
  ...Object.fromEntries(Object.entries(RAW).map(([name, each]) => [name, [arrays(GIB, each), 1]])),
  small: [arrays(2 ** 26, 128), 1],
  objects: [() => Array.from({ length: 1e6 / world.size }, (_, id) => body(id)), 1],
  tiny: [() => ({ step: 1, sums: new Float64Array(8) }), 200],
};
const [make, calls] = SHAPES[shape];
const raw = shape in RAW;
const file = `${folder}/plain-${world.rank}`;

function synced(path, flags, write) {
  const fd = openSync(path, flags);
  write?.(fd);
  fsyncSync(fd);
  closeSync(fd);
}

/** Cuts or gathers arrays of one length into writes as long as Hawser's. Much longer or shorter ones are slower. */
function writeArrays(fd, arrays) {
  const each = arrays[0].byteLength;
  if (each <= WRITE_BYTES) {
    for (let at = 0; at < arrays.length; at += WRITE_BYTES / each)
      writevSync(fd, arrays.slice(at, at + WRITE_BYTES / each));
  } else
    for (const array of arrays)
      for (let at = 0; at < each; at += WRITE_BYTES) writeSync(fd, array, at, WRITE_BYTES);
}

/** Long arrays go as they are, and anything else through node:v8. The file replaces the last one safely. */
function writePlain(state) {
  synced(`${file}.new`, 'w', (fd) => (raw ? writeArrays(fd, state) : writeFileSync(fd, serialize(state))));
  renameSync(`${file}.new`, file);
  synced(folder, 'r');
  world.barrierSync();
}

function readPlain() {
  const fd = openSync(file, 'r');
  const { size } = fstatSync(fd);
  const each = RAW[shape] ?? size;
  const parts = Array.from({ length: size / each }, () => new Uint8Array(each));
  for (const part of parts) readSync(fd, part);
  closeSync(fd);
  return raw ? parts : deserialize(parts[0]);
}

async function timed(call) {
  world.barrierSync();
  const start = performance.now();
  for (let done = 0; done < calls; done++) await call();
  return (performance.now() - start) / calls;
}

const saving = (save) => {
  const state = make();
  return timed(() => save(state));
};
const ACTIONS = {
  awaited: () => saving(checkpointJob),
  sync: () => saving(checkpointJobSync),
  write: () => saving(writePlain),
  // Reading is part of init(), so both of these count it.
  restore: () => (saved === undefined ? NaN : loadingMs),
  read: async () => loadingMs + (await timed(readPlain)),
};

mkdirSync(folder, { recursive: true });
const ms = world.allreduceValueSync(await ACTIONS[action](), 'max');
const megabytes = world.allreduceValueSync((process.resourceUsage().maxRSS * 1024) / 1e6, 'max');
if (world.rank === 0) console.log(JSON.stringify({ ms, megabytes }));
