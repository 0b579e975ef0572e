// A server beside callers that break the rules. Those come from dist/, a second copy whose insides the tests can reach.
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { stats, waitAll } from 'hawser';
import t from 'tap';
import { ControlDial } from '../../dist/btl/net/control-opening.js';
import { PROTOCOL } from '../../dist/lib/connect/terms.js';
import * as second from '../../dist/lib/index.js';
import { Hub } from '../../dist/lib/runtime/hub.js';
import { encode } from '../../dist/lib/values/codec.js';
import { Random } from '../../dist/btl/faults/random.js';
import { accept, call, host, numbers, open, pair, secret, withSettings } from './support.js';

const [EAGER, RTS, CTS, FRAGMENT, CHECKSUM] = [1, 2, 3, 7, 13];
const NOTES = -3;
const NOTHING = new Uint8Array(0);
const lost = (message) => ({ code: 'HAWSER_UNREACHABLE', message });
const sockets = () =>
  readdirSync('/proc/self/fd').filter((fd) =>
    statSync(`/proc/self/fd/${fd}`, { throwIfNoEntry: false })?.isSocket(),
  ).length;
const peerOf = (served) => served.member.stack.tap.peers.reach(1);
const warnings = [];
console.error = (line) => warnings.push(line);

async function until(condition) {
  while (!condition()) await sleep(5);
}

async function stillServes(t, listener) {
  const caller = await call(listener.port);
  const served = await accept(listener);
  await caller.sendValue('ping', 0);
  t.equal((await served.recvValue()).value, 'ping', 'the server goes on');
  caller.free();
}

/** `frame` sends any frame, as soon as there is room. */
async function rogue(t, listener, env = {}) {
  const comm = await withSettings(env, () => second.connect({ secret, host, port: listener.port }));
  const served = await accept(listener);
  const { tap: pml, engine, connection } = comm.member.stack;
  const peer = pml.peers.reach(0);
  t.teardown(() => connection.abort());
  const frame = async (kind, id, words, payload = NOTHING) => {
    const { channel } = peer;
    engine.started();
    while (!channel.gone && !channel.send(kind, id, ...words, payload, 0, payload.length, 0)) await turn();
    return channel.gone === undefined;
  };
  const deafen = () => (pml.sink.receive = () => true);
  return { comm, served, pml, peer, frame, deafen };
}

const table = (length) => new Uint8Array(Int32Array.of(1, length, 0).buffer);
const note = (value) => encode(value, Infinity)[0].slice();
const failed = (context, tag) => note({ kind: 'failed', context, tag, cause: { code: 'X', message: 'x' } });

const FLOODS = {
  'bytes ahead of their receives': (id) => [EAGER, id, [0, 1, 0, 0], new Uint8Array(60_000)],
  envelopes: (id) => [RTS, id, [0, 1, 0, 0], table(100)],
  'unknown contexts': (id) => [EAGER, id, [100 + id, 1, 0, 0]],
  checksums: (id) =>
    id % 2 ? [CHECKSUM, (id + 1) >> 1, [0, 0, 0, 0]] : [EAGER, id >> 1, [NOTES, 0, 1, 0], failed(2, 0)],
  'notes on calls to come': (id) => [EAGER, id, [NOTES, 0, 1, 0], failed(0, id + 1)],
  'a note is too long': (id) => [RTS, id, [NOTES, 0, 1, 0], table(2 ** 30)],
  'a note is malformed': (id) => [EAGER, id, [NOTES, 0, 1, 0], note({ kind: 'offer', context: 0 })],
  'a value cannot be read': (id) => [EAGER, id, [NOTES, 0, 1, 0], Uint8Array.of(0)],
};

t.test('a caller that floods is cut off, and told why', async (t) => {
  const listener = await open(t);
  for (const [index, [problem, frameOf]] of Object.entries(FLOODS).entries()) {
    const { comm, served, frame } = await rogue(t, listener, index % 2 ? {} : { HAWSER_BTL: 'tcp' });
    const cut = [served, comm].map((end) =>
      t.rejects(end.recvValue(1 - end.rank, 9), lost(problem), problem),
    );
    for (let id = 0; await frame(...frameOf(id));) if (++id % 256 === 0) await turn();
    await Promise.all(cut);
  }
  await stillServes(t, listener);
});

