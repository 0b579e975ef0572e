// Leaves bytes on offer to the flusher, and then ends as the command line says.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { Offer } from '../../../../dist/btl/tcp/offer.js';
import { sockets } from '../../../../dist/lib/base/sockets.js';

const flushers = () => readdirSync('/proc/self/task').filter(isFlusher).length;

function isFlusher(task) {
  try {
    return readFileSync(`/proc/self/task/${task}/comm`, 'utf8') === 'hawser-flusher\n';
  } catch {
    return false;
  }
}

function offerTooMuch() {
  const name = `hawser-test-${process.pid}`;
  const listener = sockets.listenUnix(name);
  const [near, far] = [sockets.connectUnix(name), sockets.accept(listener)];
  new Offer(near).make(new Uint8Array(2 ** 24), 0, 2 ** 24);
  while (sockets.waitFor(far, 1, -1) === 0);
}

if (!isMainThread) {
  offerTooMuch();
  parentPort.postMessage('offered');
  for (;;);
} else if (process.argv[2] === 'worker') {
  const worker = new Worker(new URL(import.meta.url));
  await once(worker, 'message');
  console.log(flushers());
  await worker.terminate();
  while (flushers() > 0);
} else {
  offerTooMuch();
  execFileSync('true');
  console.log(flushers());
  if (process.argv[2] === 'exit') process.exit();
}
