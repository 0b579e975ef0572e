import { reportsOf } from '../api/job.js';
import { testHosts } from '../support/hosts.js';
import { root } from '../support/run.js';

/** Flags under which the ranks of one host reach each other by that route. */
export const ROUTES = { direct: { btl: 'sm' }, message: { btl: 'tcp' } };

/** Runs one scene of a program in programs/, which must succeed, and gives what each rank returned. */
export const scene = (program, ...rest) => reportsOf(`../../osc/programs/${program}`, ...rest);

/** As `scene`, on test hosts. `hosts` is as for `--host`. */
export async function sceneOn(t, hosts, program, name) {
  const rig = await testHosts(t);
  const job = rig.launch(['--host', hosts, `${root}test/osc/programs/${program}.js`, name]);
  const { status, stdout, stderr } = await job.finished;
  if (status !== 0) throw new Error(`the job's status is ${status}:\n${stderr}`);
  const lines = stdout.match(/^\{.*/gm).map((line) => JSON.parse(line));
  return lines.sort((a, b) => a.rank - b.rank).map(({ report }) => report);
}
