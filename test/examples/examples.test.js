import { readFileSync } from 'node:fs';
import { inflateSync } from 'node:zlib';
import t from 'tap';
import { hawser } from '../support/run.js';

const FAULTS = 'seed=1,drop=0.01,corrupt=0.01,duplicate=0.01,reorder=0.01';

async function example(t, flags, name, ...args) {
  const { status, stdout, stderr } = await hawser(['run', ...flags, `examples/${name}.ts`, ...args]);
  t.equal(status, 0, `${name} ${flags.join(' ')} ${stderr}`);
  return { stdout, digest: /digest (\w+)/.exec(stdout)?.[1] };
}

t.test('heat gives the bits of one rank on uneven tiles, and draws the field', async (t) => {
  const picture = `${t.testdir()}/plate.png`;
  const { stdout } = await example(
    t,
    ['-n', '6'],
    'heat',
    '--size',
    '50',
    '--steps',
    '60',
    '--picture',
    picture,
  );
  t.match(stdout, /on 3 x 2 ranks[^]*heat: ok/);
  const png = readFileSync(picture);
  t.same([png.toString('latin1', 1, 4), png.readUInt32BE(16), png.readUInt32BE(20)], ['PNG', 50, 50]);
  const rows = inflateSync(png.subarray(png.indexOf('IDAT') + 4, -16));
  const red = (row, column) => rows[row * 151 + 1 + 3 * column];
  t.same([red(21, 20), red(49, 0)], [255, 0]);
});

t.test(
  'CG class S gives the published zeta, with the same bits on sm, on tcp and under faults',
  async (t) => {
    const digests = new Set();
    for (const flags of [
      ['--btl', 'sm'],
      ['--btl', 'tcp'],
      ['--faults', FAULTS],
    ]) {
      const { stdout, digest } = await example(t, ['-n', '4', ...flags], 'cg', 'S');
      t.ok(Math.abs(/zeta (\S+),/.exec(stdout)[1] - 8.5971775078648) <= 1e-10, stdout);
      if (flags.includes(FAULTS)) t.match(stdout, / [1-9]\d* resends/, 'the faults fired');
      digests.add(digest);
    }
    t.equal(digests.size, 1);
  },
);

t.test(
  'FT class S gives the published checksums, with the same bits on sm, on tcp and under faults',
  async (t) => {
    const digests = new Set();
    for (const flags of [
      ['--btl', 'sm'],
      ['--btl', 'tcp'],
      ['--faults', FAULTS.replaceAll('0.01', '0.05')],
    ]) {
      const { stdout, digest } = await example(t, ['-n', '4', ...flags], 'ft', 'S');
      t.match(stdout, /on 2 x 2 ranks[^]*ft: 6 checksums[^]*ft: ok/);
      if (flags.includes('--faults')) t.match(stdout, / [1-9]\d* resends/, 'the faults fired');
      digests.add(digest);
    }
    t.equal(digests.size, 1);
  },
);

t.test('the 27-point stencil gives the bits of one rank on uneven blocks', async (t) => {
  const { stdout } = await example(t, ['-n', '8'], 'stencil', '--size', '11', '--steps', '5');
  t.match(stdout, /on 2 x 2 x 2 ranks\nstencil: ok/);
});

t.test('the search finds a valid tree, as large and deep as on one rank', async (t) => {
  const search = async (ranks) => (await example(t, ['-n', ranks], 'bfs', '--vertices', '3000')).stdout;
  const alone = await search('1');
  t.match(alone, /bfs: ok, reached 2\d{3} of 3000/);
  t.equal(await search('3'), alone);
});

t.test('training lowers the loss, and leaves the same weights on every rank', async (t) => {
  const { stdout } = await example(t, ['-n', '3'], 'train', '--steps', '50');
  const [, first, last] = /loss from (\S+) to (\S+)/.exec(stdout);
  t.ok(last < first / 2, stdout);
  t.match(stdout, /the same weights on 3 ranks/);
});

t.test('EP class S gives the published sums', async (t) => {
  const { stdout } = await example(t, ['-n', '3'], 'ep');
  t.match(stdout, /13176389 Gaussian pairs\nep: sums -3247.83465203\d* -6958.40707838\d*,[^]*ep: ok/);
});

t.test('the sample sort orders and balances its keys, also when ranks have none', async (t) => {
  const { stdout } = await example(t, ['-n', '3'], 'sort', '--keys', '90000');
  t.match(stdout, /sort: ok, 90000 keys/);
  t.ok(
    /shares of (.*)/
      .exec(stdout)[1]
      .split(' ')
      .every((share) => Math.abs(share - 30_000) < 3_000),
    stdout,
  );
  t.match((await example(t, ['-n', '3'], 'sort', '--keys', '1')).stdout, /sort: ok, 1 keys/);
});

t.test('the pool finds the Mersenne primes', async (t) => {
  const { stdout } = await example(t, ['-n', '3'], 'pool', '--up-to', '700');
  t.match(stdout, /p = 2 3 5 7 13 17 19 31 61 89 107 127 521 607\n/);
});
