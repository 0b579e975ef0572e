import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { nodes } from '../support/nodes.js';
import { cli, root, start } from '../support/run.js';
import { eventually, hawserProgram, places, runJob, startJob } from './support.js';

const inspected = `${root}test/launcher/programs/inspected.ts`;
const inspect = ['-n', '2', '--inspect-rank', '1', '--inspect-port', '0'];

/** Attaches once the launcher has said how. `stop` waits for the next stop, and gives its line. */
async function attach(t, job, count = 1) {
  const all = (pattern) => [...job.output.stderr.matchAll(pattern)];
  await eventually(() => all(/node inspect /g).length >= count || job.child.exitCode !== null);
  const [, url, port] = all(/listening on (ws:\/\/127\.0\.0\.1:(\d+)\/\S+)/g).at(-1);
  t.match(job.output.stderr, `node inspect 127.0.0.1:${port}\n`);
  const flags = globalThis.WebSocket ? [] : ['--experimental-websocket'];
  const client = start(process.execPath, [...flags, `${root}test/launcher/programs/debugger.js`, url], {
    input: null,
  });
  t.teardown(() => client.child.kill('SIGKILL'));
  let stops = 0;
  const lines = () => client.output.stdout.split('\n').slice(0, -1);
  return {
    port: Number(port),
    resume: () => client.child.stdin.write('\n'),
    async stop() {
      await eventually(() => lines().length > stops || client.child.exitCode !== null);
      return lines()[stops++];
    },
  };
}

/** The addresses that listen on a port, as the kernel writes them. */
function listeners(port) {
  const hex = port.toString(16).toUpperCase().padStart(4, '0');
  const table = ['tcp', 'tcp6'].map((name) => readFileSync(`/proc/net/${name}`, 'utf8')).join('');
  return [...table.matchAll(new RegExp(`(\\w+):${hex} \\w+:0000 0A`, 'g'))].map((match) => match[1]);
}

for (const [major, node] of nodes) {
  t.test(`a debugger stops one rank of a TypeScript program, and reads it, on Node ${major}`, async (t) => {
    const job = start(node, [cli, 'run', ...inspect, inspected]);
    t.teardown(() => job.child.kill('SIGKILL'));
    const session = await attach(t, job);
    t.strictSame(listeners(session.port), ['0100007F']);
    t.match(await session.stop(), /with undefined$/, 'before the program has run');
    session.resume();
    for (const value of [41, 42]) {
      t.match(await session.stop(), new RegExp(`inspected\\.ts with ${value}$`));
      session.resume();
    }
    const { status, stdout, stderr } = await job.finished;
    t.strictSame({ status, stdout }, { status: 0, stdout: 'sum 84\nsum 84\n' }, stderr);
    t.equal(stderr.match(/waits for a debugger/g).length, 1);
    t.notMatch(stderr, 'ssh');
  });
}

t.test('no limit runs out on a stopped rank', { jobs: 2 }, async (t) => {
  const ways = { sm: [], tcp: [...places['through agents'], '--recover'] };
  for (const [btl, place] of Object.entries(ways)) {
    t.test(btl, async (t) => {
      const limits = ['--give-up', '0.25', '--timeout', '0.5', '--btl', btl];
      const command = [process.execPath, '--import', 'hawser/register', inspected];
      const job = startJob(t, [...inspect, ...limits, ...place, ...command]);
      const session = await attach(t, job);
      await session.stop();
      session.resume();
      await session.stop();
      await sleep(1500);
      session.resume();
      await session.stop();
      job.child.kill('SIGUSR2');
      await job.printed(/rank 1 \(.*\) does not answer, and may be stopped in its debugger/, 1, 'stderr');
      session.resume();
      const { status, stdout, stderr } = await job.finished;
      t.strictSame({ status, stdout }, { status: 0, stdout: 'sum 84\nsum 84\n' }, stderr);
      t.match(stderr, '--timeout is off');
      t.notMatch(stderr, /is down|Deadlock|restarting/);
      const { port } = session;
      if (btl === 'tcp') t.match(stderr, `ssh -N -L 127.0.0.1:${port}:127.0.0.1:${port} b\n`);
    });
  }
});

t.test('a rank that is restarted waits for a debugger again', async (t) => {
  const source = `if (world.rank === 1 && hawser.stats().restarts === 0) die(); await world.barrier();`;
  const job = startJob(t, [...inspect, '--recover', hawserProgram(t, source)]);
  for (const count of [1, 2]) {
    const session = await attach(t, job, count);
    t.match(await session.stop(), 'stopped');
    session.resume();
  }
  t.match(await job.finished, { status: 0 });
});

t.test('a rank that waits for its debugger is not blamed, and Ctrl-C ends it', async (t) => {
  const job = startJob(t, [...inspect, hawserProgram(t, '')]);
  await job.printed(/node inspect/, 1, 'stderr');
  await eventually(() => job.child.kill('SIGUSR2') && /rank 0 .* waits in init/.test(job.output.stderr));
  job.child.kill('SIGINT');
  const { status, stderr } = await job.finished;
  t.equal(status, 130);
  t.match(stderr, /rank 1 \(.*\) does not answer.*waiting for one/);
  t.notMatch(stderr, 'Missing init');
});

t.test('a port that is taken ends the job, and says what to do', async (t) => {
  const server = createServer().listen(0, '127.0.0.1');
  t.teardown(() => server.close());
  await once(server, 'listening');
  const { status, stderr } = await runJob(t, [...inspect.with(-1, `${server.address().port}`), inspected]);
  t.equal(status, 1);
  t.match(stderr, /rank 1 .* cannot listen for a debugger .*already in use.*another --inspect-port/);
});

t.test('bad flags are refused before anything starts', async (t) => {
  for (const [args, message] of [
    [['--inspect-rank', '2', inspected], "--inspect-rank 2: the job's last rank is 1"],
    [['--inspect-rank', '-1', inspected], 'expected a whole number'],
    [['--inspect-rank', '0', 'echo', 'ran'], 'must be a .js or .ts file, or node, not echo'],
    [['--inspect-rank', '0', '--inspect-port', '80', inspected], 'a port from 1024'],
    [['--inspect-port', '9300', inspected], 'needs --inspect-rank'],
  ]) {
    const { status, stdout, stderr } = await runJob(t, ['-n', '2', ...args]);
    t.ok(status > 0 && stdout === '');
    t.match(stderr, message);
  }
});
