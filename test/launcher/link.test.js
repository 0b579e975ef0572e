import { once } from 'node:events';
import { connect } from 'node:net';
import t from 'tap';
import { encodeFrame } from '../../dist/lib/bootstrap/link-frames.js';
import { run } from '../support/run.js';
import { places, program, runJob, sortedLines, startJob } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

const WHO = `const job = join(); console.log(job.bootstrap.name, job.rank, job.size);`;

for (const [place, flags] of Object.entries(places)) {
  t.test(`${place}, ranks share cards, a secret and the host map`, async (t) => {
    const script = program(
      t,
      `const { bootstrap, fence } = join();
      fence();
      const secret = Buffer.from(bootstrap.secret()).toString('hex');
      console.log(JSON.stringify([[0, 1, 2].map((peer) => bootstrap.lookup(peer)), bootstrap.hostMap(),
        process.env.HAWSER_SINGLE_HOST, secret]));`,
    );
    const lines = sortedLines((await runJob(t, [...flags, '-n', '3', script])).stdout);
    t.same(lines, Array(3).fill(lines[0]));
    const hosts = flags.length === 0 ? [[0, 0, 0], '1'] : [[0, 0, 1], '0'];
    t.match(JSON.parse(lines[0]), [['card 0.0', 'card 1.0', 'card 2.0'], ...hosts, /^[\da-f]{64}$/]);
  });

  t.test(`${place}, the others hear of a rank that leaves from an exit handler, or just ends`, async (t) => {
    const script = program(
      t,
      `const job = join();
      if (rank === 1) process.on('exit', () => { job.leave(); job.bootstrap.warn('last words'); });
      if (rank > 0) process.exit(0);
      job.until(() => job.news.length === 2);
      console.log(job.news.sort().join());`,
    );
    const result = await runJob(t, [...flags, '-n', '3', script]);
    t.match(result, { status: 0, stdout: 'left 1,left 2\n', stderr: 'last words\n' });
  });
}

t.test('a rank that never joins fails the others', async (t) => {
  const result = await runJob(t, ['-n', '1', program(t, WHO), ':', '-n', '1', 'true']);
  t.match(result, { status: 1, stderr: 'rank 1 ended without joining the job' });
});

t.test('with no launcher, the job has one rank', async (t) => {
  t.match(await run(process.execPath, [program(t, WHO)]), { stdout: 'singleton 0 1\n' });
});

t.test('a rank joins through wrappers that close its descriptors', async (t) => {
  const wrapper = `require('child_process').execFileSync('sh', ['-c', '"$@"; true', 'sh', process.execPath, process.argv[1]], { stdio: 'inherit' })`;
  const { stdout } = await runJob(t, ['-n', '2', process.execPath, '-e', wrapper, program(t, WHO)]);
  t.same(sortedLines(stdout), ['hawser 0 2', 'hawser 1 2']);
});

t.test('children and Workers are not ranks, before or after init', async (t) => {
  const child = JSON.stringify(program(t, WHO));
  const script = program(
    t,
    `import { Worker } from 'node:worker_threads';
    import { once } from 'node:events';
    const others = async () => {
      await once(cp.fork(${child}), 'exit');
      await once(new Worker(${child}), 'exit');
    };
    await others();
    ${WHO}
    await others();
    const env = { HAWSER_LINK: process.env.HAWSER_LINK };
    cp.execFileSync(process.execPath, [${child}], { env, stdio: 'inherit' });`,
  );
  const { stdout, status } = await runJob(t, ['-n', '1', script]);
  t.same([status, ...sortedLines(stdout)], [0, 'hawser 0 1', ...Array(5).fill('singleton 0 1')]);
});

t.test('a wrapper cannot join twice', async (t) => {
  const result = await runJob(t, [
    '-n',
    '1',
    'sh',
    '-c',
    '"$0" "$1"; "$0" "$1"',
    process.execPath,
    program(t, WHO),
  ]);
  t.match(result, { status: 1, stdout: /^hawser 0 1\n$/, stderr: 'rank 0 has already joined this job' });
});

t.test("strangers at the agent's socket are dropped with no effect", async (t) => {
  const script = program(
    t,
    `console.log(process.env.HAWSER_LINK); process.stdin.resume().on('end', () => { ${WHO} });`,
  );
  const job = startJob(t, ['-n', '1', script], { input: null });
  const [name] = await job.printed('(.*):');
  const visit = (bytes) => {
    const socket = connect(`\0${name}`).on('error', () => {});
    socket.write(bytes);
    return new Promise((resolve) => socket.resume().on('close', resolve));
  };
  const silent = connect(`\0${name}`).on('error', () => {});
  await once(silent, 'connect');
  await visit('GET / HTTP/1.1\r\n\r\n');
  await visit(encodeFrame({ type: 'hello', token: 'f'.repeat(32), pid: 1 }));
  await visit(encodeFrame({ type: 'abort', code: 1 }));
  await visit(encodeFrame({ type: 'nudge' }));
  job.child.stdin.end();
  t.match(await job.finished, { status: 0, stdout: 'hawser 0 1\n', stderr: /^$/ });
  silent.destroy();
});
