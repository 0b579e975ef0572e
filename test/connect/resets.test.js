// What follows when the network between the two ends breaks.
import { setTimeout as sleep } from 'node:timers/promises';
import { stats } from 'hawser';
import t from 'tap';
import { skipHosts, testHosts } from '../support/hosts.js';
import { accept, call, launch, numbers, open, proxy, same } from './support.js';

const TCP = { HAWSER_BTL: 'tcp' };
const lost = (message) => ({ code: 'HAWSER_UNREACHABLE', message });
console.error = () => {};

async function proxied(t, env) {
  const listener = await open(t, env);
  const front = await proxy(t, listener.port);
  const caller = await call(front.port, env);
  const served = await accept(listener);
  return { listener, front, caller, served };
}

t.test('after each reset the caller dials again, and no message is lost or repeated', async (t) => {
  const { listener, front, caller, served } = await proxied(t, TCP);
  await listener.close();
  for (let round = 0; round < 6; round++) {
    const [from, to] = round % 2 === 0 ? [served, caller] : [caller, served];
    const arrays = [10, 2_000_000, 1000].map((length) => numbers(length, round));
    const sends = Promise.all(arrays.map((array) => from.isend(array, to.rank)));
    for (const [index, array] of arrays.entries()) {
      const receive = to.recvArray(Int32Array);
      if (index === 1) await sleep(2).then(() => front.cut(round < 4 ? 'resetAndDestroy' : 'destroy'));
      t.ok(same((await receive).array, array), `round ${round}`);
    }
    await sends;
  }
  t.ok(front.accepted >= 8, `${front.accepted} dials`);
  t.ok(stats(served).retransmits + stats(caller).retransmits > 0);
  caller.free();
  await t.rejects(served.recvValue(), { code: 'HAWSER_PEER_LEFT' });
});

t.test('a refused redial loses the listener, which itself waits for --give-up', async (t) => {
  const { listener, front, caller, served } = await proxied(t, { ...TCP, HAWSER_GIVE_UP: '0.5' });
  const [other, otherServed] = [await call(listener.port), await accept(listener)];
  front.close();
  await t.rejects(caller.recvValue(), lost(/nothing listens at/));
  await t.rejects(served.recvValue(), lost(/for 0.5 s/));
  await other.sendValue('still here', 0);
  t.equal((await otherServed.recvValue()).value, 'still here');
  other.free();
});

t.test('a silent path is given up, and a listener that has done so refuses the redial', async (t) => {
  const listener = await open(t, { HAWSER_GIVE_UP: '0.25' });
  const front = await proxy(t, listener.port);
  const [patient, hasty] = [
    await call(front.port, TCP),
    await call(front.port, { ...TCP, HAWSER_GIVE_UP: '0.5' }),
  ];
  const served = await accept(listener);
  front.mute = true;
  front.cut();
  await Promise.all([served, hasty].map((end) => t.rejects(end.recvValue(), lost(/nothing has come/))));
  await t.rejects(call(front.port, {}, { timeoutMs: 20 }), {
    code: 'HAWSER_TIMEOUT',
    message: /not answered/,
  });
  await t.rejects(
    call(front.port, { HAWSER_GIVE_UP: '0.02' }, { timeoutMs: undefined }),
    lost(/not answered/),
  );
  const controller = new AbortController();
  setTimeout(() => controller.abort(new Error('enough')), 20);
  await t.rejects(call(front.port, {}, { signal: controller.signal }), /^enough/);
  front.mute = false;
  front.cut();
  await t.rejects(patient.recvValue(), lost(/does not know it/));
});

t.test('while a rail works, the loss of the control channel loses nobody', async (t) => {
  const { front, caller, served } = await proxied(t, { HAWSER_GIVE_UP: '1' });
  front.mute = true;
  front.cut();
  await t.rejects(served.recvValue(1, 0, { timeoutMs: 1800 }), { code: 'HAWSER_TIMEOUT' });
  await caller.sendValue('by sm', 0);
  t.equal((await served.recvValue()).value, 'by sm');
});

t.test(
  'between hosts it uses each shared subnet, and outlives a cut of the one that it dialed',
  { skip: skipHosts() },
  async (t) => {
    const { a, b } = await testHosts(t);
    const [{ addr_info: addresses }] = JSON.parse(await a.shell('ip -json -4 address show net0'));
    const server = launch(t, 'server', ['0.0.0.0'], {}, a);
    const client = launch(t, 'client', [await server.line(), 1, addresses[0].local], {}, b);
    while ((await client.line()) === 'calling');
    const until = async (condition) => {
      for (let report; ; await sleep(20)) if (condition((report = await client.report()))) return report;
    };
    await until(({ rails }) => rails.filter(({ bytesSent }) => bytesSent > 0).length === 2);
    await Promise.all([a.cut(0), b.cut(0)]);
    const { rounds } = await until(({ failovers }) => failovers > 0);
    await until((report) => report.rounds > rounds + 10);
    t.ok((await a.repair(0)) + (await b.repair(0)) > 0);
    client.child.stdin.end();
    t.match(await client.finished, { status: 0 });
    t.same((await server.report()).endings, { HAWSER_PEER_LEFT: 1 });
  },
);
