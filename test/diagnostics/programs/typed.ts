import { init } from 'hawser';

// These lines are gone once it is compiled, so that only the source map gives the right number.
interface Limits {
  timeoutMs: number;
}

async function receive(limits: Limits): Promise<void> {
  await world.recv(new Int32Array(1), 0, 0, limits); // inner
}

const world = await init();
await receive({ timeoutMs: 1 }); // outer
