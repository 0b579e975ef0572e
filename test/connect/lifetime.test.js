import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { hawser } from '../support/run.js';
import { accept, call, launch, numbers, open, programPath, same, secret } from './support.js';

const CLEAN = { status: 0, stderr: /^$/ };
const LEFT = { code: 'HAWSER_PEER_LEFT' };

async function visit(t, name, env) {
  const listener = await open(t);
  const visitor = launch(t, 'lives', [name, listener.port], env);
  return { ...visitor, client: await accept(listener) };
}

t.test('an idle connection does not keep its process, which says goodbye', async (t) => {
  const { finished, client } = await visit(t, 'idle');
  t.match(await finished, CLEAN);
  await t.rejects(client.recvValue(), LEFT);
});

t.test('a process that ends or exits delivers what it has sent first', async (t) => {
  for (const [name, btl] of [
    ['unawaited', 'sm'],
    ['exits', 'tcp'],
  ]) {
    const { finished, client } = await visit(t, name, { HAWSER_BTL: btl });
    await sleep(100);
    t.ok(same((await client.recvArray(Int32Array)).array, numbers(1_000_000)), name);
    t.match(await finished, CLEAN);
    await t.rejects(client.recvValue(), LEFT);
  }
});

t.test('a pending call keeps a process, and so does a listener until it is closed', async (t) => {
  const { finished, client } = await visit(t, 'waits');
  const server = launch(t, 'lives', ['listens']);
  const port = await server.line();
  await sleep(200);
  await client.sendValue('at last', 1);
  t.match(await finished, { ...CLEAN, stdout: 'at last\n' });
  await t.rejects((await call(port)).recvValue(), LEFT);
  t.match(await server.finished, CLEAN);
});

t.test('a process that fails or is killed is lost at once, at either end', async (t) => {
  const lost = (message) => ({ code: 'HAWSER_UNREACHABLE', message });
  await t.rejects((await visit(t, 'throws')).client.recvValue(), lost(/its process failed/));
  const { child, client } = await visit(t, 'waits');
  child.kill('SIGKILL');
  await t.rejects(client.recvValue(), lost(/ended without a goodbye/));
  const server = launch(t, 'server', []);
  const comm = await call(await server.line());
  server.child.kill('SIGKILL');
  t.throws(() => comm.recvValueSync(), lost(/nothing listens/));
});

t.test('Workers connect, and are gone when they end, fail or are terminated', async (t) => {
  const stdout = '42 HAWSER_PEER_LEFT\nHAWSER_UNREACHABLE\nHAWSER_UNREACHABLE\n';
  t.match(await launch(t, 'lives', ['workers']).finished, { ...CLEAN, stdout });
});

t.test(
  'a rank waits on its job and a connection together, and the connection outlives the job',
  async (t) => {
    for (const env of [{ HAWSER_TEST_EARLY: '1' }, { HAWSER_BTL: 'tcp' }]) {
      const listener = await open(t);
      const job = hawser(['run', '-n', '2', programPath('lives'), 'job', String(listener.port)], {
        env: { ...env, SECRET: secret },
      });
      // Both ranks connect if they do so before they know their ranks.
      const ranks = [await accept(listener), ...(env.HAWSER_TEST_EARLY ? [await accept(listener)] : [])];
      const rank = await Promise.any(ranks.map((each) => each.recvValue().then(() => each)));
      await rank.send(numbers(1), 1);
      await rank.sendValue((await rank.recvValue()).value, 1);
      t.match(await job, { ...CLEAN, stdout: '1\n0\nafter the job\n' });
    }
  },
);
