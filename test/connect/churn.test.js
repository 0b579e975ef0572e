import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Random } from '../../dist/btl/faults/random.js';
import { call, launch, numbers, same } from './support.js';

const settingsOf = (index) => (index % 2 === 0 ? {} : { HAWSER_BTL: 'tcp' });

/** Gives how many were echoed. */
async function inTurn(port, count) {
  let echoed = 0;
  for (let index = 0; index < count; index++) {
    const server = await call(port, settingsOf(index));
    const data = numbers(index % 50 < 2 ? 200_000 : index, index);
    await server.send(data, 0);
    echoed += same((await server.recvArray(Int32Array)).array, data);
    server.free();
  }
  return echoed;
}

/** Five processes have twenty connections each, and all but the last are killed in the middle of their traffic. */
async function atOnce(t, port, random) {
  const clients = Array.from({ length: 5 }, (_, index) => launch(t, 'client', [port, 20], settingsOf(index)));
  for (const client of clients) t.same([await client.line(), await client.line()], ['calling', 'connected']);
  const survivor = clients.pop();
  for (const { child, finished } of clients) {
    await sleep(100 * random.fraction());
    child.kill('SIGKILL');
    t.equal((await finished).signal, 'SIGKILL');
  }
  const { rounds } = await survivor.report();
  while ((await survivor.report()).rounds < rounds + 60) await sleep(10);
  survivor.child.stdin.end();
  t.match(await survivor.finished, { status: 0, stderr: /^$/ });
}

/** Kills a client as its connections are opening. */
async function whileOpening(t, port, random) {
  const client = launch(t, 'client', [port, 100], settingsOf(Math.floor(2 * random.fraction())));
  t.equal(await client.line(), 'calling');
  await sleep(60 * random.fraction());
  client.child.kill('SIGKILL');
  await client.finished;
}

t.test(
  'after 1,000 connections in turn and 100 at once, with clients killed, a server holds what it did before',
  async (t) => {
    const random = new Random(18);
    const server = launch(t, 'server', [], { HAWSER_GIVE_UP: '2' });
    const port = await server.line();
    // The first connections compile the code, and fill the pools.
    await inTurn(port, 200);
    await atOnce(t, port, random);
    const before = await server.report();
    t.same(before.endings, { HAWSER_PEER_LEFT: 220, HAWSER_UNREACHABLE: 80 });

    t.equal(await inTurn(port, 1000), 1000);
    await atOnce(t, port, random);
    t.same((await server.report()).endings, { HAWSER_PEER_LEFT: 1240, HAWSER_UNREACHABLE: 160 });
    for (let count = 0; count < 4; count++) await whileOpening(t, port, random);
    const after = await server.report();
    t.comment(JSON.stringify({ before, after }));
    t.equal(after.descriptors, before.descriptors);
    t.equal(after.rings, 0);
    // Compiled code accounts for about 0.6 MB, and a leak of 1.2 KB a connection would exceed the rest.
    t.ok(after.heapUsed < before.heapUsed + 2e6, 'heap');
    t.ok(after.arrayBuffers < before.arrayBuffers + 8e6, 'buffers, of which the pool keeps some');
    server.child.stdin.end();
    t.match(await server.finished, { status: 0 });
  },
);
