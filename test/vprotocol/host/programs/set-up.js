// Set-up reads stdin, broadcasts it and splits the world. The loop after restore() uses all that, and checkpoints.
import { readFileSync } from 'node:fs';
import { checkpointSync, init, restoreSync, stats } from 'hawser';

const world = await init();
const { steps } = world.bcastValueSync(world.rank === 0 ? JSON.parse(readFileSync(0, 'utf8')) : undefined);
const weights = new Float64Array(20_000).fill(world.rank === 0 ? 0.5 : 0);
world.bcastSync(weights);
const pair = world.splitSync(world.rank % 2);
const [sent, got] = [new Float64Array(1), new Float64Array(1)];
const requests = [pair.recvInit(got, 1 - pair.rank), pair.sendInit(sent, 1 - pair.rank)];
console.log(`rank ${world.rank} is set up`);

const state = restoreSync() ?? { step: 0, value: world.rank };
const resumedAt = state.step;
while (state.step < steps) {
  sent[0] = state.value;
  for (const request of requests) request.start();
  for (const request of requests) request.waitSync();
  const brief = world.dupSync();
  state.value = (got[0] * weights.at(-1) + brief.allreduceValueSync(state.value, 'sum') + state.step) % 1000;
  brief.free();
  console.log(`rank ${world.rank} step ${state.step}: ${state.value}`);
  if (++state.step % 5 === 0) checkpointSync(state);
}
if (stats().restarts > 0) console.error(`rank ${world.rank} resumed at step ${resumedAt}`);
