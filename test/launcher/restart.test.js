import { existsSync, readdirSync } from 'node:fs';
import t from 'tap';
import { allGone, folder, places, program, rsh, runJob, sortedLines, startJob, stateOf } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

for (const [place, flags] of Object.entries(places)) {
  t.test(`${place}, a new incarnation gets its events and checkpoint, and the others its card`, async (t) => {
    const script = program(
      t,
      `const job = join();
      const { recovery, incarnation } = job;
      const log = (text) => recovery.append(Buffer.from(text));
      if (rank === 1) {
        job.bootstrap.warn(JSON.stringify([recovery.setupEvents.join(), recovery.checkpoint, recovery.laterEvents.join()]));
        if (incarnation === 0) { log('s1'); log('s2'); }
        recovery.restored();
        if (incarnation === 1) { log('covered'); recovery.commit('first'); }
        log('later' + incarnation);
        if (incarnation % 2) recovery.flush();
        if (incarnation < 3) die();
      }
      job.leave();
      if (rank === 0) console.log(job.news.join());`,
    );
    const files = folder(t);
    const result = await runJob(t, [...flags, '-n', '2', '--recover', script], { env: { TMPDIR: files } });
    t.equal(result.status, 0);
    t.same(result.stderr.match(/^\[.*/gm).map(JSON.parse), [
      ['', null, ''],
      ['s1,s2', null, 'later0'],
      ['s1,s2', 'first', 'later1'],
      ['s1,s2', 'first', 'later1,later2'],
    ]);
    t.equal(result.stdout, `${[1, 2, 3].map((n) => `restarted 1 with card 1.${n}`)},leaving 1\n`);
    t.same(readdirSync(files), []);
  });

  for (const [style, reader] of Object.entries({
    readSync: `async () => { const bytes = Buffer.alloc(8); return bytes.toString('utf8', 0, fs.readSync(0, bytes)); }`,
    'process.stdin': `async () => {
      for (let text; ; await new Promise((wake) => process.stdin.once('readable', wake))) {
        if ((text = process.stdin.setEncoding('utf8').read(8))) return text;
      }
    }`,
  })) {
    t.test(`${place}, output is not repeated, and ${style} gets stdin again`, async (t) => {
      const script = program(
        t,
        `const { recovery, incarnation, leave } = join();
        const read = ${reader};
        process.stdout.write(await read());
        console.error('set up');
        recovery.restored();
        if (recovery.checkpoint) process.stdout.write('\\n');
        for (let step = Number(recovery.checkpoint ?? 1); step < 30_000; step++) {
          const line = await read();
          process.stdout.write(line.slice(0, 3));
          if (step === [50, 12_345, 11_000, 25_000][incarnation]) die();
          process.stdout.write(line.slice(3, -1));
          if (step % 10_000 === 0) recovery.commit(String(step + 1));
          process.stdout.write('\\n');
        }
        leave();
        process.exit(0);`,
      );
      const input = Array.from({ length: 30_000 }, (_, line) => `${line}\n`.padStart(8, '0')).join('');
      const { status, stdout, stderr } = await runJob(t, [...flags, '-n', '1', '--recover', script], {
        input,
      });
      t.equal(status, 0);
      t.ok(stdout === input, 'each line once');
      t.same([stderr.match(/set up/g).length, stderr.match(/restarting/g).length], [1, 4]);
    });
  }
}

t.test('a rank killed before the first fence, or while it waits to leave, comes back', async (t) => {
  const script = program(
    t,
    `const first = new URL('first', import.meta.url);
    if (rank === 1 && !fs.existsSync(first)) { fs.writeFileSync(first, ''); die(); }
    const job = join();
    if (rank === 1 && job.incarnation === 1) { job.bootstrap.leave(() => {}); die(); }
    if (rank === 0) job.until(() => job.news.some((news) => news.startsWith('restarted')));
    job.leave();
    console.log(rank, job.news.join());`,
  );
  const { status, stdout } = await runJob(t, ['-n', '2', '--recover', script]);
  t.same(
    [status, ...sortedLines(stdout)],
    [0, '0 leaving 1,restarted 1 with card 1.2,leaving 1', '1 leaving 0'],
  );
});

t.test('news that comes during a blocking call is heard afterwards', async (t) => {
  const script = program(
    t,
    `const job = join();
    if (rank === 0) {
      for (let round = 0; round < 300; round++) job.recovery.commit('x');
      job.until(() => job.news.length > 0);
    }
    job.leave();`,
  );
  t.match(await runJob(t, ['-n', '2', '--recover', script]), { status: 0 });
});

t.test('what is not restarted ends the job and says why', async (t) => {
  for (const [source, status, stderr] of [
    ['die()', 137, /\(2 of 2\)\n.*cannot be restarted: it has used its 2 --max-restarts/],
    ['process.exit(137)', 137, /^hawser: rank 0 on \S+ exited with status 137\n$/],
    ['job.leave(); die()', 137, 'cannot be restarted: every rank has finalized'],
    [`process.on('exit', () => { job.leave(); die(); })`, 0, 'killed by SIGKILL after its program had ended'],
    [
      `if (job.incarnation) throw new Error('only in replay'); console.error('line\\n'.repeat(50)); die()`,
      1,
      'Error: only in replay',
    ],
  ]) {
    const script = program(t, `const job = join(); ${source};`);
    t.match(
      await runJob(t, ['-n', '1', '--recover', '--max-restarts', '2', script]),
      { status, stderr },
      source,
    );
  }
});

t.test('when a wrapper or its program is killed, nothing of the old incarnation stays', async (t) => {
  const script = program(
    t,
    `const job = join();
    console.error('process', 'abc'[job.incarnation], process.pid, process.ppid);
    if (job.incarnation === 0) die();
    if (job.incarnation === 1) blockForever();
    job.leave();`,
  );
  const job = startJob(t, [
    '-n',
    '1',
    '--recover',
    'sh',
    '-c',
    'setsid "$@"; exit $?',
    'sh',
    process.execPath,
    script,
  ]);
  const [pid, wrapper] = (await job.printed('process b (.*)\n', 1, 'stderr'))[0].split(' ');
  process.kill(wrapper, 'SIGKILL');
  await job.printed('process c', 1, 'stderr');
  t.equal(stateOf(pid), undefined);
  t.match(await job.finished, { status: 0 });
});

const MOVER = `const job = join();
  const { checkpointDirectory, checkpoint } = job.recovery;
  job.recovery.restored();
  if (job.incarnation === 0) {
    fs.writeFileSync(checkpointDirectory + '/' + rank, '');
    job.recovery.commit(String(rank));
    console.log('agent', process.env.TEST_HOST, process.ppid, process.pid, checkpointDirectory);
    if (process.env.TEST_HOST === 'b') blockForever();
  } else {
    const found = fs.existsSync(checkpointDirectory + '/' + checkpoint);
    console.error('moved', rank, process.env.TEST_HOST, job.bootstrap.hostMap().join(''), found);
  }
  job.leave();`;

for (const [how, signal, words] of [
  ['dies', 'SIGKILL', 'lost the host b: \\S+ ended with status 137'],
  ['goes silent', 'SIGSTOP', 'lost the host b: no answer for 5 s'],
]) {
  t.test(`the ranks of a host that ${how} move to the others, spare ones too`, async (t) => {
    const shared = folder(t);
    const flags = ['--host', 'a,b:2,c', '--rsh', rsh, '--recover', '--checkpoint-dir', shared];
    const job = startJob(t, [...flags, '-n', '3', '--host-timeout', '5', program(t, MOVER)]);
    const rows = (await job.printed('agent b (.*)\n', 2)).map((line) => line.split(' '));
    const [[agent, , checkpoints]] = rows;
    process.kill(agent, signal);
    const { status, stderr } = await job.finished;
    if (signal === 'SIGSTOP') process.kill(agent, 'SIGCONT');
    t.equal(status, 0);
    t.match(stderr, new RegExp(words));
    t.same(stderr.match(/moved.*/g).sort(), ['moved 1 c 011 true', 'moved 2 a 011 true']);
    await allGone([agent, ...rows.map(([, pid]) => pid)]);
    t.notOk(existsSync(checkpoints));
  });
}

t.test('with no host left, the job says so', async (t) => {
  const job = startJob(t, ['--host', 'b', '--rsh', rsh, '--recover', program(t, MOVER)]);
  process.kill((await job.printed('agent b (\\d+)'))[0], 'SIGKILL');
  t.match(await job.finished, {
    status: 1,
    stderr: 'rank 0 on b is lost, and cannot be restarted: no host is left',
  });
});
