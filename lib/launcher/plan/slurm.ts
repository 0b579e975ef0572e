import { HawserError } from '../../base/errors.js';
import { MAX_RANKS, type HostEntry } from './hosts.js';

/** The nodes of the surrounding Slurm allocation, each with its tasks. Undefined outside one. */
export function slurmAllocation(env: NodeJS.ProcessEnv): HostEntry[] | undefined {
  const nodeList = env.SLURM_JOB_NODELIST || env.SLURM_NODELIST;
  if (!nodeList || !(env.SLURM_JOB_ID || env.SLURM_JOBID)) return undefined;
  const names = expandNodeList(nodeList);
  // Inside a step, such as `srun --pty bash`, the task counts are the step's and may cover fewer nodes.
  const counts = [env.SLURM_TASKS_PER_NODE, env.SLURM_JOB_CPUS_PER_NODE]
    .map((text) => expandCounts(text ?? ''))
    .find((list) => list.length === names.length);
  if (counts === undefined) {
    const message = `SLURM_TASKS_PER_NODE "${env.SLURM_TASKS_PER_NODE ?? ''}" does not fit the nodes "${nodeList}"`;
    throw new HawserError('HAWSER_LAUNCH', message);
  }
  return names.map((name, index) => ({ name, slots: counts[index] }));
}

/** Expands `a[01-03,7],r[1-2]n[1-2]`. */
function expandNodeList(nodeList: string): string[] {
  const refuse = (): never => {
    throw new HawserError('HAWSER_LAUNCH', `cannot read Slurm's node list "${nodeList}"`);
  };
  const expand = (pattern: string): string[] => {
    if (/^[\w.-]*$/.test(pattern)) return [pattern];
    const [, prefix, ranges, rest] = /^([\w.-]*)\[([\d,-]+)\](.*)$/.exec(pattern) ?? refuse();
    const endings = expand(rest);
    return ranges.split(',').flatMap((range) => {
      const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? refuse();
      const length = Number(last) - Number(first) + 1;
      if (length < 1 || length * endings.length > MAX_RANKS) refuse();
      const numbers = Array.from({ length }, (_, step) =>
        `${Number(first) + step}`.padStart(first.length, '0'),
      );
      return numbers.flatMap((number) => endings.map((ending) => prefix + number + ending));
    });
  };
  return nodeList.split(/,(?![^[]*\])/).flatMap(expand);
}

/** Expands `4(x2),3`. */
function expandCounts(text: string): number[] {
  return text.split(',').flatMap((item) => {
    const match = /^(\d+)(?:\(x(\d{1,6})\))?$/.exec(item);
    return match ? Array<number>(Number(match[2] ?? 1)).fill(Number(match[1])) : [];
  });
}
