// Rank 0 makes calls that fail, and prints each error's stack beside the line that the call is on.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as hawser from 'hawser';

const { arrayInfo, arrayInfoSync, checkpointJob, checkpointJobSync, waitAll, waitAny, withPool } = hawser;
const world = await hawser.init();
const [short, long] = [new Int32Array(1), new Int32Array(2)];
const box = { shape: [1], start: [0], size: [1] };
const none = '/nonexistent/a.npy';
const soon = { timeoutMs: 1 };

// Rank 1 sends late, so that the error arises in progress and not within the call.
const tooLong = () => sleep(5).then(() => world.send(long, 0));
const early = () => world.send(long, 0);
const wrongOp = () => sleep(5).then(() => world.allreduce(short, short, 'max'));
const reads = () => world.readArray(none, short, box);
const serves = () => withPool(world, tasks, () => {});
const saves = () => checkpointJob(1);
const tasks = { id: (item) => item };
const nested = Array.from({ length: 60 }).reduce((inner) => ({ inner }), tasks);
const bad = [...Array(20).keys(), tasks];
const window = await world.window(Int32Array, 1);

// prettier-ignore
const together = {
  'recv': [async () => { await world.recv(short, 1); }, tooLong],
  'recv of a message that is there': [async () => { world.probeSync(1); await world.recv(short, 1); }, early],
  'recvSync': [() => { world.recvSync(short, 1); }, tooLong],
  'recv with a time-out': [async () => { await world.recv(short, 1, 9, soon); }],
  'recvSync with a time-out': [() => { world.recvSync(short, 1, 9, soon); }],
  'probe': [async () => { await world.probe(1, 9, soon); }],
  'a request': [async () => { await world.irecv(short, 1); }, tooLong],
  'a persistent request': [async () => { const request = world.recvInit(short, 1); request.start(); await request; }, tooLong],
  'waitSync': [() => { world.irecv(short, 1).waitSync(); }, tooLong],
  'test': [() => { for (const request = world.irecv(short, 1); !request.test();); }, tooLong],
  'sendrecv': [async () => { await world.sendrecv(short, hawser.NO_RANK, short, 1); }, tooLong],
  'waitAll': [async () => { await waitAll([world.irecv(short, 1)]); }, tooLong],
  'waitAll of a value': [async () => { await waitAll([world.recvValue(1)]); }, tooLong],
  'waitAny': [async () => { await waitAny([world.irecv(short, 1)]); }, tooLong],
  'waitSome of a value': [async () => { await hawser.waitSome([world.recvValue(1)]); }, tooLong],
  'waitAllSync': [() => { hawser.waitAllSync([world.irecv(short, 1)]); }, tooLong],
  'Promise.all': [async () => { await Promise.all([world.recv(short, 1)]); }, tooLong],
  'Promise.race': [async () => { await Promise.race([world.recvValue(1)]); }, tooLong],
  'a returned promise': [async () => { await (async () => world.recv(short, 1))(); }, tooLong],
  'recvValue': [async () => { await world.recvValue(1); }, tooLong],
  'a value awaited after it failed': [async () => { const value = world.recvValue(1); await value.catch(() => {}); await value; }, tooLong],
  'recvValueSync': [() => { world.recvValueSync(1); }, tooLong],
  'recvArray': [async () => { await world.recvArray(Int32Array, 1, 9, soon); }],
  'recvArraySync': [() => { world.recvArraySync(Int32Array, 1, 9, soon); }],
  'a bad rank': [async () => { await world.send(short, 7); }],
  'a bad value, deep down': [async () => { await world.sendValue(nested, 1); }],
  'a bad root': [async () => { await world.bcast(short, 7); }],
  'allreduce': [async () => { await world.allreduce(short, short, 'sum'); }, wrongOp],
  'allreduceSync': [() => { world.allreduceSync(short, short, 'sum'); }, wrongOp],
  'a put out of range': [() => { window.put(long, 1); }],
  'readArray': [async () => { await world.readArray(none, short, box); }, reads],
  'readArraySync': [() => { world.readArraySync(none, short, box); }, reads],
  'arrayInfo': [async () => { await arrayInfo(none); }],
  'arrayInfoSync': [() => { arrayInfoSync(none); }],
  'submit': [() => withPool(world, tasks, async (pool) => { await pool.submit('other'); }), serves],
  'map': [() => withPool(world, tasks, async (pool) => { await pool.map('id', bad); }), serves],
  'imap': [() => withPool(world, tasks, async (pool) => { for await (const item of pool.imap('id', bad)) tasks.id(item); }), serves],
  'checkpointJob': [async () => { await checkpointJob(tasks); }, saves],
  'checkpointJobSync': [() => { checkpointJobSync(tasks); }, saves],
};

// These share one cause, and each must still name its own line.
// prettier-ignore
const alone = {
  'a task whose worker leaves': [() => withPool(world, tasks, async (pool) => { await pool.submit('id'); }), () => withPool(world, { id: () => process.exit(0) }, () => {})],
  'recv from a rank that left': [async () => { await world.recv(short, 1); }],
  'send to it': [async () => { await world.send(short, 1); }],
  'sendSync to it': [() => { world.sendSync(short, 1); }],
  'barrier without it': [async () => { await world.barrier(); }],
  'fence without it': [async () => { await window.fence(); }],
  'fenceSync without it': [() => { window.fenceSync(); }],
};

const source = readFileSync(new URL(import.meta.url), 'utf8').split('\n');
const cases = { ...together, ...(!process.env.HAWSER_RECOVER && alone) };
for (const [name, [call, answer]] of Object.entries(cases)) {
  try {
    await (world.rank === 0 ? call : answer)?.();
    if (world.rank === 0) console.log(JSON.stringify({ name, stack: 'it succeeded' }));
  } catch ({ stack }) {
    const line = source.findIndex((text) => text.startsWith(`  '${name}':`)) + 1;
    if (world.rank === 0) console.log(JSON.stringify({ name, line, stack }));
  }
  if (name in together) await world.barrier();
}
