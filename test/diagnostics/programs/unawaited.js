// Operations that fail or hang with no line of the program waiting. Each is marked for the test to find.
import { setTimeout as sleep } from 'node:timers/promises';
import { checkpointJob, init } from 'hawser';

const world = await init();
const [short, long] = [new Int32Array(1), new Int32Array(2)];
const print = (error) => console.log(error.stack);

const scenes = {
  async dropped() {
    if (world.rank === 1) {
      await world.barrier();
      for (const tag of [1, 2, 3, 4]) world.sendSync(long, 0, tag);
      await checkpointJob(0).catch(() => {});
      return world.allreduce(short, short, 'max').catch(() => {});
    }
    process.on('unhandledRejection', print);
    world.recv(short, 1, 1); // recv
    world.recvValue(1, 2); // value
    world.irecv(short, 1, 3); // forgotten
    const request = world.irecv(short, 1, 4); // started
    await world.barrier();
    try {
      await request; // awaited
    } catch (error) {
      print(error);
    }
    await checkpointJob(0).catch(print);
    world.allreduce(short, short, 'sum'); // collective
  },
  async stuck() {
    const window = await world.window(Int32Array, 1);
    console.log('posted');
    if (world.rank === 0) {
      world.irecv(short, 1, 5); // irecv
      world.isend(new Uint8Array(4e6), 1, 6); // isend
      world.barrier(); // barrier
      world.recvValueSync(1, 7); // sync
    }
    await sleep(1);
    await window.fence(); // fence
  },
};
await scenes[process.argv[2]]();
