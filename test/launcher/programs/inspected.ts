// Rank 1 stops while rank 0 dials it for the first time, and again in the middle of a long message.
/* eslint-disable no-debugger, no-useless-assignment -- the debugger reads the value */
import { execFileSync } from 'node:child_process';
import { init } from 'hawser';

let value: number = 41;
const world = await init();
const data = new Uint8Array(8e6);
if (world.rank === 0) {
  for (let round = 0; round < 2; round++) await world.send(data.fill(42 + round), 1);
} else {
  debugger;
  world.recvSync(data, 0);
  value = data[0];
  world.probeSync(0);
  const request = world.irecv(data, 0);
  debugger;
  await request;
  value = data[data.length - 1];
  // As `fork` would start it. It must not wait for a debugger.
  execFileSync(process.execPath, [...process.execArgv, '-e', '0']);
}
console.log(`sum ${await world.allreduceValue(value, 'sum')}`);
