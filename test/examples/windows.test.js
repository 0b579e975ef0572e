import t from 'tap';
import { hawser, root } from '../support/run.js';

const TCP = ['--btl', 'tcp', '--iface', 'lo'];
const programs = `${root}test/examples/programs`;

async function output(t, ranks, ...args) {
  const { status, stdout, stderr } = await hawser(['run', '-n', `${ranks}`, ...args]);
  t.equal(status, 0, `${ranks} ranks, ${args.join(' ')} ${stderr}`);
  return stdout;
}

t.test('RandomAccess leaves no entry wrong on 1 to 8 ranks', async (t) => {
  const check = async (ranks, flags, logSize) => {
    const stdout = await output(t, ranks, ...flags, 'examples/random-access.ts', '--log-size', `${logSize}`);
    t.match(stdout, `${4 * 2 ** logSize} updates on ${ranks} ranks`);
    t.match(stdout, `ok, 0 of ${2 ** logSize} entries are wrong`);
  };
  for (let ranks = 1; ranks <= 8; ranks++) await check(ranks, [], 14);
  await check(3, TCP, 14);
  // Two of these ranks have no entries.
  await check(6, TCP, 2);
});

t.test('RandomAccess counts the entries that lost updates spoil', async (t) => {
  const node = ['node', '--import', 'hawser/register', '--import', `${programs}/lose-updates.js`];
  const result = await hawser(['run', '-n', '2', ...node, 'examples/random-access.ts', '--log-size', '12']);
  t.match(result, { status: 1, stderr: /random-access: 2 of 4096 entries are wrong/ });
});

t.test('every task is done exactly once, whoever takes it', async (t) => {
  const steal = async (ranks, flags, ...args) => {
    const stdout = await output(t, ranks, ...flags, 'examples/steal.ts', '--tasks', '120', ...args);
    t.match(stdout, 'steal: ok, each of 120 tasks done once');
    const [, inside, stolen] = /(\d+) points inside; (\d+) tasks stolen/.exec(stdout).map(Number);
    return { inside, stolen };
  };
  const alone = await steal(1, []);
  t.equal(alone.stolen, 0);
  // The set's area is about 1.51, of the 6.25 that the points cover.
  t.ok(Math.abs((6.25 * alone.inside) / 120_000 - 1.51) < 0.03);
  for (const flags of [[], TCP]) {
    const { inside, stolen } = await steal(4, flags, '--late', '1');
    t.equal(inside, alone.inside);
    t.ok(stolen >= 30, "the late rank's block was stolen");
  }
});

t.test('a table of 256 MiB that four ranks read is resident once', async (t) => {
  const MIB = 2 ** 20;
  const ranks = JSON.parse(await output(t, 4, `${programs}/shared-table.js`, `${256 * MIB}`));
  t.same(
    ranks.map(({ wrong }) => wrong),
    [0, 0, 0, 0],
  );
  t.ok(
    ranks.every(({ Rss }) => Rss > 250 * MIB),
    'each rank has all of it mapped',
  );
  const mebibytes = ranks.reduce((sum, { Pss }) => sum + Pss, 0) / MIB;
  t.ok(mebibytes > 240 && mebibytes < 320, `together they grew by ${mebibytes} MiB`);
});
