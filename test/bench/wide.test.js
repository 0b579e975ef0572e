import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import t from 'tap';
import { MPICC, MPIRUN, PYTHON } from '../../bench/commands.js';
import { contendersOn } from '../../bench/random-access/contenders.js';
import { contendersOf, HAWSER, MPI4PY, OPEN_MPI, OTHER, peersOf } from '../../bench/wide/contenders.js';
import { groups, select } from '../../bench/wide/groups.js';
import { withJobs } from '../../bench/wide/job.js';
import { measure } from '../../bench/wide/measure.js';
import { report, summarise } from '../../bench/wide/report.js';
import { ARENA_BYTES, drawRows, MAX_BYTES } from '../../bench/wide/rows.js';
import { cli, root, run, skipUnless } from '../support/run.js';

const ONE_STEP = { rounds: 1, turnSeconds: 0, warmUps: 0, progress() {} };
const works = (command, ...args) => spawnSync(command, args).status === 0;
const needsPeers = skipUnless(
  works(MPICC, '--version') && works(MPIRUN, '--version') && works(PYTHON, '-c', 'import mpi4py, numpy'),
  'needs openmpi-bin, libopenmpi-dev, python3-mpi4py and python3-numpy',
);
const rows = drawRows(1);
const quick = rows.filter((row) => row.quick);
const distinct = (some, keyOf) => new Set(some.map(keyOf));

t.test('a seed draws the same rows again, and every seed draws rows that fit', async (t) => {
  t.same(drawRows(1), rows);
  t.notSame(drawRows(2), rows);
  for (let seed = 0; seed < 20; seed++) {
    const drawn = drawRows(seed);
    const fits = ({ pattern, bytes, slots, offset }) =>
      (['barrier', 'fetchAndOp'].includes(pattern) || (bytes >= 8 && bytes % 8 === 0)) &&
      bytes <= MAX_BYTES &&
      slots >= 1 &&
      offset + 2 * slots * bytes <= ARENA_BYTES;
    t.same(
      drawn.filter((row) => !fits(row)),
      [],
    );
    t.equal(distinct(drawn, ({ id }) => id).size, drawn.length);
  }
});

t.test('every row has a group, and the quick rows leave out no group and no loop', async (t) => {
  t.same(
    rows.filter((row) => !groups.some(({ has }) => has(row))),
    [],
  );
  t.same(
    groups.filter(({ has }) => !quick.some(has)),
    [],
  );
  const loopOf = ({ pattern, form }) => `${pattern} ${form}`;
  const missed = [...distinct(rows, loopOf)].filter((loop) => !distinct(quick, loopOf).has(loop));
  t.same(missed, []);
});

t.test('rows are chosen by group or by pattern', async (t) => {
  const ids = (pattern) => select(rows, pattern).map(({ id }) => id);
  t.same(ids('cold-1000'), ['cold/step-1000/blocking/512B', 'cold/step-1000/awaited/512B']);
  t.same(ids('^sm/halo/.*/8B|tcp-rate'), [
    'sm/halo/blocking/8B',
    'sm/halo/awaited/8B',
    'tcp/rate/blocking/8B',
  ]);
  const { status, stderr } = await run(process.execPath, [`${root}bench/wide.js`, '--only', 'nothing']);
  t.equal(status, 1);
  t.match(stderr, 'no row or group matches "nothing"');
});

t.test("a group's figure is the geometric mean of its rows' median paired ratios", async (t) => {
  const [first, second] = select(rows, 'tcp-messages');
  const results = [
    { row: first, microseconds: { [HAWSER]: [1, 3, 90], [OPEN_MPI]: [2, 6, 3] } },
    { row: second, microseconds: { [HAWSER]: [8, 8, 8], [OPEN_MPI]: [1, 1, 1] } },
  ];
  t.match(
    report(results),
    new RegExp(`tcp-messages +\\| 2 +\\| Open MPI +\\| 2.00x +\\| 8.00x +\\| ${second.id}`),
  );
});

