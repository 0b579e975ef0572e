// Each rank makes one access of each kind to the next.
import { init } from 'hawser';

const world = await init();
const next = (world.rank + 1) % world.size;
const win = await world.window(Float64Array, 100);
await win.lock(next);
win.put(new Float64Array(10), next, 3);
win.accumulate(new Float64Array(2), next, 20, 'sum');
await win.flush(next);
win.get(new Float64Array(5), next, 40);
await win.fetchAndOp(1, next, 50, 'max');
await win.unlock(next);
await win.free();
