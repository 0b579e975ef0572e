import t from 'tap';
import { hawser } from '../support/run.js';

async function inPool(t, size, main, flags = []) {
  const source = `import { init, withPool } from 'hawser';
    const world = await init();
    const tasks = {
      echo: (item) => (item === 'quit' ? process.exit(0) : item),
      quitSoon: () => (setImmediate(() => process.exit(0)), world.rank),
    };
    const outcomes = (pool, items) =>
      Promise.all(items.map((item) => pool.submit('echo', item).catch(({ code }) => code)));
    const result = await withPool(world, tasks, ${main});
    if (world.rank === 0) console.log(JSON.stringify(result));`;
  const program = [process.execPath, '--input-type=module', '-e', source];
  const { status, stdout, stderr } = await hawser(['run', '-n', String(size), ...flags, ...program]);
  t.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

for (const flags of [[], ['--recover']]) {
  t.test(`a worker that leaves takes only its own task with it ${flags}`, async (t) => {
    const items = [1, 2, 'quit', ...Array(50).keys()];
    const results = await inPool(t, 3, `(pool) => outcomes(pool, ${JSON.stringify(items)})`, flags);
    t.same(results, items.with(2, 'HAWSER_PEER_LEFT'));
  });
}

t.test('a worker that left while idle costs no task', async (t) => {
  const main = `async (pool) => {
    await world.recvValue(await pool.submit('quitSoon')).catch(() => {});
    return outcomes(pool, [1, 2, 3, 4]);
  }`;
  t.same(await inPool(t, 3, main), [1, 2, 3, 4]);
});

t.test('once every worker has left, tasks are rejected', async (t) => {
  const main = `async (pool) => [
    ...(await outcomes(pool, [1, 'quit', 2])),
    await pool.map('echo', [3]).catch(({ message }) => message),
  ]`;
  t.match(await inPool(t, 2, main), [1, 'HAWSER_PEER_LEFT', 'HAWSER_PEER_LEFT', /no worker left/]);
});
