// One scene a run, between real processes, named by the first argument.
import { existsSync, writeFileSync } from 'node:fs';
import { finalize, init, progress } from 'hawser';

const world = await init();
const { rank, size } = world;
const codeOf = (pending) =>
  pending.then(
    () => 'ok',
    (error) => error.code,
  );

const SCENES = {
  async 'each is the root'() {
    world.bcastSync(new Float64Array(1), rank);
    world.barrierSync();
    await finalize();
  },
  async 'each waits for the other'() {
    const code = await codeOf(world.bcast(new Float64Array(1), 1 - rank));
    console.log(code, world.allreduceValueSync(1, 'sum'));
  },
  async 'memory grows'() {
    const memory = new WebAssembly.Memory({ initial: 64 });
    const words = new Int32Array(memory.buffer);
    // Rank 0's call cannot end before the memory has grown, since the others start only then.
    if (rank > 0) world.recvValueSync(0);
    const pending = world.allreduce(words, words, 'sum');
    if (rank === 0) memory.grow(1);
    for (let peer = 1; rank === 0 && peer < size; peer++) world.sendValueSync('go', peer);
    console.log(await codeOf(pending));
    await world.barrier();
  },
  async 'a rank leaves'() {
    const rest = world.splitSync(rank === 1 ? undefined : 0);
    const words = new Int32Array(2 ** 21);
    const pending = world.allreduce(words, words, 'sum');
    if (rank === 1) process.exit(0);
    console.log(await codeOf(pending));
    await rest.barrier();
  },
  async 'a sleeper is woken'() {
    const words = new Int32Array(2 ** 18);
    for (const root of [0, 1]) {
      for (const late of [0, 1]) {
        if (rank === late) await new Promise((resolve) => setTimeout(resolve, 30));
        words.fill(rank);
        if (root === 0) world.bcastSync(words, root);
        else await world.bcast(words, root);
        console.log(words.every((word) => word === root));
      }
    }
  },
  async 'the root computes after a run of calls'() {
    const [word, flag] = [new Int32Array(1), `${process.argv[3]}/arrived`];
    world.barrierSync();
    for (let call = 0; call < 5_000; call++) world.bcastSync(word.fill(rank === 0 ? call : -1));
    if (rank === 1) writeFileSync(flag, '');
    while (!existsSync(flag));
    console.log(word[0]);
  },
  async 'an operator calls progress'() {
    const sum = (a, b) => (progress(), a + b);
    const calls = Array.from({ length: 50 }, (_, index) => world.allreduceValue(index, sum));
    console.log((await Promise.all(calls)).every((total, index) => total === index * size));
  },
};

await SCENES[process.argv[2]]();
