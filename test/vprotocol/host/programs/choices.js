// Rank 0 makes every kind of timing choice in its blocking form, and tells rank 1, which keeps its own account.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { finalize, init, logged, stats, testAll, waitAnySync, waitSomeSync } from 'hawser';

const ROUNDS = 20;
const REPORT = 9;
const world = await init();
const word = () => new Int32Array(1);
const account = [];

async function choose() {
  const seen = [logged(Math.random), await logged(() => readFile('/no/such/file')).catch(({ code }) => code)];
  world.bcastValueSync('go');
  const requests = [1, 2, 1, 2].map((source) => world.irecv(word(), source, 0));
  seen.push(waitAnySync(requests).index, waitSomeSync(requests).length);
  for (seen.push(0); !testAll(requests);) seen[seen.length - 1]++;
  try {
    seen.push(world.recvSync(word(), undefined, 1, { timeoutMs: Math.random() }).source);
  } catch ({ code }) {
    seen.push(code, world.recvSync(word(), world.probeSync(undefined, 1).source, 1).source);
  }
  let turns = 0;
  const last = world.recv(word(), undefined, 1).then(() => seen.push(turns) && (turns = -1));
  for (await setImmediate(); turns >= 0; await setImmediate()) turns += world.iprobe(1, REPORT) ? 0 : 1;
  await last;
  return seen;
}

for (let round = 0; round < ROUNDS; round++) {
  if (world.rank === 0) {
    account.push(await choose());
    world.sendValueSync(account.at(-1), 1, REPORT);
  } else {
    world.bcastValueSync();
    for (const tag of [0, 0, 1]) {
      await setTimeout(2 * Math.random());
      world.sendSync(word(), 0, tag);
    }
    if (world.rank === 1) account.push(world.recvValueSync(0, REPORT).value);
  }
}
const accounts = world.gatherValueSync(account);
await finalize();
if (world.rank === 0) {
  if (stats().restarts === Number(process.argv[2])) process.kill(process.pid, 'SIGKILL');
  assert.deepEqual(accounts[1], accounts[0]);
  console.log(`${accounts[0].length} rounds agree, ${accounts[0][0][1]}`);
}
