// Takes buffers, and either sends them back or frees them.
import { parentPort } from 'node:worker_threads';

parentPort.on('message', (message) => {
  const { port, received } = message;
  port?.postMessage(message.buffer, [message.buffer]);
  port?.close();
  message.buffer = undefined;
  if (port === undefined) globalThis.gc();
  Atomics.store(received, 0, 1);
  Atomics.notify(received, 0);
});
