// V8 CPU profiles of one turn, which Chrome's DevTools and VS Code open.
import { mkdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const SHOWN = 12;

/** V8 gives all of an addon's functions the name of one, so native code is named for its caller. */
function namesOf(nodes) {
  const callers = new Map(
    nodes.flatMap(({ callFrame, children = [] }) => children.map((id) => [id, callFrame])),
  );
  const nameOf = ({ functionName, url, lineNumber }) =>
    `${functionName || '(anonymous)'}${url && ` ${basename(url)}:${lineNumber + 1}`}`;
  return new Map(
    nodes.map(({ id, callFrame }) => {
      const caller = callers.get(id);
      const isNative = callFrame.url === '' && Boolean(caller?.url);
      return [id, isNative ? `native code under ${nameOf(caller)}` : nameOf(callFrame)];
    }),
  );
}

/** The functions with the most samples of their own. */
function summary(path) {
  const { nodes, samples } = JSON.parse(readFileSync(path, 'utf8'));
  const names = namesOf(nodes);
  const counts = new Map();
  for (const id of samples) counts.set(names.get(id), (counts.get(names.get(id)) ?? 0) + 1);
  const busiest = [...counts].sort(([, a], [, b]) => b - a).slice(0, SHOWN);
  const share = (count) => ((100 * count) / samples.length).toFixed(1).padStart(6);
  return [path, ...busiest.map(([name, count]) => `${share(count)}%  ${name}`)].join('\n');
}

/** Runs a row under the profiler, and gives a summary of each rank's file. */
export async function profile(job, row, steps, folder) {
  mkdirSync(folder, { recursive: true });
  const path = join(folder, row.id.replaceAll('/', '-'));
  await job.run(row, 0, steps, path);
  return Array.from({ length: job.ranks }, (_, rank) => summary(`${path}.${rank}.cpuprofile`)).join('\n');
}
