// Ping-pong, or windows of 64 messages, on node:net over loopback: net.js latency|bw SECONDS SIZE...
// Prints the microseconds that one message of each size took.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

const [name, seconds, ...sizes] = process.argv.slice(2);
const WINDOW = 64;
const messages = name === 'bw' ? WINDOW : 1;
const replyBytes = (size) => (name === 'bw' ? 4 : size);

/** Calls `done` each time that `length` more bytes have come. */
function onEvery(socket, length, done) {
  let received = 0;
  socket.on('data', (chunk) => {
    received = (received + chunk.length) % length;
    if (received === 0) done();
  });
}

async function serve() {
  const remaining = sizes.map(Number);
  const server = createServer({ noDelay: true }, (socket) => {
    const size = remaining.shift();
    const reply = Buffer.alloc(replyBytes(size), 1);
    onEvery(socket, size * messages, () => socket.write(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  process.send(server.address().port);
  process.on('disconnect', () => process.exit());
}

async function measure(port, size, warmSeconds) {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true });
  const data = Buffer.alloc(size, 1);
  let replied;
  onEvery(socket, replyBytes(size), () => replied());
  const runFor = async (limitSeconds) => {
    const start = performance.now();
    let iterations = 0;
    for (; performance.now() - start < limitSeconds * 1000; iterations++) {
      socket.cork();
      for (let i = 0; i < messages; i++) socket.write(data);
      socket.uncork();
      await new Promise((resolve) => (replied = resolve));
    }
    return ((performance.now() - start) * 1000) / iterations / (name === 'bw' ? WINDOW : 2);
  };
  await runFor(warmSeconds);
  console.log(await runFor(Number(seconds)));
  socket.end();
}

if (process.send) {
  await serve();
} else {
  const server = fork(process.argv[1], process.argv.slice(2));
  const [port] = await once(server, 'message');
  for (const [index, size] of sizes.entries()) await measure(port, Number(size), index === 0 ? 1 : 0.1);
  server.disconnect();
}
