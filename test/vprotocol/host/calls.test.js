import t from 'tap';
import { hawser, run } from '../../support/run.js';
import { recovering, restartsIn } from './support.js';

const inline = (source) => ['--input-type=module', '-e', `import * as h from 'hawser'; ${source}`];
const program = (source) => [process.execPath, ...inline(`const world = await h.init(); ${source}`)];
const DIE_ONCE = "if (h.stats().restarts === 0) process.kill(process.pid, 'SIGKILL');";

t.test('without --recover the calls do nothing, and rank 0 says so once', async (t) => {
  const source = `await h.checkpoint(1); h.checkpointSync(2);
    console.log(await h.restore(), h.restoreSync(), h.logged(() => 5), h.stats().logBytes, /recovery/.test(world.dump()));`;
  const { stdout, stderr } = await hawser(['run', '-n', '2', ...program(source)]);
  t.equal(stdout, 'undefined undefined 5 0 false\n'.repeat(2));
  t.equal(stderr, 'hawser: rank 0: checkpoint() saves nothing, because the job runs without --recover\n');
});

t.test('without --recover the protocol is not even loaded', async (t) => {
  const loads = program(`import { readFileSync } from 'node:fs';
    import { Session } from 'node:inspector';
    const session = new Session();
    const urls = [];
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
    session.post('Debugger.enable');
    const ours = urls.filter((url) => url.startsWith('file:') && url.endsWith('.js'));
    console.log(ours.some((url) => readFileSync(new URL(url), 'utf8').includes('PessimistPml')));`);
  t.equal((await hawser(['run', '-n', '1', ...loads])).stdout, 'false\n');
  t.equal((await recovering(1, loads)).stdout, 'true\n');
});

t.test('under a launcher that cannot restart, --recover says what to use', async (t) => {
  const { status, stderr } = await run(process.execPath, inline('await h.init()'), {
    env: { HAWSER_RECOVER: '1' },
  });
  t.equal(status, 1);
  t.match(stderr, /hawser run --recover/);
});

t.test('a program that replays differently is stopped, with the rank and the message named', async (t) => {
  const source = `const data = Float64Array.of(Math.random());
    if (world.rank === 1) { await world.send(data, 0, 7); await world.recv(data, 0); ${DIE_ONCE} }
    else { await world.recv(data, 1); await world.send(data, 1); }`;
  const { status, stderr } = await recovering(2, program(source));
  t.equal(status, 1);
  t.match(
    stderr,
    /HAWSER_REPLAY_DIVERGED: rank 1 ran differently.*message 1 to rank 0 \(tag 7\).*logged\(\)/,
  );
});

t.test('an exception still ends the job, and so does waiting on a rank that has exited', async (t) => {
  const { status, stderr } = await recovering(
    2,
    program('if (world.rank) process.exit(0); await world.recvValue(1);'),
  );
  t.same([status, restartsIn(stderr)], [1, 0]);
  t.match(stderr, /rank 1 has finished without sending/);
});

t.test('a checkpoint gives back any value, and bad arguments leave the rank usable', async (t) => {
  const source = `const state = await h.restore();
    if (state) console.log(state.map.get(1n), state.field.length, state.field.at(-1));
    else {
      for (const bad of [() => h.checkpointSync(() => {}), () => h.logged(5), () => h.logged(() => Symbol())]) {
        try { bad(); } catch ({ code }) { console.log(code); }
      }
      await h.checkpoint({ map: new Map([[1n, 'one']]), field: new Float64Array(1e5).fill(3) });
    }
    ${DIE_ONCE}`;
  const { stdout, stderr } = await recovering(1, program(source));
  t.equal(stdout, `${'HAWSER_INVALID_ARGUMENT\n'.repeat(3)}one 100000 3\n`, stderr);
});

t.test('a rank may take longer to restart than its peers would try a dead link', async (t) => {
  const source = `import { existsSync, writeFileSync } from 'node:fs';
    import { setTimeout } from 'node:timers/promises';
    const mark = process.argv[1];
    if (existsSync(mark)) await setTimeout(4000);
    const world = await h.init();
    await world.barrier();
    if (world.rank === 1) { writeFileSync(mark, ''); ${DIE_ONCE} }
    await world.barrier();`;
  const args = [
    '--btl',
    'tcp',
    '--give-up',
    '2',
    process.execPath,
    ...inline(source),
    `${t.testdir()}/killed`,
  ];
  const { status, stderr } = await recovering(2, args);
  t.same([status, restartsIn(stderr)], [0, 1], stderr);
});
