import t from 'tap';
import { withPool } from '../../dist/lib/index.js';
import { assertSameGraph, chain } from '../values/graphs.js';
import { failureOf, onRanks, range } from '../coll/support/ranks.js';

class QuotaError extends RangeError {
  name = 'QuotaError';
  code = 'E_QUOTA';
  details = { limit: 3 };
  retry = () => {};
}

function tasksOf(comm, self) {
  const scratch = new Uint8Array(100_000);
  return {
    last: (array) => array.at(-1),
    refill: (byte) => scratch.fill(byte),
    add: (a, b) => a + b,
    double: (array) => array.map((element) => 2 * element),
    async work(ms) {
      await self.sleep(ms);
      if (ms === 13) throw new Error('unlucky');
      return { ms, rank: comm.rank };
    },
    overQuota() {
      throw new QuotaError('too many', { cause: new Error('disk') });
    },
    raise(value) {
      throw value;
    },
    unsendable: () => () => {},
  };
}

async function inPool(size, main, root = 0) {
  const results = await onRanks(size, (comm, self) => withPool(comm, tasksOf(comm, self), main, root));
  if (results.some((result, rank) => rank !== root && result !== undefined))
    throw new Error('a worker got a result');
  return results[root];
}

async function collect(results) {
  const all = [];
  for await (const { ms } of results) all.push(ms);
  return all;
}

for (const size of [1, 2, 5]) {
  t.test(`submit and map on ${size} ranks`, async (t) => {
    const main = async (pool) => {
      t.equal(pool.workers, Math.max(1, size - 1));
      t.same(
        await Promise.all(range(9, (index) => pool.submit('add', index, 1))),
        range(9, (index) => index + 1),
      );
      const array = new Float64Array(20_000).fill(1);
      t.same([(await pool.submit('double', array)).at(-1), array[0]], [2, 1]);
      t.same(await collect(await pool.map('work', new Set([30, 1, 20, 2]))), [30, 1, 20, 2]);
      t.same(await pool.map('work', []), []);
      return 'done';
    };
    t.equal(await inPool(size, main, size - 1), 'done');
  });

  t.test(`arguments, items and results may reuse one large buffer on ${size} ranks`, async (t) => {
    await inPool(size, async (pool) => {
      const [bytes, reused] = [range(10), new Uint8Array(100_000)];
      t.same(await Promise.all(bytes.map((byte) => pool.submit('last', reused.fill(byte)))), bytes);
      function* refilled() {
        for (const byte of bytes) yield reused.fill(byte);
      }
      t.same(await pool.map('last', refilled()), bytes);
      t.same(
        (await pool.map('refill', bytes)).map((array) => array.at(-1)),
        bytes,
      );
    });
  });

  t.test(`arguments and results may be of any depth on ${size} ranks`, async (t) => {
    const value = chain(10_000);
    const copy = await inPool(size, (pool) => pool.submit('last', [value]));
    t.doesNotThrow(() => assertSameGraph(copy, value));
  });

  t.test(`a task's exception reaches its caller on ${size} ranks, and the pool goes on`, async (t) => {
    await inPool(size, async (pool) => {
      const error = await failureOf(pool.submit('overQuota'));
      t.type(error, RangeError);
      t.match(
        [error.name, error.message, error.code, error.details, error.cause.message],
        ['QuotaError', 'too many', 'E_QUOTA', { limit: 3 }, 'disk'],
      );
      t.match(error.stack, /overQuota/);
      t.same(await failureOf(pool.submit('raise', { plain: 1 })), { plain: 1 });
      await t.rejects(pool.submit('unsendable'), /cannot be serialised/);
      await t.rejects(pool.submit('add', Symbol('s')), /cannot be serialised/);
      await t.rejects(pool.submit('toString'), /there is no task 'toString'; the pool has last, refill/);
      await t.rejects(pool.map('work', [1, 13, 2]), /unlucky/);
      t.equal(await pool.submit('add', 1, 2), 3);
    });
  });
}

t.test('tasks go to whichever worker is free', async (t) => {
  const [slow, ...quick] = await inPool(4, (pool) => pool.map('work', [1000, ...Array(40).fill(10)]));
  t.notOk(quick.some(({ rank }) => rank === slow.rank));
  t.equal(new Set(quick.map(({ rank }) => rank)).size, 2);
});

t.test('imap keeps the order of the items, and imapUnordered that of finishing', async (t) => {
  await inPool(4, async (pool) => {
    t.same(await collect(pool.imap('work', [300, 200, 100])), [300, 200, 100]);
    t.same(await collect(pool.imapUnordered('work', [300, 200, 100])), [100, 200, 300]);
  });
});

t.test('items may be promises, and a source that throws or is no source rejects the map', async (t) => {
  function* failing() {
    yield [1];
    throw new Error('ran dry');
  }
  await inPool(3, async (pool) => {
    t.same(await pool.map('last', [Promise.resolve([1]), [2]]), [1, 2]);
    await t.rejects(pool.map('last', failing()), /ran dry/);
    await t.rejects(pool.map('last', undefined), TypeError);
    await t.rejects(pool.map('last', [[1], [Symbol()]]), /cannot be serialised/);
  });
});

t.test('imap waits for a slow reader, and then goes on', async (t) => {
  let drawn = 0;
  function* counted() {
    while (drawn < 600) yield [drawn++];
  }
  await inPool(2, async (pool) => {
    const results = pool.imap('last', counted());
    await results.next();
    for (let wait = 0; wait < 400; wait++) await pool.submit('add', 1, 1);
    t.equal(drawn, 257);
    for await (const result of results) if (result === 599) t.pass('the last result came');
    t.equal(drawn, 600);
  });
});

t.test('an endless source is drawn only as needed, and closed', async (t) => {
  let [drawn, closed] = [0, false];
  async function* endless() {
    try {
      for (; ; drawn++) yield 1;
    } finally {
      closed = true;
    }
  }
  await inPool(3, async (pool) => {
    const results = pool.imap('work', endless());
    for (let taken = 0; taken < 10; taken++) await results.next();
    await results.return();
  });
  t.ok(closed && drawn < 20, `drew ${drawn}`);
});

t.test('arguments are read at submission, and tasks not awaited still finish', async (t) => {
  const finished = [];
  const closedPool = await inPool(2, (pool) => {
    const reused = [0];
    for (; reused[0] < 4; reused[0]++)
      pool.submit('double', reused).then(([result]) => finished.push(result));
    return pool;
  });
  t.same(finished, [0, 2, 4, 6]);
  await t.rejects(closedPool.submit('add', 1, 1), { code: 'HAWSER_INVALID_STATE' });
});

t.test('if main throws, the workers are released and the communicator still works', async (t) => {
  const results = await onRanks(3, async (comm, self) => {
    const main = (pool) => Promise.all([13, 20, 20, 20, 20, 20].map((ms) => pool.submit('work', ms)));
    const failure = await failureOf(withPool(comm, tasksOf(comm, self), main));
    return [failure?.message, await comm.allreduceValue(1, 'sum')];
  });
  t.same(results, [
    ['unlucky', 3],
    [undefined, 3],
    [undefined, 3],
  ]);
});

t.test('ranks that differ on the root get an error', async (t) => {
  const failures = await onRanks(2, (comm) => failureOf(withPool(comm, {}, () => {}, comm.rank)));
  t.match(failures, Array(2).fill({ code: 'HAWSER_COLLECTIVE_MISMATCH' }));
});
