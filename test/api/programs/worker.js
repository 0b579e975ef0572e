// Rank 0 runs Hawser in a Worker, and terminates it in the middle of what the scene names.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

if (isMainThread) {
  const worker = new Worker(new URL(import.meta.url), { workerData: process.argv[2], execArgv: [] });
  const [rank] = await once(worker, 'message');
  await sleep(100);
  await worker.terminate();
  globalThis.gc();
  console.log(JSON.stringify({ rank, report: 'survived' }));
} else {
  const { alloc, init } = await import('hawser');
  const comm = await init();
  const other = comm.size - 1 - comm.rank;
  const [data, into] = [new Uint8Array(1 << 20), alloc(Uint8Array, 1 << 20)];
  await comm.sendrecv(data, other, into, other);
  parentPort.postMessage(comm.rank);
  if (workerData === 'awaiting') await comm.recv(into, other);
  if (workerData === 'blocked') comm.recvSync(into, other);
  for (;;) await comm.sendrecv(data, other, into, other);
}
