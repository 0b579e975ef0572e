import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import t from 'tap';
import { readPlace } from '../../dist/lib/bootstrap/root/place.js';
import { skipHosts, testHosts } from '../support/hosts.js';
import { hawser, root, run, start } from '../support/run.js';

const node = process.execPath;
const rooted = `${root}test/bootstrap/programs/rooted.js`;
const endings = `${root}test/bootstrap/programs/pmi-endings.js`;
const heat = ['--import', 'hawser/register', 'examples/heat.ts', '--size', '32', '--steps', '20'];

/** Gives what starts a rank. The port is below those that the kernel hands out, on an address of the job's own. */
function job(t, size, common = {}) {
  const address = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
  const shared = {
    HAWSER_ROOT: `${address}:7300`,
    HAWSER_SIZE: `${size}`,
    HAWSER_SECRET: randomBytes(16).toString('hex'),
    ...common,
  };
  function rank(number, args = [rooted], { env, on, wrapper = [], ...options } = {}) {
    const [command, ...words] = [...wrapper, node, ...args];
    const all = { ...options, env: { ...shared, HAWSER_RANK: `${number}`, ...env } };
    const started = on ? on.start(command, words, all) : start(command, words, all);
    t.teardown(() => started.child.kill('SIGKILL'));
    return started;
  }
  return Object.assign(rank, { address });
}

async function says({ child, output, finished }, text) {
  const early = finished.then(({ stderr }) => stderr);
  while (!output.stdout.includes(text)) {
    const ended = await Promise.race([once(child.stdout, 'data'), early]);
    if (typeof ended === 'string' && !output.stdout.includes(text)) throw new Error(`it ended: ${ended}`);
  }
}

const results = (ranks) => Promise.all(ranks.map(({ finished }) => finished));
const statusOf = ({ status, signal }) => (signal === 'SIGTERM' ? 143 : (status ?? signal));

function allSay(t, ranks, status, stream, text) {
  for (const rank of ranks) {
    t.equal(statusOf(rank), status, rank.stderr);
    t.match(rank[stream], text);
  }
}

