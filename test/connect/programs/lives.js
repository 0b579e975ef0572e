// How a process with listeners and connections ends: CASE [PORT]
import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { connect, finalize, init, listen, waitAnySync } from 'hawser';
import { numbers } from '../arrays.js';

const [name, port] = isMainThread ? process.argv.slice(2) : workerData;
const secret = process.env.SECRET;
const call = (to = port) => connect({ secret, host: '127.0.0.1', port: to });
const work = (...workerData) => new Worker(new URL(import.meta.url), { workerData });

async function accept(listener) {
  for await (const client of listener) return client;
}

const cases = {
  async idle() {
    await call();
  },
  async unawaited() {
    (await call()).isend(numbers(1_000_000), 0);
  },
  async exits() {
    (await call()).isend(numbers(1_000_000), 0);
    process.exit(0);
  },
  async waits() {
    console.log((await (await call()).recvValue()).value);
  },
  async throws() {
    await call();
    throw new Error('as planned');
  },
  async listens() {
    const listener = await listen({ secret });
    console.log(listener.port);
    accept(listener).then(() => listener.close());
  },
  async doubles() {
    const server = await call();
    server.sendValueSync(2 * server.recvValueSync().value, 0);
  },
  async stays() {
    const server = await call();
    parentPort.postMessage('connected');
    await server.recvValue();
  },
  async workers() {
    const listener = await listen({ secret });
    const fails = (client) => client.recvValue().catch(({ code }) => code);
    work('doubles', listener.port);
    const client = await accept(listener);
    client.sendValueSync(21, 1);
    console.log(client.recvValueSync().value, await fails(client));
    work('throws', listener.port).on('error', () => {});
    console.log(await fails(await accept(listener)));
    const stayer = work('stays', listener.port);
    await once(stayer, 'message');
    stayer.terminate();
    console.log(await fails(await accept(listener)));
    await listener.close();
  },
  /** Two ranks: the first has a connection from before the job to after it. */
  async job() {
    const server = process.env.HAWSER_TEST_EARLY ? await call() : undefined;
    const world = await init();
    if (world.rank === 1) {
      world.sendSync(world.recvArraySync(Int32Array).array, 0);
      return;
    }
    const outside = server ?? (await call());
    const data = numbers(500_000);
    const receives = [outside.irecv(new Int32Array(1)), world.irecv(new Int32Array(data.length))];
    world.isend(data, 1);
    // The job's long messages move while this thread waits on the connection.
    while (receives[1].request.done === false) outside.iprobe();
    console.log(waitAnySync(receives).index);
    outside.sendValueSync('next', 0);
    console.log(waitAnySync(receives).index);
    await finalize();
    await outside.sendValue('after the job', 0);
    console.log((await outside.recvValue()).value);
  },
};
await cases[name]();