t.test('every contender runs every loop, and its data are right', needsPeers, async (t) => {
  const isFirstOfItsLoop = (row) =>
    row ===
    quick.find((other) => ['setting', 'pattern', 'form', 'kind'].every((key) => other[key] === row[key]));
  const chosen = [
    ...quick.filter((row) => row.setting === 'sm' || (row.setting !== 'cold' && isFirstOfItsLoop(row))),
    ...select(rows, 'cold-1000').map((row) => ({ ...row, firstSteps: 3 })),
  ];
  const results = await measure(chosen, chosen, ONE_STEP);
  t.same(
    results.map(({ row }) => row),
    chosen,
  );
  for (const { row, microseconds } of results) {
    t.same(Object.keys(microseconds), [HAWSER, ...peersOf(row)], row.id);
    t.ok(
      Object.values(microseconds).every((turns) => turns.length === 1 && Number.isFinite(turns[0])),
      row.id,
    );
  }
  t.same(
    summarise(results)
      .filter(({ group }) => group.id === 'sm-values')
      .map(({ peer }) => peer),
    [MPI4PY],
  );
  const everyRow = report(results, { all: true });
  t.same(
    chosen.filter(({ id }) => !everyRow.includes(id)),
    [],
  );
  t.match(report(results), /Geometric mean[^]*Fixed row[^]*Worst drawn row/);
});

t.test('RandomAccess verifies in both languages, on sm and on tcp', needsPeers, async (t) => {
  for (const btl of ['sm', 'tcp']) {
    for (const [name, rate] of Object.entries(await contendersOn(btl, 12, t)))
      t.ok((await rate()) > 0, `${name} on ${btl}`);
  }
});

t.test('another checkout is a contender, and each rank can be profiled', async (t) => {
  const chosen = select(rows, 'recover/latency/blocking');
  const profileFolder = t.testdir();
  const [result] = await measure(chosen, chosen, {
    ...ONE_STEP,
    against: root,
    profileFolder,
    profileSeconds: 0.01,
  });
  t.equal(result.microseconds[OTHER].length, 1);
  for (const rank of [0, 1]) {
    const path = `${profileFolder}/recover-latency-blocking-8B.${rank}.cpuprofile`;
    t.match(result.profile, path);
    t.type(JSON.parse(readFileSync(path, 'utf8')).samples, Array);
  }
  await t.rejects(
    measure(chosen, chosen, { ...ONE_STEP, against: profileFolder }),
    /is not a built checkout/,
  );
});

/** A checkout in which `world[method]` first does its work and then runs `damage`, on its `args`. */
function damagedCheckout(t, method, damage) {
  return t.testdir({
    'package.json': JSON.stringify({
      name: 'hawser',
      type: 'module',
      bin: { hawser: cli },
      exports: './index.js',
    }),
    'index.js': `
      import { init as realInit } from '${import.meta.resolve('hawser')}';
      export * from '${import.meta.resolve('hawser')}';
      export const indexed = undefined;
      const bytesOf = (array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
      export async function init() {
        const world = await realInit();
        const real = world.${method}.bind(world);
        world.${method} = (...args) => {
          const result = real(...args);
          ${damage};
          return result;
        };
        return world;
      }`,
  });
}

function runAlone(checkout, row) {
  const contenders = contendersOf(row.setting, checkout).filter(({ name }) => name === OTHER);
  return withJobs(contenders, ([job]) => job.run(row, 0, 2));
}

for (const [part, pattern, method, damage] of [
  ["message's stamp", 'sm/latency/blocking', 'recvSync', 'bytesOf(args[0])[7] = 254'],
  ["message's body", 'sm/latency/blocking', 'recvSync', 'bytesOf(args[0])[3] = 254'],
  ["sum's body", 'sm/allreduce-3K/blocking', 'allreduceSync', 'bytesOf(args[1])[2000] = 254'],
]) {
  t.test(`a checkout that damages a ${part} fails the run`, async (t) => {
    const [row] = select(rows, pattern);
    await t.rejects(
      runAlone(damagedCheckout(t, method, damage), row),
      new RegExp(`other checkout failed at ${row.id}:[^]*received wrong data`),
    );
  });
}

for (const call of ['put', 'get', 'accumulate']) {
  t.test(`a checkout whose ${call} loses an element fails the run`, async (t) => {
    const row = select(rows, `sm-window/${call}.*/blocking`).find(({ bytes }) => bytes > 64);
    const shortened = `(data, rank, offset, op) => whole(data.subarray(1), rank, offset + 1, op)`;
    const damage = `const whole = result.${call}.bind(result); result.${call} = ${shortened}`;
    await t.rejects(runAlone(damagedCheckout(t, 'windowSync', damage), row), /received wrong data/);
  });
}

t.test('a checkout sits out a row whose calls it lacks', async (t) => {
  t.equal(await runAlone(damagedCheckout(t, 'recvSync', ''), select(rows, 'sm/indexed')[0]), undefined);
});
