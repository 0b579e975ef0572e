import { once } from 'node:events';
import t from 'tap';
import { modelAdapter, skipModel } from '../support/model-adapter.js';
import { cli, hawser, root, start } from '../support/run.js';

const stuck = `${root}test/diagnostics/programs/stuck.js`;

/**
 * Starts a job and signals its launcher for a report. Nothing says when ranks have come to rest,
 * so it asks until `settled` of them are in a state that matches.
 */
async function reportOn(t, ranks, program, { flags = [], env, state = /is waiting/g, settled = ranks } = {}) {
  const args = [cli, 'run', '-n', `${ranks}`, ...flags, stuck, ...program];
  const { child, output, finished } = start(process.execPath, args, { env, timeoutMs: 120_000 });
  const until = async (stream, test) => {
    while (!test(output[stream])) {
      const ended = await Promise.race([once(child[stream], 'data').then(() => false), finished]);
      if (ended) throw new Error(`the job ended: ${output.stderr}`);
    }
  };
  await until('stdout', (text) => text.split('posted').length > ranks);
  do {
    output.stderr = '';
    child.kill('SIGUSR2');
    await until('stderr', (text) => text.includes(`\nrank ${ranks - 1} (`) && text.endsWith('\n'));
  } while ((output.stderr.match(state) ?? []).length < settled);
  const report = output.stderr;
  t.equal(child.exitCode, null, 'the job goes on');
  child.kill('SIGTERM');
  await finished;
  return report;
}

t.test('both send before they receive: it works for short messages', async (t) => {
  t.match(await hawser(['run', '-n', '2', stuck, 'sendFirst', '8']), { status: 0 });
});

for (const btl of ['sm', 'tcp']) {
  t.test(`and for long ones the report names each pending send, on ${btl}`, async (t) => {
    const report = await reportOn(t, 2, ['sendFirst', '4000000'], { flags: ['--btl', btl] });
    t.match(
      report,
      /rank 0 \(.*pid \d+\) is waiting\n {2}pending: send to rank 1, tag 7, 4000000 bytes, on world/,
    );
    t.match(report, /rank 1 \(.*\) is waiting\n {2}pending: send to rank 0, tag 7, 4000000 bytes, on world/);
    t.match(report, 'unexpected: message from rank 1, tag 7, 4000000 bytes');
    t.match(report, /Likely cause:\n {2}Deadlock: .* 0 -> 1 -> 0\. Each sends before it receives.*sendrecv/);
  });
}

t.test('--synchronous-sends shows that deadlock at any size', async (t) => {
  const report = await reportOn(t, 2, ['sendFirst', '8'], { flags: ['--synchronous-sends'] });
  t.match(report, 'pending: send to rank 1, tag 7, 8 bytes');
  t.match(report, /Deadlock.*Each sends before it receives/);
});

t.test('a ring of awaited receives is a cycle, also under --recover', async (t) => {
  const report = await reportOn(t, 3, ['receiveFirst'], { flags: ['--recover'] });
  t.match(report, /Likely cause:\n {2}Deadlock: .* 0 -> 2 -> 1 -> 0\. Each is in a receive/);
});

t.test('a wrong tag is the first cause given', async (t) => {
  const report = await reportOn(t, 2, ['wrongTag']);
  t.match(
    report,
    /Likely causes:\n {2}Wrong tag: rank 1 waits for tag 6 from rank 0, but rank 0 sent tag 5\./,
  );
});

t.test('a missing collective call names the call and the rank', async (t) => {
  const report = await reportOn(t, 4, ['missingCollective']);
  t.match(
    report,
    /Likely causes:\n {2}Missing collective call: allreduce \(collective call 2 on world\) was called by ranks 0-1, 3, but not by rank 2\./,
  );
});

t.test('a rank that computes is shown as such', async (t) => {
  const report = await reportOn(t, 2, ['computing'], { settled: 1 });
  t.match(report, /rank 1 \(.*\) is computing/);
  t.match(report, 'Rank 1 holds up rank 0');
  t.notMatch(report, 'Deadlock');
});

for (const btl of ['sm', 'tcp']) {
  t.test(`crossed locks are a cycle, with who holds and who awaits each, on ${btl}`, async (t) => {
    const report = await reportOn(t, 2, ['crossedLocks'], {
      flags: ['--btl', btl],
      state: /is waiting\n {2}pending: the lock/g,
    });
    t.match(report, /rank 0 \(.*\) is waiting\n {2}pending: the lock on rank 1, in window 1 of world\n/);
    t.match(report, 'the lock on rank 0 of window 1 of world is held by rank 0, and awaited by rank 1\n');
    t.match(report, 'the lock on rank 1 of window 1 of world is held by rank 1, and awaited by rank 0\n');
    t.match(report, /Likely cause:\n {2}Deadlock: .* 0 -> 1 -> 0\. Each awaits a lock that the next holds/);
  });
}

t.test('a lock is shown though its owner and holder computes', async (t) => {
  const report = await reportOn(t, 3, ['lockedAndComputing'], { settled: 2 });
  t.match(report, 'is shared by rank 0, and awaited by ranks 1-2');
  t.match(report, 'Rank 0 holds up ranks 1-2. It is computing');
});

t.test('an access by messages waits for a target that computes', async (t) => {
  const report = await reportOn(t, 2, ['targetComputing'], { flags: ['--btl', 'tcp'], settled: 1 });
  t.match(report, 'pending: accesses to rank 1, in window 1 of world');
  t.match(report, 'Rank 1 holds up rank 0. It is computing');
});

t.test('a flush that waits only for RDMA is shown', { skip: skipModel() }, async (t) => {
  const model = modelAdapter(t, { hosts: 2 });
  const options = { flags: ['--btl', 'verbs'], env: model.environment(), settled: 1 };
  const report = await reportOn(t, 2, ['heldPut'], options);
  t.match(report, 'pending: accesses to rank 1, in window 1 of world');
  t.equal(model.counts().heldWrites, 1, 'the adapter had the put');
});

t.test('a rank that never calls init() is named', async (t) => {
  const report = await reportOn(t, 2, ['noInit'], { state: /waits in init/g, settled: 1 });
  t.match(report, /rank 0 \(.*\) waits in init\(\)/);
  t.match(report, 'Missing init(): every rank must call it, and rank 1 did not.');
});

t.test('a healthy job is not accused', async (t) => {
  const report = await reportOn(t, 2, ['healthy'], { state: /is exchanging messages/g });
  t.notMatch(report, 'Likely cause');
});

t.test('50,000 pending requests make a short report', async (t) => {
  const report = await reportOn(t, 2, ['manyRequests']);
  t.match(report, 'and 49991 more');
  t.ok(report.split('\n').length < 40);
});

t.test('--timeout prints the report, then ends the job', async (t) => {
  const { status, stderr } = await hawser(['run', '-n', '2', '--timeout', '1', stuck, 'receiveFirst']);
  t.equal(status, 110);
  t.match(stderr, /--timeout[^]*what each rank is doing\nrank 0 [^]*\nrank 1 /);
});