t.test('so is one that asks, and never reads the answers', async (t) => {
  const listener = await open(t);
  const question = note({ kind: 'waiting', context: 2, tag: 0, account: { signature: 0, text: '' } });
  for (const frameOf of [() => [CTS, 0, [0, 0, 1, 0]], (id) => [EAGER, id, [NOTES, 0, 1, 0], question]]) {
    const { served, frame, pml } = await rogue(t, listener);
    // It never takes the server's ring, which fills up.
    Hub.open().poller.unwatch(pml.bml.btls.find(({ name }) => name === 'sm').listener.fd);
    const cut = t.rejects(served.send(numbers(1_000_000), 1), lost(/without reading the answers/));
    for (let id = 0; await frame(...frameOf(id));) if (++id % 256 === 0) await turn();
    await cut;
  }
});

t.test('frames of random words throw nothing out of the event loop', async (t) => {
  const listener = await open(t);
  const random = new Random(1);
  const word = () =>
    random.pick([0, 0, 0, 1, 1, 2, -1, NOTES, -4, 5000, 2 ** 31 - 1, random.below(2 ** 32) | 0]);
  let malformed = 0;
  for (let round = 0; round < 40; round++) {
    const { served, frame, comm } = await rogue(t, listener, round % 2 ? {} : { HAWSER_BTL: 'tcp' });
    const calls = Promise.allSettled([
      ...[served.recvValue(), served.recvArray(Int32Array), served.send(numbers(200_000), 1)],
      ...[served.dup(), served.allgatherValue(1)],
    ]);
    for (let count = 0, id = 0; count < 300; count++) {
      const kind = random.pick([1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 77]);
      const flags = random.chance(0.3) ? random.below(256) << 8 : 0;
      const payload = new Uint8Array(Int32Array.from({ length: random.pick([0, 3, 3, 7]) }, word).buffer);
      await frame(
        kind | flags,
        kind <= RTS ? id++ : random.below(3),
        [word(), word(), word(), word()],
        payload,
      );
    }
    await turn();
    comm.member.stack.connection.abort();
    await calls;
    malformed += stats(served).malformed;
  }
  t.ok(malformed > 100, `${malformed} were malformed`);
  await stillServes(t, listener);
});

t.test('a fragment sent twice does not pass off what a buffer held as a message', async (t) => {
  const { served, frame } = await rogue(t, await open(t));
  const receive = served.irecv(new Uint8Array(200).fill(7));
  await frame(RTS, 0, [0, 0, 0, 0], table(200));
  await until(() => peerOf(served).inbox.fetching.get(0)?.cursor > 0);
  for (let count = 0; count < 2; count++) await frame(FRAGMENT, 0, [0, 0, 0, 0], new Uint8Array(100));
  await until(() => stats(served).malformed === 1);
  t.equal(receive.test(), undefined);
  await frame(FRAGMENT, 0, [100, 0, 0, 0], new Uint8Array(100));
  t.match(await receive, { bytes: 200 });
});

t.test('a caller that gives credit and acknowledges nothing holds up its sender', async (t) => {
  const { served, peer, deafen } = await rogue(t, await open(t), { HAWSER_BTL: 'tcp' });
  const { channel } = peerOf(served);
  deafen();
  peer.channel.giveBack(2 ** 29);
  Hub.open().engine.started();
  await until(() => channel.credit.allows(2 ** 28));
  const data = numbers(100_000);
  let sent = 0;
  for (; channel.dr.hasRoom && sent < 100; sent++) await served.send(data, 1);
  t.equal(sent, 32, 'twice the credit and 8 MiB, in sends of 400 KB');
  t.equal(served.isend(data, 1).test(), undefined);
});