t.test('the variables read as people write them, and bad ones are named', async (t) => {
  const good = { HAWSER_ROOT: 'a.b:7', HAWSER_RANK: '1', HAWSER_SIZE: '2', HAWSER_SECRET: 's'.repeat(16) };
  const typed = Object.fromEntries(Object.entries(good).map(([name, text]) => [name, ` ${text}\r\n`]));
  t.strictSame(readPlace(typed), readPlace(good));
  const at = (HAWSER_ROOT) => readPlace({ ...good, HAWSER_ROOT });
  t.has(at('tcp://node1:7300'), { host: 'node1', port: 7300, loopback: false });
  t.has(at('[::1]:1'), { host: '::1', port: 1, loopback: true });
  t.has(at('127.example.org:1'), { loopback: false });
  for (const [name, text, message] of [
    ['HAWSER_ROOT', 'node1', /bad HAWSER_ROOT "node1": expected rank 0's host and a port/],
    ['HAWSER_ROOT', 'node1:0', /bad HAWSER_ROOT/],
    ['HAWSER_ROOT', 'fd00::1:7300', /bad HAWSER_ROOT/],
    ['HAWSER_RANK', '2', /bad HAWSER_RANK "2": expected a whole number from 0 to 1/],
    ['HAWSER_RANK', '', /lacks HAWSER_RANK$/],
    ['HAWSER_SIZE', '5000', /bad HAWSER_SIZE "5000".* 4096/],
    ['HAWSER_SECRET', 'short', /HAWSER_SECRET has only 5 bytes/],
  ])
    t.throws(() => readPlace({ ...good, [name]: text }), message);
});

t.test('one of several ranks does not run alone, and --recover is refused', async (t) => {
  const rank = job(t, 2);
  const [rootless, recovering] = await results([
    rank(1, [rooted], { env: { HAWSER_ROOT: '' } }),
    rank(0, [rooted], { env: { HAWSER_RECOVER: '1' } }),
  ]);
  allSay(t, [rootless], 1, 'stderr', 'this process lacks HAWSER_ROOT');
  allSay(t, [recovering], 1, 'stderr', 'needs "hawser run" to restart a rank');
});

t.test('runs the heat example', async (t) => {
  const rank = job(t, 4);
  const ranks = await results([3, 1, 2, 0].map((number) => rank(number, heat)));
  t.strictSame(ranks.map(statusOf), [0, 0, 0, 0], ranks.map(({ stderr }) => stderr).join(''));
  t.match(ranks[3].stdout, /on 2 x 2 ranks[^]*heat: ok/);
});

t.test('a job of one, whose child and Worker are no ranks', async (t) => {
  const [one, ...two] = await results([
    job(t, 1)(0),
    ...[job(t, 2)].flatMap((rank) => [rank(0, [rooted, 'family']), rank(1)]),
  ]);
  allSay(t, [one], 0, 'stdout', 'sum 1');
  allSay(t, two, 0, 'stdout', 'sum 3');
  t.match(two[0].stdout, /^size 1\nsize 1\n/);
});

t.test('hawser run beats the variables', async (t) => {
  const env = { HAWSER_ROOT: '127.0.0.1:1', HAWSER_SECRET: 's'.repeat(16) };
  const { status, stdout, stderr } = await hawser(['run', '-n', '2', rooted, 'family'], { env });
  t.equal(status, 0, stderr);
  t.equal(stdout.match(/size 1|sum 3/g).length, 6);
});

t.test('jobs follow each other at one address', async (t) => {
  const rank = job(t, 3);
  const wrapper = ['sh', '-c', '"$@" && "$@" && "$@"', 'sh'];
  const ranks = await results([0, 1, 2].map((number) => rank(number, [rooted], { wrapper })));
  allSay(t, ranks, 0, 'stdout', /(sum 6[^]*){3}/);
});

t.test('a missing rank is named', async (t) => {
  const rank = job(t, 5, { HAWSER_JOIN_TIMEOUT: '2' });
  const [first, orphan] = await results([rank(0), job(t, 2, { HAWSER_JOIN_TIMEOUT: '0.3' })(1)]);
  allSay(t, [first], 1, 'stderr', 'ranks 1-4 did not join within 2 s');
  allSay(t, [orphan], 1, 'stderr', /rank 0 was not found within 0.3 s .* at 127.*:7300/);
});

t.test('a repeated rank, or another size, is named to every rank', async (t) => {
  for (const [numbers, env, message] of [
    [[0, 1, 1], {}, /rank 1 is repeated: both process \d+ on .* and process \d+ on /],
    [[0, 0, 1], {}, /rank 0 is repeated/],
    [[0, 1, 2], { HAWSER_SIZE: '4' }, /rank 2 .* has HAWSER_SIZE=4, and rank 0 has HAWSER_SIZE=3/],
  ]) {
    const rank = job(t, 3);
    const ranks = numbers.map((number, index) => rank(number, [rooted], index === 2 ? { env } : {}));
    allSay(t, await results(ranks), 1, 'stderr', message);
  }
});

t.test('a running job turns away a second claim and a wrong secret, and goes on', async (t) => {
  const rank = job(t, 2);
  const ranks = [0, 1].map((number) => rank(number, [rooted, 'pause'], { input: null }));
  for (const each of ranks) await says(each, 'joined');
  const [again, stranger] = await results([
    rank(1),
    rank(1, [rooted], { env: { HAWSER_SECRET: 'x'.repeat(16) } }),
  ]);
  allSay(t, [again], 1, 'stderr', 'rank 1 is repeated');
  allSay(t, [stranger], 1, 'stderr', 'has another HAWSER_SECRET');
  for (const { child } of ranks) child.stdin.end();
  allSay(t, await results(ranks), 0, 'stdout', 'sum 3');
});

t.test("another program's port", async (t) => {
  const rank = job(t, 2);
  const server = createServer((socket) =>
    socket
      .on('error', () => {})
      .resume()
      .end('x'.repeat(200)),
  );
  await once(server.listen(7300, rank.address), 'listening');
  t.teardown(() => server.close());
  const [first, second] = await results([rank(0), rank(1)]);
  allSay(t, [first], 1, 'stderr', /cannot listen on 127.*EADDRINUSE/);
  allSay(t, [second], 1, 'stderr', "is not this job's rank 0");
});

for (const victim of [0, 2]) {
  t.test(`the death of rank ${victim} ends the others while they compute`, async (t) => {
    const rank = job(t, 3);
    const ranks = [0, 1, 2].map((number) => rank(number, [rooted, 'compute']));
    for (const each of ranks) await says(each, 'joined');
    ranks.splice(victim, 1)[0].child.kill('SIGKILL');
    allSay(
      t,
      await results(ranks),
      143,
      'stderr',
      new RegExp(`the job has failed: rank ${victim} .*has died`),
    );
  });
}

t.test('an exception keeps its status and its words, and an early exit is no failure', async (t) => {
  const end = (how) => results([job(t, 3)].flatMap((rank) => [0, 1, 2].map((n) => rank(n, [endings, how]))));
  const [first, thrower, last] = await end('throw');
  allSay(t, [thrower], 1, 'stderr', 'Error: rank 1 fails as asked');
  // One that is still in init() fails there.
  for (const other of [first, last]) {
    t.ok([1, 143].includes(statusOf(other)));
    t.match(other.stderr, /rank 1 .*(exited with status 1|has died)/);
  }
  const left = await end('leave');
  allSay(t, [left[0], left[2]], 0, 'stdout', 'has 41, then HAWSER_PEER_LEFT');
  t.equal(left[1].status, 0);
});

t.test('a rank that dies before it has read the cards is soon missed', async (t) => {
  const rank = job(t, 3, { HAWSER_GIVE_UP: '600' });
  const [first, victim] = [rank(0, [rooted, 'compute']), rank(1)];
  // Both have sent a greeting, a proof, `join` and `page`.
  const admitted = `ss -Htin state established src ${rank.address}:7300 | grep -c 'data_segs_in:[4-9]'`;
  await run('sh', ['-c', `until [ $(${admitted}) = 2 ]; do sleep 0.02; done`]);
  victim.child.kill('SIGSTOP');
  await run('sh', ['-c', `while grep -qv ') T' /proc/${victim.child.pid}/task/*/stat; do sleep 0.01; done`]);
  const last = rank(2, [rooted, 'compute']);
  for (const each of [first, last]) await says(each, 'joined');
  victim.child.kill('SIGKILL');
  allSay(t, await results([first, last]), 143, 'stderr', /rank 1 .* has died/);
});

t.test("a container's first process cleans up, and ends too", { skip: skipHosts() }, async (t) => {
  const rank = job(t, 2, { HAWSER_BTL: 'tcp' });
  const wrapper = ['unshare', '--map-root-user', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const [first, other] = [rank(0, [rooted, 'stubborn'], { wrapper }), rank(1, [rooted, 'compute'])];
  await says(first, 'listening');
  other.child.kill('SIGKILL');
  allSay(t, [await first.finished], 143, 'stdout', 'cleaning up');
});

t.test('between hosts', { skip: skipHosts() }, async (t) => {
  const { a, b } = await testHosts(t, { names: ['a', 'b'], links: 1 });
  const [{ addr_info: addresses }] = JSON.parse(await a.shell('ip -json -4 address show net0'));
  const HAWSER_ROOT = `${addresses[0].local}:7300`;
  async function paused(t, settings) {
    const rank = job(t, 2, { HAWSER_ROOT, ...settings });
    const ranks = [a, b].map((on, number) => rank(number, [rooted, 'pause'], { on, input: null }));
    for (const each of ranks) await says(each, 'joined');
    return ranks;
  }

  await t.test("the manual's Kubernetes Job, by its variables, with rank 0 last", async (t) => {
    const [, manifest] = /```yaml\n([^]*?)```/.exec(readFileSync(`${root}docs/cluster.md`, 'utf8'));
    const [, name] = /^metadata: \{ name: (\S+) \}\nspec:\n {2}completionMode: Indexed/m.exec(manifest);
    const valueOf = (variable) => new RegExp(`name: ${variable}, value: '(.*?)'`).exec(manifest)[1];
    t.match(valueOf('HAWSER_ROOT'), new RegExp(`^${name}-0\\.${/subdomain: (\S+)/.exec(manifest)[1]}:\\d+$`));
    const size = valueOf('HAWSER_SIZE');
    t.match(manifest, `completions: ${size}\n  parallelism: ${size}\n`);
    // The name is unknown until its pod has started.
    const [host] = valueOf('HAWSER_ROOT').split(':');
    const folder = t.testdir({ hosts: '', 'nsswitch.conf': 'hosts: files\n' });
    const bind = ['hosts', 'nsswitch.conf'].map((file) => `mount --bind "$0/${file}" /etc/${file}`);
    const wrapper = ['unshare', '--mount', 'sh', '-c', `${bind.join(' && ')} && exec "$@"`, folder];
    const rank = job(t, size, { HAWSER_ROOT: valueOf('HAWSER_ROOT') });
    const others = [...Array(Number(size)).keys()].slice(1).map((n) => rank(n, [rooted], { on: b, wrapper }));
    for (const each of others) await says(each, 'starting');
    await a.shell(`echo ${addresses[0].local} ${host} >> '${folder}/hosts'`);
    const ranks = await results([rank(0, [rooted], { on: a, wrapper }), ...others]);
    allSay(t, ranks, 0, 'stdout', `sum ${(size * (Number(size) + 1)) / 2}`);
  });

  await t.test('a reset is mended', async (t) => {
    const ranks = await paused(t);
    // Only the open connection: a refused dial would mean that rank 0 had died.
    await a.filter(0, 'tcp dport 7300 tcp flags != syn counter reject with tcp reset');
    await b.shell('while ss -Htn state established dport = 7300 | grep -q .; do sleep 0.05; done');
    t.ok((await a.repair(0)) > 0);
    for (const { child } of ranks) child.stdin.end();
    allSay(t, await results(ranks), 0, 'stdout', 'sum 3');
  });

  await t.test('a host that falls silent ends the job', async (t) => {
    const ranks = await paused(t, { HAWSER_GIVE_UP: '0.3' });
    await Promise.all([a.cut(0), b.cut(0)]);
    const [first, second] = await results(ranks);
    allSay(t, [first], 143, 'stderr', /rank 1 .* has been out of reach for 0.3 s/);
    allSay(t, [second], 143, 'stderr', /rank 0 has been out of reach for 0.3 s/);
    t.ok((await a.repair(0)) > 0);
  });
});
