import t from 'tap';
import { recovering, restartsIn } from './support.js';

const program = (source) => [
  process.execPath,
  '--input-type=module',
  '-e',
  `import * as h from 'hawser';
  const world = await h.init();
  const dieOnce = () => h.stats().restarts === 0 && process.kill(process.pid, 'SIGKILL');
  ${source}`,
];

async function output(t, source) {
  const { status, stdout, stderr } = await recovering(1, program(source));
  t.same([status, restartsIn(stderr)], [0, 1], stderr);
  return { stdout, stderr };
}

t.test('views in a checkpoint and in a logged result still share their memory', async (t) => {
  const { stdout } = await output(
    t,
    `const halved = () => ((all) => ({ all, tail: all.subarray(3000) }))(new Int32Array(6000));
    const saved = (await h.restore()) ?? halved();
    await h.checkpoint(saved);
    const read = h.logged(halved);
    dieOnce();
    for (const { all, tail } of [saved, read]) console.log(++tail[0], all[3000]);`,
  );
  t.equal(stdout, '1 1\n1 1\n');
});

t.test('a checkpoint and a logged result may be of any depth', async (t) => {
  const { stdout } = await output(
    t,
    `const nest = () => Array(20000).fill().reduce((inner) => [inner], 'core');
    const saved = (await h.restore()) ?? nest();
    await h.checkpoint(saved);
    const read = h.logged(nest);
    dieOnce();
    for (let value of [saved, read]) {
      while (Array.isArray(value)) [value] = value;
      console.log(value);
    }`,
  );
  t.equal(stdout, 'core\ncore\n');
});

t.test('named classes come back, another is told of once, and a communicator is refused', async (t) => {
  const { stdout, stderr } = await output(
    t,
    `class Body { mass = 2; weight() { return 10 * this.mass; } }
    class Note { text = 'kept'; }
    const saved = await h.restore({ classes: [Body] });
    if (saved) console.log(saved.body.weight(), saved.note.text);
    else {
      await h.checkpoint({ world }).catch(({ message }) => console.log(message));
      for (const _ of [1, 2]) await h.checkpoint({ body: new Body(), note: new Note() });
    }
    dieOnce();`,
  );
  t.match(stdout, /^the state cannot be serialised: state\.world<_?Communicator>.*\n20 kept\n$/);
  t.equal(stderr.match(/state\.note is a Note/g)?.length, 1);
});

t.test('a value collective that waits for its turn has read its value already', async (t) => {
  const source = `const box = { n: 1 };
    const add = (a, b) => ({ n: a.n + b.n });
    const calls = [world.barrier(), world.scanValue(box, add), world.reduceValue(box, add, 1), world.bcastValue(box)];
    box.n = 50;
    const results = await Promise.all(calls);
    if (world.rank === 1) console.log(results.slice(1).map(({ n }) => n).join());`;
  t.equal((await recovering(2, program(source))).stdout, '2,2,1\n');
});

t.test('a replay that sends other bytes is caught, whatever they begin with', async (t) => {
  const source = `if (world.rank === 0) await world.recvValue(1).then(() => world.sendValue(0, 1));
    else {
      await world.sendValue({ bytes: Uint8Array.of(0xff, 0x0f, h.stats().restarts) }, 0);
      await world.recvValue(0);
      dieOnce();
    }
    await world.barrier();`;
  const { status, stderr } = await recovering(2, program(source));
  t.same([status, restartsIn(stderr)], [1, 1]);
  t.match(stderr, /HAWSER_REPLAY_DIVERGED/);
});
