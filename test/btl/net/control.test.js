import { once } from 'node:events';
import { createServer } from 'node:net';
import { setImmediate as turn } from 'node:timers/promises';
import t from 'tap';
import { checkSecret, ControlDial, listenForControl } from '../../../dist/btl/net/control-opening.js';
import { createPoller } from '../../../dist/lib/base/epoll.js';
import { sockets } from '../../../dist/lib/base/sockets.js';
import { Timers } from '../../../dist/lib/base/timers.js';

const protocol = { service: 'job', version: 3, maxMessageBytes: 2 ** 23 };
const at = { address: '127.0.0.1', port: 0, secret: checkSecret('sixteen bytes ok'), protocol };
const host = { poller: createPoller(), timers: new Timers(() => performance.now()), warn: t.fail };
t.teardown(() => host.poller.close());

async function until(condition) {
  while (!condition()) {
    host.poller.wait(1);
    host.timers.run(performance.now());
    await turn();
  }
}

function record(channel) {
  const end = { channel, messages: [] };
  channel.events = { message: (value) => end.messages.push(value), closed: (_, how) => (end.how = how) };
  return end;
}

async function dial(to) {
  let outcome;
  new ControlDial(
    host,
    { ...at, ...to },
    {
      opened: (channel) => (outcome = record(channel)),
      failed: (reason, kind) => (outcome = { reason, kind }),
    },
  );
  await until(() => outcome);
  return outcome;
}

function serve(t) {
  const accepted = [];
  const listener = listenForControl(host, at, (channel) => accepted.push(record(channel)));
  t.teardown(() => listener.close());
  return { listener, port: listener.port, accepted };
}

t.test(
  'both ends learn a new secret, and messages of any allowed length arrive before the end',
  async (t) => {
    const { port, accepted } = serve(t);
    const [a, other] = [await dial({ port }), await dial({ port })];
    const [b] = accepted;
    t.same(a.channel.secret, b.channel.secret);
    t.notSame(a.channel.secret, other.channel.secret);
    t.same([a.channel.local, a.channel.remote], [b.channel.remote, { address: '127.0.0.1', port }]);
    const messages = [{ one: 1 }, 'x'.repeat(2 ** 23 - 2), null];
    for (const message of messages) a.channel.send(message);
    a.channel.end();
    other.channel.close(true);
    await until(() => accepted.every(({ how }) => how));
    t.ok(JSON.stringify(b.messages) === JSON.stringify(messages));
    t.same([b.how, accepted[1].how], ['ended', 'broken']);
  },
);

t.test('a message that is too long, or not signed, closes the channel', async (t) => {
  const { port, accepted } = serve(t);
  for (const bytes of [Buffer.alloc(4, 255), Buffer.alloc(36)])
    sockets.write((await dial({ port })).channel.fd, bytes, 0, bytes.length);
  await until(() => accepted.every(({ how }) => how));
  t.match(accepted, [{ how: 'violated' }, { how: 'broken' }]);
});

t.test('a dial that fails says why', async (t) => {
  const { listener, port, accepted } = serve(t);
  t.match(await dial({ port, secret: checkSecret('another, as long') }), { kind: 'secret' });
  t.match(await dial({ port, protocol: { ...protocol, version: 4 } }), { reason: /version 3.* 4/ });
  t.match(await dial({ port, protocol: { ...protocol, service: 'connection' } }), { reason: /for a job/ });
  t.same(accepted, []);
  listener.close();
  t.match(await dial({ port }), { kind: 'refused' });
  const server = createServer((socket) =>
    socket
      .on('error', () => {})
      .resume()
      .end('HTTP/1.1 400\r\n'),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.match(await dial({ port: server.address().port }), { kind: 'foreign' });
  server.close();
});

t.test('a secret must be given, and long enough', async (t) => {
  t.throws(() => checkSecret(undefined), /secret is required/);
  t.throws(() => checkSecret(new Uint8Array(15), 'HAWSER_SECRET'), /HAWSER_SECRET has only 15 bytes/);
});
