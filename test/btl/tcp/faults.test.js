// Real faults on the links between two test hosts. The program checks every byte.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { skipHosts, testHosts } from '../../support/hosts.js';
import { Stream } from './stream.js';

const skip = skipHosts();

async function streaming(t, { links = 2, flags } = {}) {
  const rig = await testHosts(t, { links });
  // Otherwise the kernel may grow a window past all that the program sends.
  await rig.b.shell('echo 4096 131072 1048576 >/proc/sys/net/ipv4/tcp_rmem');
  const stream = new Stream(rig, flags);
  for (let link = 0; link < links; link++) await stream.carries(`net${link}`);
  await stream.advance(1);
  return { ...rig, stream };
}

const bothHeard = (stream, count) =>
  stream.until(() => [0, 1].every((rank) => stream.railNews(rank).length >= count));

t.test('damaged packets never reach the program', { skip }, async (t) => {
  const { a, b, stream } = await streaming(t);
  await Promise.all([a, b].flatMap((host) => [host.damage(0, 50), host.damage(1, 50)]));
  await stream.until(() => stream.reports.every((report) => report.checksumFailures >= 20));
  t.match(await stream.stop(), { status: 0 });
  t.ok((await b.repair(0)) + (await b.repair(1)) >= 20);
});

t.test('strangers at a listener have no effect on the job', { skip }, async (t) => {
  const { b, stream } = await streaming(t, { links: 1, flags: ['--port-range', '7000-7000'] });
  const { stdout } = await b.run(process.execPath, [
    'test/btl/tcp/programs/strangers.js',
    '10.88.0.1',
    '7000',
  ]);
  t.equal(stdout, '600 closed, 0 bytes heard\n');
  await stream.advance();
  t.match(await stream.stop(), { status: 0, stderr: /^$/ });
});

t.test('a damaged frame boundary resets the rail, and nothing is lost', { skip }, async (t) => {
  const { b, stream } = await streaming(t, { links: 1 });
  // A packet this short holds one frame, and its prefix follows TCP's 32 bytes.
  await b.filter(
    0,
    'meta l4proto tcp meta length 108 limit rate 1/hour burst 1 packets counter @th,256,8 set 0xa5',
  );
  await bothHeard(stream, 2);
  await stream.advance();
  t.match(await stream.stop(), { status: 0, stderr: /is down: a frame boundary was damaged/ });
  t.equal(await b.repair(0), 1);
});

t.test(
  'traffic leaves a link that dies silently and returns to it, with a line for each change',
  { skip },
  async (t) => {
    const { a, b, stream } = await streaming(t);
    for (const link of [0, 1]) {
      // First both ways, and then one way only.
      const cutAt = link === 0 ? [a, b] : [b];
      await Promise.all(cutAt.map((host) => host.cut(link)));
      await bothHeard(stream, 2 * link + 1);
      await stream.advance();
      t.match(
        stream.reports[0].rails.find((rail) => rail.device === `net${link}`),
        { state: 'down' },
      );
      for (const host of cutAt) t.ok((await host.repair(link)) > 0);
      await bothHeard(stream, 2 * link + 2);
      await stream.carries(`net${link}`);
    }
    t.match(await stream.stop(), { status: 0 });
    for (const rank of [0, 1])
      t.same(stream.railNews(rank), ['net0 down', 'net0 up', 'net1 down', 'net1 up']);
    t.ok(stream.reports[0].failovers >= 2);
  },
);

t.test('an idle rail notices a cut, and a downed interface', { skip }, async (t) => {
  const { a, b, stream } = await streaming(t);
  stream.order('idle');
  await stream.until(() => stream.reports[0].state === 'idle');
  await Promise.all([a.cut(0), b.cut(0), b.shell('ip link set net1 down')]);
  await bothHeard(stream, 2);
  await b.shell('ip link set net1 up');
  stream.order('go');
  await stream.advance();
  t.match(await stream.stop(), { status: 0 });
  t.same(stream.railNews(0).sort(), ['net0 down', 'net1 down', 'net1 up']);
});

t.test("with no rail up, it gives up and names each rail's last error", { skip }, async (t) => {
  const { a, b, stream } = await streaming(t, { flags: ['--give-up', '2'] });
  await Promise.all(
    [a, b].flatMap((host) => [host.cut(0), host.filter(1, 'meta l4proto tcp counter reject with tcp reset')]),
  );
  const { status, stderr } = await stream.finished;
  t.not(status, 0);
  t.match(
    stderr,
    /no rail to rank \d has been up for 2 s \(tcp\/net0: .*answer.*; tcp\/net1: .*10\.88\.1\.\d/,
  );
});

t.test(
  'a rank that computes or is stopped for longer than every time-out is no failure',
  { skip },
  async (t) => {
    const { a, b, stream } = await streaming(t, { links: 1, flags: ['--give-up', '0.5', '--credit', '64M'] });
    stream.order('compute 5500');
    const computed = stream.until(() => stream.reports[1].state === 'computed');
    const windowFull = a.shell('until ss --tcp --numeric --options | grep persist; do sleep 0.2; done');
    t.match(await Promise.race([windowFull, computed]), 'persist', "the peer's window was full");
    await computed;
    const { pid } = stream.reports[1];
    process.kill(pid, 'SIGSTOP');
    await sleep(3000);
    t.match(await b.shell(`cat /proc/${pid}/status`), /State:\s+T/);
    process.kill(pid, 'SIGCONT');
    await stream.advance();
    t.match(await stream.stop(), { status: 0, stderr: /^$/ });
  },
);

t.test(
  'a link that is repaired while the peer is stopped does not run out the clock',
  { skip },
  async (t) => {
    const { a, b, stream } = await streaming(t, { links: 1, flags: ['--give-up', '4'] });
    const { pid } = stream.reports[1];
    process.kill(pid, 'SIGSTOP');
    await Promise.all([a.cut(0), b.cut(0)]);
    await stream.until(() => stream.railNews(0).length > 0);
    await Promise.all([a.repair(0), b.repair(0)]);
    await stream.until(() => stream.railNews(0).length > 1);
    process.kill(pid, 'SIGCONT');
    await stream.advance();
    t.match(await stream.stop(), { status: 0 });
  },
);