t.test('an honest caller far ahead of its receives waits, and loses nothing', async (t) => {
  const [served, caller] = await pair(t, { HAWSER_CREDIT: '16K' });
  const sends = Array.from({ length: 20_000 }, (_, index) => caller.isend(Int32Array.of(index), 0));
  await until(() => stats(caller).rendezvousSends >= 4096);
  await sleep(20);
  t.equal(stats(caller).rendezvousSends, 4096);
  const into = new Int32Array(1);
  t.ok(sends.every((_, index) => served.recvSync(into) && into[0] === index));
  await waitAll(sends);
});

t.test('a freed connection whose peer never receives closes after --give-up', async (t) => {
  const [served, caller] = await pair(t, { HAWSER_GIVE_UP: '0.25' });
  const send = served.isend(numbers(1_000_000), 1);
  served.free();
  await t.rejects(send.wait(), lost(/took nothing/));
  await t.rejects(caller.recvValue(0, 9), lost(/took nothing/));
  t.match(warnings.at(-1), /^hawser: the connection with 127.0.0.1:\d+: it was freed/);
});

t.test('strangers are few, and a wrong secret costs nothing', async (t) => {
  const listener = await open(t);
  const before = sockets();
  const strangers = Array.from({ length: 300 }, () =>
    dial(listener.port, host)
      .on('error', () => {})
      .resume(),
  );
  strangers[299].write('GET / HTTP/1.1\r\n\r\n'.repeat(1000));
  await once(strangers[299], 'close').catch(() => {});
  await until(() => strangers.filter(({ destroyed }) => !destroyed).length <= 128);
  await stillServes(t, listener);
  for (let count = 0; count < 20; count++)
    await t.rejects(call(listener.port, {}, { secret: `${secret}${count}` }), /another secret/);
  for (const stranger of strangers) stranger.destroy();
  await until(() => sockets() <= before);
});

/** Opens a control channel with the right secret, and sends `messages`. Gives what it hears until it is closed. */
function converse(port, messages) {
  const hub = Hub.open();
  const heard = [];
  return new Promise((resolve, reject) => {
    const opened = (channel) => {
      channel.events = { message: (message) => heard.push(message), closed: () => resolve(heard) };
      for (const message of messages) channel.send(message);
    };
    new ControlDial(
      hub,
      { address: host, port, secret: Buffer.from(secret), protocol: PROTOCOL },
      { opened, failed: reject },
    );
  }).finally(hub.engine.hold());
}

t.test('a card may hold anything', async (t) => {
  const listener = await open(t);
  const { card } = (
    await converse(listener.port, [{ terms: { credit: 1 }, card: { host: '', hostId: '' } }])
  )[1];
  const junk = [null, 7, 'x', [], {}, [[null]], { at: [['1/99']], live: 1, port: 1 }, { at: 7, toString: 1 }];
  const sm = { ...card.addresses.sm, name: 'not a listener of the tests' };
  const cards = [
    ...junk,
    ...junk.map((addresses) => ({ ...card, addresses })),
    ...junk.map((each) => ({ ...card, hostId: 'far', addresses: { tcp: each, sm: each, verbs: each } })),
    { ...card, addresses: { sm } },
  ];
  for (const hello of [
    ...junk,
    { terms: { credit: -1 }, card },
    ...cards.map((card) => ({ terms: { credit: 1 }, card })),
  ]) {
    const heard = await converse(listener.port, [hello, { btl: 'tcp', value: hello }]);
    t.match(heard.at(-1), { goodbye: true, problem: /malformed|no transport joins/ });
  }
  t.match(
    await converse((await open(t, { HAWSER_GIVE_UP: '0.1' })).port, []),
    [{ terms: {} }, { busy: true }],
    'one that says nothing is sent away',
  );
  await stillServes(t, listener);
});

t.test('callers beyond the backlog wait until the program accepts', async (t) => {
  const listener = await open(t, { HAWSER_BTL: 'tcp' });
  const callers = [];
  const calls = Array.from({ length: 140 }, async () => callers.push(await call(listener.port)));
  await until(() => callers.length === 128);
  await t.rejects(call(listener.port, {}, { timeoutMs: 300 }), {
    code: 'HAWSER_TIMEOUT',
    message: /still full/,
  });
  t.equal(callers.length, 128);
  for (let count = 0; count < 140; count++) (await accept(listener)).free();
  await Promise.all(calls);
});
