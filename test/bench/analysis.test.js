import { readFileSync } from 'node:fs';
import t from 'tap';
import { findCliffs } from '../../bench/cliffs.js';
import { replaceSection } from '../../bench/page.js';
import { plot } from '../../bench/plot.js';
import { comparisonLine } from '../../bench/table.js';
import { fillPattern, hasPattern } from '../../dist/lib/bench/pattern.js';

t.test('validation sees a stale, shifted or damaged buffer', async (t) => {
  const bytes = new Uint8Array(200_000);
  fillPattern(bytes, 5);
  t.ok(hasPattern(bytes, 5));
  t.notOk(hasPattern(bytes, 6));
  t.notOk(hasPattern(bytes.subarray(4096), 5));
  bytes[199_999]++;
  t.notOk(hasPattern(bytes, 5));
});

t.test('figures are compared round by round', async (t) => {
  t.same(comparisonLine({ label: 'time', unit: 's' }, { Hawser: [1, 8, 3], C: [2, 2, 4] }), [
    'time',
    '3.00 s',
    'C: 2.00 s',
    '0.75x (0.50 to 4.00)',
  ]);
  const memory = { label: 'memory', unit: 'MB', byDifference: true };
  t.equal(comparisonLine(memory, { Hawser: [75, 39], Node: [40, 40] })[3], '+17.0 MB (-1.0 to +35.0)');
});

t.test('each benchmark rewrites its own section of the page, and no other', async (t) => {
  const names = ['wide', 'sweep', 'footprint', 'recovery', 'rails', 'verbs'];
  const page = names.reduce(
    (text, name) => replaceSection(text, name, `$& of ${name}`),
    readFileSync(new URL('../../docs/performance.md', import.meta.url), 'utf8'),
  );
  for (const name of names) t.match(page, `<!-- ${name} -->\n\n$& of ${name}\n\n<!-- end of ${name} -->`);
  t.throws(() => replaceSection(page, 'absent', ''), /no section marked <!-- absent -->/);
});

t.test('a cliff is time that grows much faster than size, and does so again', async (t) => {
  const steady = { 2048: 2.5, 2049: 5, 4096: 6, 4097: 6 };
  const again = async (sizes) => sizes.map((size) => steady[size]);
  t.same(await findCliffs([1024, 2048, 2049, 4096, 4097], [1, 2.5, 5, 6, 20], again), [
    '2 KiB to 2049 B takes 2.0x the time',
  ]);
});

t.test('a plot spans its axes', async (t) => {
  t.match(plot('title', [1, 32, 1024], { one: [0.1, 1, 10] }), 'points="64,360 377,208 690,56"');
});
