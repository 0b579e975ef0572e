import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { cli, run } from '../support/run.js';
import { file, folder, peakMegabytes, places, program, runJob, sortedLines, startJob } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

for (const [place, flags] of Object.entries(places)) {
  t.test(`${place}, long UTF-8 lines written in pieces come out whole`, async (t) => {
    const script = program(
      t,
      `join();
      const line = Buffer.from(rank + 'é€😀'.repeat(30_000) + '\\n');
      for (let round = 0; round < 5; round++) {
        for (let at = 0; at < line.length; at += 1000) fs.writeSync(1, line.subarray(at, at + 1000));
      }
      process.stdout.write('no newline');`,
    );
    const { stdout, stderr } = await runJob(t, [...flags, '-n', '3', script]);
    const long = [0, 1, 2].flatMap((rank) => Array(5).fill(rank + 'é€😀'.repeat(30_000)));
    t.ok(sortedLines(stdout).join() === [...long, ...Array(3).fill('no newline')].join());
    t.equal(stderr, '');
  });

  t.test(`${place}, rank 0 alone reads stdin`, async (t) => {
    const input = Array.from({ length: 100_000 }, (_, line) => `${line}\n`).join('');
    const { stdout } = await runJob(t, [...flags, '-n', '2', 'cat'], { input });
    t.ok(stdout === input);
  });

  t.test(`${place}, stdin that stays open does not hold the job`, async (t) => {
    t.match(await runJob(t, [...flags, '-n', '2', 'true'], { input: null }), { status: 0 });
  });

  t.test(`${place}, a slow reader and an endless line take bounded memory`, async (t) => {
    const command = 'case $HAWSER_RANK in 0) exec yes;; *) exec cat /dev/zero;; esac';
    const child = spawn(process.execPath, [cli, 'run', ...flags, '-n', '2', 'sh', '-c', command], {
      env: { ...process.env, NODE_OPTIONS: '' },
    });
    t.teardown(() => child.kill('SIGKILL'));
    await once(child.stdout, 'readable');
    await sleep(1000);
    let bytes = 0;
    for await (const chunk of child.stdout.iterator({ destroyOnReturn: false })) {
      if ((bytes += chunk.length) > 400e6) break;
    }
    t.ok(peakMegabytes(child.pid) < 250, `${peakMegabytes(child.pid)} MB`);
    child.stdout.destroy();
    t.same(await once(child, 'exit'), [141, null], 'a closed pipe then ends the job');
  });
}

const FLOOD = `for (let line = 0; line < 2000; line++) console.log('x'.repeat(999));`;

t.test('nothing is lost to process.exit, even without Hawser', async (t) => {
  const { stdout } = await runJob(t, ['-n', '2', file(t, 'plain.cjs', `${FLOOD} process.exit(0);`)]);
  t.equal(stdout.length, 4e6);
});

t.test('output arrives from a rank, started by a command, that then blocks', async (t) => {
  const job = startJob(t, [
    '-n',
    '1',
    process.execPath,
    program(t, `${FLOOD} console.log('end'); blockForever();`),
  ]);
  await job.printed('end\n');
  t.equal(job.output.stdout.length, 2e6 + 4);
});

t.test('stdout and stderr into one pipe share no line', async (t) => {
  const rank = 'printf out; printf err >&2; sleep 0.3; echo put; echo or >/dev/stderr';
  const { stdout } = await run('sh', [
    '-c',
    '"$@" 2>&1',
    'sh',
    process.execPath,
    cli,
    'run',
    '-n',
    '2',
    'sh',
    '-c',
    rank,
  ]);
  t.same(sortedLines(stdout), ['error', 'error', 'output', 'output']);
});

t.test('a full disk under stdout fails the job', async (t) => {
  const result = await run('sh', [
    '-c',
    '"$@" >/dev/full',
    'sh',
    process.execPath,
    cli,
    'run',
    '-n',
    '2',
    'echo',
    'x',
  ]);
  t.match(result, { status: 1, stderr: "hawser: cannot write the job's output: ENOSPC" });
});

t.test("a lone rank's prompt shows before its line ends", async (t) => {
  const job = startJob(t, ['-n', '1', 'sh', '-c', 'printf "name? "; read name; echo "$name"'], {
    input: null,
  });
  await job.printed('name\\? ');
  job.child.stdin.end('Hawser\n');
  t.match(await job.finished, { stdout: 'name? Hawser\n' });
});

t.test('--tag-output and --output-filename', async (t) => {
  const files = folder(t);
  const command = 'printf "a\\n\\nb$HAWSER_RANK\\n"; echo c >&2';
  const { stdout, stderr } = await runJob(t, [
    '-n',
    '2',
    '--tag-output',
    '--output-filename',
    files,
    'sh',
    '-c',
    command,
  ]);
  const expected = [0, 1].flatMap((rank) =>
    ['', 'a', `b${rank}`].map((line) => `[1,${rank}]<stdout>:${line}`),
  );
  t.same(sortedLines(stdout), expected);
  t.same(sortedLines(stderr), ['[1,0]<stderr>:c', '[1,1]<stderr>:c']);
  t.equal(readFileSync(`${files}/1/rank.1/stdout`, 'utf8'), 'a\n\nb1\n');
  t.equal(readFileSync(`${files}/1/rank.0/stderr`, 'utf8'), 'c\n');
});
