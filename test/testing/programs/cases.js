// Runs the case that its first argument names.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { finalize, stats } from 'hawser';
import { runRanks } from 'hawser/testing';

/** Rank 1 does this, while the others wait for it. */
const onRankOne =
  (act) =>
  (world, ...args) =>
    world.rank === 1 ? act(world, ...args) : world.recvValue(1);

const cases = {
  echo: (world, ...args) => [world.rank, ...args],
  print(world) {
    setInterval(() => {}, 1000);
    console.log('rank', world.rank);
    process.stderr.write('no newline');
  },
  variables: (world, ...names) => names.map((name) => process.env[name]),
  async rails(world) {
    await world.barrier();
    return stats().rails;
  },
  nest: async (world) =>
    (await runRanks(2, import.meta.url, { args: ['variables', 'HAWSER_SIZE', 'HAWSER_BTL'] })).results.concat(
      world.size,
    ),
  async dieOnce(world, file) {
    await world.barrier();
    if (world.rank === 1 && !existsSync(file)) {
      writeFileSync(file, '');
      process.kill(process.pid, 'SIGKILL');
    }
    return world.allreduceValue(1, 'sum');
  },
  async pids(world, file) {
    const pids = await world.gatherValue(process.pid);
    if (world.rank === 0) writeFileSync(file, JSON.stringify([process.ppid, ...pids]));
    await setTimeout(600_000);
  },
  hang: (world) => world.recvValue(1 - world.rank, 7),
  assert: onRankOne(() => {
    console.log('before');
    assert.deepEqual(new Map([[1, 2n]]), new Map([[1, 3n]]));
  }),
  misuse: onRankOne((world) => world.sendValue(0, 99)),
  custom: onRankOne(() => {
    throw Object.assign(new (class extends TypeError {})('mine'), { name: 'Custom', code: 'E_MINE' });
  }),
  text: onRankOne(() => Promise.reject('only text')),
  async leaveThenThrow(world, file) {
    if (world.rank === 0) return world.recvValue(1).finally(() => writeFileSync(file, ''));
    await finalize();
    while (!existsSync(file)) await setTimeout(1);
    throw new RangeError('the cause');
  },
  leave: onRankOne(() => {}),
  uncaught: onRankOne(() => new Promise(() => setImmediate(() => null.field))),
  floating: (world) => void (world.rank === 1 && Promise.reject(new URIError('floating'))),
  stuck: onRankOne(() => new Promise(() => {})),
  kill: onRankOne(() => process.kill(process.pid, 'SIGKILL')),
  exit: onRankOne(() => {
    console.error('last words');
    process.exit(3);
  }),
  quit: (world) => world.rank === 1 && process.exit(0),
  unsendable: () => () => {},
};

export default (world, name, ...args) => cases[name](world, ...args);
