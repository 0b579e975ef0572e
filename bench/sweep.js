// Plots two of the wide benchmark's patterns at every size, and just past the powers of two at which protocols change.
import { mkdirSync, writeFileSync } from 'node:fs';
import { findCliffs } from './cliffs.js';
import { node, root } from './commands.js';
import { benchmarkCommand, peerVersions, runCommand, writeSection } from './page.js';
import { plot } from './plot.js';
import { median } from './rounds.js';
import { markdownTable } from './table.js';
import { contendersOf, HAWSER } from './wide/contenders.js';
import { withJobs } from './wide/job.js';
import { measureOn, Pace } from './wide/measure.js';
import { MAX_BYTES, MIB, pingPongRow, streamRow } from './wide/rows.js';

const OPTIONS = { rounds: 5, turnSeconds: 0.02, warmUps: 2 };

const kinds = {
  latency: {
    title: 'one-way latency, µs (lower is better)',
    rowOf: pingPongRow,
    maxBytes: MAX_BYTES,
    netLoop: 'latency',
    figure: (us) => us,
  },
  stream: {
    title: 'stream in windows of 64, MB/s (higher is better)',
    rowOf: streamRow,
    maxBytes: 4 * MIB,
    netLoop: 'bw',
    figure: (us, size) => size / us,
  },
};

function sizesUpTo(max) {
  const powers = Array.from({ length: Math.log2(max) + 1 }, (_, power) => 2 ** power);
  return powers.flatMap((size) => (size >= 16 && size <= MIB ? [size, size + 1] : [size]));
}

async function sweep(btl, { rowOf, maxBytes, netLoop, figure }, title) {
  const sizes = sizesUpTo(maxBytes);
  const rows = sizes.map((size) => rowOf(btl, size, 'B'));
  const [times, cliffs] = await withJobs(contendersOf(btl), async (jobs) => {
    const results = await measureOn(jobs, rows, rows, OPTIONS);
    const times = Object.fromEntries(
      jobs.map(({ name }) => [name, results.map(({ microseconds }) => median(microseconds[name]))]),
    );
    const pace = new Pace(jobs[0], OPTIONS.turnSeconds);
    const retime = async (again) => {
      const retimed = [];
      for (const size of again) retimed.push(await pace.time(rows[sizes.indexOf(size)]));
      return retimed;
    };
    return [times, await findCliffs(sizes, times[HAWSER], retime)];
  });
  if (btl === 'tcp')
    times['node:net'] = (await node('bench/programs/net.js', netLoop, 0.1, ...sizes))
      .trim()
      .split('\n')
      .map(Number);
  const series = Object.entries(times).map(([name, us]) => [
    name,
    us.map((time, i) => figure(time, sizes[i])),
  ]);
  return { cliffs, svg: plot(title, sizes, Object.fromEntries(series)) };
}

await runCommand(benchmarkCommand('sweep'), async ({ write }) => {
  const folder = `${root}${write ? 'docs/plots' : 'build-bench'}`;
  mkdirSync(folder, { recursive: true });
  const [lines, images] = [[], []];
  for (const btl of ['sm', 'tcp']) {
    for (const [name, kind] of Object.entries(kinds)) {
      const [id, title] = [`${btl}-${name}-sweep`, `${btl}: ${kind.title}`];
      const { cliffs, svg } = await sweep(btl, kind, title);
      writeFileSync(`${folder}/${id}.svg`, svg);
      lines.push([id, cliffs.join('; ') || 'none']);
      images.push(`![${title}](plots/${id}.svg)`);
    }
  }
  const table = markdownTable([['Sweep', 'Cliffs'], ...lines]);
  console.log(`${table}\n\nThe plots are in ${folder}.`);
  if (write) writeSection('sweep', [table, ...images].join('\n\n'), await peerVersions());
});
