import t from 'tap';
import { recovering, restartsIn } from './support.js';

const program = (source) => [
  process.execPath,
  '--input-type=module',
  '-e',
  `import * as h from 'hawser'; const world = await h.init(); ${source}`,
];

t.test('a send of any size to a rank that has finished fails, before a restart and after it', async (t) => {
  const source = `await world.barrier();
    if (world.rank === 0) {
      await world.recvValue(1).catch(() => {});
      const codes = [];
      for (const length of [1, 70_000, 3_000_000, 1]) {
        if (codes.length === 3 && h.stats().restarts === 0) process.kill(process.pid, 'SIGKILL');
        codes.push(await world.send(new Uint8Array(length), 1).catch(({ code }) => code));
      }
      console.log(codes.join());
    }`;
  const { stdout, stderr } = await recovering(2, program(source));
  t.equal(restartsIn(stderr), 1);
  t.equal(stdout, `${new Array(4).fill('HAWSER_PEER_LEFT')}\n`);
});

t.test("sends up to tcp's eager limit need no receive after both ranks restart", async (t) => {
  const source = `const data = new Uint8Array(100_000);
    for (let round = h.restoreSync() ?? 0; round < 50; round++) {
      if (round === 40) h.checkpointSync(round);
      if (round === 40 && h.stats().restarts === 0) process.kill(process.pid, 'SIGKILL');
      world.sendSync(data, 1 - world.rank);
      world.recvSync(data, 1 - world.rank);
    }`;
  const { status, stderr } = await recovering(2, ['--btl', 'tcp', '--timeout', '60', ...program(source)]);
  t.same([status, restartsIn(stderr)], [0, 2], stderr);
});
