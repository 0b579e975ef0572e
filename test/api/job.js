import { cli, root, run } from '../support/run.js';

/** Runs one scene of a program in programs/. `reports` holds what each rank's scene returned. */
export async function job(
  program,
  scene,
  { ranks = 2, btl = 'sm', args = [], flags = [], through = [] } = {},
) {
  const file = `${root}test/api/programs/${program}.js`;
  const [command, ...rest] = [
    ...[...through, process.execPath, cli, 'run', '-n', ranks, '--btl', btl, ...flags],
    ...[process.execPath, '--expose-gc', file, scene, ...args],
  ].map(String);
  const result = await run(command, rest);
  const reports = [];
  for (const line of result.stdout.split('\n').filter((each) => each.startsWith('{'))) {
    const { rank, report } = JSON.parse(line);
    reports[rank] = report;
  }
  return { ...result, reports };
}

/** As `job`, for one that must succeed. */
export async function reportsOf(...args) {
  const { status, stderr, reports } = await job(...args);
  if (status !== 0) throw new Error(`the job's status is ${status}:\n${stderr}`);
  return reports;
}
