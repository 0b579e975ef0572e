// Terminates a Worker in the middle of its traffic, and prints the pinned bytes before and after.
import { once } from 'node:events';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { pinnedBytes } from './common.js';

if (isMainThread) {
  const worker = new Worker(new URL(import.meta.url));
  await once(worker, 'message');
  const before = pinnedBytes();
  await worker.terminate();
  console.log(before, pinnedBytes());
} else {
  const { Job, spanOf } = await import('./ranks.js');
  const job = new Job(2);
  job.greet();
  job.ranks[0].railTo(1).expose(spanOf(new Uint8Array(100_000)), 'write');
  parentPort.postMessage('busy');
  for (;;) job.greet();
}
