import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import t from 'tap';
import { createPoller } from '../../dist/lib/base/epoll.js';
import { READABLE, WRITABLE } from '../../dist/lib/base/poller.js';
import { describeErrno, orThrow, sockets, WOULD_BLOCK } from '../../dist/lib/base/sockets.js';
import { run } from '../support/run.js';

const BYTE = Uint8Array.of(1);
const EPOLL = new URL('../../dist/lib/base/epoll.js', import.meta.url);

function socketPair() {
  const name = randomUUID();
  const listener = sockets.listenUnix(name);
  const pair = [sockets.connectUnix(name), sockets.accept(listener)];
  sockets.close(listener);
  return pair;
}

function openPoller(t) {
  const poller = createPoller();
  t.teardown(() => poller.close());
  return poller;
}

t.test('sockets move ranges of bytes and return their errors', async (t) => {
  const [near, far] = socketPair();
  const into = new Uint8Array(6);
  t.equal(sockets.read(far, into, 0, 6), WOULD_BLOCK);
  t.equal(sockets.waitFor(far, READABLE, 1), 0);
  t.equal(sockets.writePair(near, Uint8Array.of(1, 2), 1, 1, Uint8Array.of(3, 4, 5), 0, 2), 3);
  t.equal(sockets.waitFor(far, READABLE, -1), READABLE);
  t.equal(sockets.read(far, into, 2, 4), 3);
  t.same([...into], [0, 0, 2, 3, 4, 0]);
  sockets.close(far);
  t.match(describeErrno(sockets.write(near, BYTE, 0, 1)), /^EPIPE/);
  t.throws(() => orThrow(sockets.listenTcp('nowhere', 0), 'listen'), {
    code: 'HAWSER_SYSTEM',
    message: /cannot listen \(EINVAL/,
  });
});

t.test('a handler runs while its descriptor is ready, for the events asked', async (t) => {
  const poller = openPoller(t);
  const [near, far] = socketPair();
  const seen = [];
  poller.watch(far, READABLE, (events) => seen.push(events));
  t.equal(poller.wait(0.2), 0);
  sockets.write(near, BYTE, 0, 1);
  t.equal(poller.wait(Infinity) + poller.wait(0), 2);
  poller.watch(far, WRITABLE, (events) => seen.push(-events));
  poller.wait(0);
  t.same(seen, [READABLE, READABLE, -WRITABLE]);
});

t.test('a long wait lasts its time', async (t) => {
  const startedAt = performance.now();
  openPoller(t).wait(250);
  t.ok(performance.now() - startedAt >= 249);
});

t.test('an event already collected does not reach a later use of the descriptor', async (t) => {
  const poller = openPoller(t);
  const fds = socketPair();
  let calls = 0;
  const rewatchAll = () => {
    calls++;
    for (const fd of fds) poller.unwatch(fd);
    for (const fd of fds) poller.watch(fd, WRITABLE, () => calls++);
  };
  for (const fd of fds) poller.watch(fd, WRITABLE, rewatchAll);
  poller.wait(0);
  t.equal(calls, 1);
});

t.test('the event loop wakes it, and microtasks then run', async (t) => {
  const poller = openPoller(t);
  const [near, far] = socketPair();
  poller.attach(() => poller.wait(0));
  poller.keepAlive(true);
  const woken = new Promise((resolve) => poller.watch(far, READABLE, resolve));
  sockets.write(near, BYTE, 0, 1);
  t.equal(await woken, READABLE);
});

t.test('it lets the process end, and what its callback throws is uncaught', async (t) => {
  const program = (rest) => `const poller = (await import('${EPOLL}')).createPoller(); ${rest}`;
  const node = (rest) => run(process.execPath, ['--input-type=module', '-e', program(rest)]);
  t.match(await node('poller.attach(() => {})'), { status: 0 });
  const throwing = "poller.attach(() => { throw new Error('from wake') }); poller.keepAlive(true);";
  t.match(await node(`${throwing} poller.watch(1, ${WRITABLE}, () => {})`), {
    status: 1,
    stderr: /from wake/,
  });
});

t.test('a Worker can be terminated while it is idle, blocked or busy', async (t) => {
  for (const rest of [
    '',
    'for (;;) poller.wait(Infinity)',
    `poller.watch(workerData, ${WRITABLE}, () => {})`,
  ]) {
    const program = `
      const { parentPort, workerData } = require('node:worker_threads');
      import('${EPOLL}').then(({ createPoller }) => {
        const poller = createPoller();
        poller.attach(() => poller.wait(0));
        poller.keepAlive(true);
        parentPort.postMessage('ready');
        ${rest}
      });`;
    const worker = new Worker(program, { eval: true, execArgv: [], workerData: socketPair()[0] });
    await once(worker, 'message');
    t.equal(await worker.terminate(), 1);
  }
});
