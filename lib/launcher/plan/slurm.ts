import { HawserError, messageOf } from '../../base/errors.js';
import { integer } from '../../settings/setting.js';
import { MAX_RANKS, type HostEntry } from './hosts.js';

/** Slurm's own limit. */
const MAX_COMPONENTS = 128;

/** A Slurm allocation, or one part of a heterogeneous one. */
export interface SlurmComponent {
  /** Its number, in a heterogeneous job. */
  readonly group: number | undefined;
  /** Each with its tasks. */
  readonly nodes: readonly HostEntry[];
  readonly cpusPerTask: number;
  /** What its GPUs were counted by, unless that is the node. */
  readonly gpusPer: 'job' | 'task' | undefined;
}

/** The surrounding Slurm allocation. Undefined outside one. */
export function slurmAllocation(env: NodeJS.ProcessEnv): SlurmComponent[] | undefined {
  if (!(env.SLURM_JOB_ID || env.SLURM_JOBID)) return undefined;
  if (!env.SLURM_HET_SIZE)
    return env.SLURM_JOB_NODELIST || env.SLURM_NODELIST ? [readComponent(env)] : undefined;
  const length = readCount('SLURM_HET_SIZE', env.SLURM_HET_SIZE, MAX_COMPONENTS);
  return Array.from({ length }, (_, group) => readComponent(env, group));
}

function readComponent(env: NodeJS.ProcessEnv, group?: number): SlurmComponent {
  const suffix = group === undefined ? '' : `_HET_GROUP_${group}`;
  const variable = (name: string): string => env[`SLURM_${name}${suffix}`] ?? '';
  const nodeList = variable('JOB_NODELIST') || variable('NODELIST');
  if (nodeList === '') throw new HawserError('HAWSER_LAUNCH', `SLURM_JOB_NODELIST${suffix} is not set`);
  const names = expandNodeList(nodeList);
  // Inside a step, such as `srun --pty bash`, the task counts are the step's and may cover fewer nodes.
  const counts = [variable('TASKS_PER_NODE'), variable('JOB_CPUS_PER_NODE')]
    .map((text) => expandCounts(text, names.length))
    .find((list) => list !== undefined);
  if (counts === undefined) {
    const message = `SLURM_TASKS_PER_NODE${suffix} "${variable('TASKS_PER_NODE')}" does not fit the nodes "${nodeList}"`;
    throw new HawserError('HAWSER_LAUNCH', message);
  }
  const perTask = variable('GPUS_PER_TASK') || variable('NTASKS_PER_GPU');
  return {
    group,
    nodes: names.map((name, index) => ({ name, slots: counts[index] })),
    cpusPerTask: cpusPerTask(env, suffix),
    gpusPer: variable('GPUS') ? 'job' : perTask ? 'task' : undefined,
  };
}

export function cpusPerTask(env: NodeJS.ProcessEnv, suffix: string = ''): number {
  const name = `SLURM_CPUS_PER_TASK${suffix}`;
  return readCount(name, env[name] || '1', MAX_RANKS);
}

function readCount(name: string, text: string, max: number): number {
  try {
    return integer(1, max)(text);
  } catch (error) {
    throw new HawserError('HAWSER_LAUNCH', `cannot read ${name} "${text}": ${messageOf(error)}`);
  }
}

/** Numbers that are as wide as `first`, or wider. */
interface Range {
  readonly first: string;
  readonly length: number;
}

/** A node name in pieces, each plain text or the ranges of one pair of brackets. */
type Pattern = (string | Range[])[];

/** Expands `a[01-03,7],r[1-2]n[1-2]`. */
function expandNodeList(nodeList: string): string[] {
  const patterns = parseNodeList(nodeList);
  const choices = (piece: Pattern[number]): number =>
    typeof piece === 'string' ? 1 : sum(piece.map(({ length }) => length));
  const count = sum(
    patterns.map((pattern) => pattern.reduce((product, piece) => product * choices(piece), 1)),
  );
  if (count > MAX_RANKS) {
    throw new HawserError(
      'HAWSER_LAUNCH',
      `Slurm's node list has ${count} nodes, over the limit of ${MAX_RANKS}`,
    );
  }
  return patterns.flatMap((pattern) =>
    pattern
      .map((piece) => (typeof piece === 'string' ? [piece] : piece.flatMap(numbersOf)))
      .reduce((starts, endings) => starts.flatMap((start) => endings.map((ending) => start + ending))),
  );
}

function parseNodeList(nodeList: string): Pattern[] {
  const refuse = (): never => {
    throw new HawserError('HAWSER_LAUNCH', `cannot read Slurm's node list "${nodeList}"`);
  };
  const parseRange = (text: string): Range => {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? refuse();
    const length = Number(last) - Number(first) + 1;
    return length >= 1 ? { first, length } : refuse();
  };
  const patterns: Pattern[] = [[]];
  for (const [, text, ranges, other] of nodeList.matchAll(/([\w.-]+)|\[([\d,-]+)\]|([^])/g)) {
    if (other === undefined) patterns.at(-1)!.push(text ?? ranges.split(',').map(parseRange));
    else patterns.push(other === ',' ? [] : refuse());
  }
  // A remote shell would read a leading dash as a flag.
  const isName = ([first]: Pattern): boolean => first !== undefined && first[0] !== '-';
  return patterns.every(isName) ? patterns : refuse();
}

function numbersOf({ first, length }: Range): string[] {
  return Array.from({ length }, (_, step) => `${Number(first) + step}`.padStart(first.length, '0'));
}

/** Expands `4(x2),3`, if that is a count for each node. */
function expandCounts(text: string, nodes: number): number[] | undefined {
  const runs = text.split(',').flatMap((item) => {
    const match = /^(\d+)(?:\(x(\d+)\))?$/.exec(item);
    return match ? [{ count: Number(match[1]), length: Number(match[2] ?? 1) }] : [];
  });
  if (sum(runs.map(({ length }) => length)) !== nodes) return undefined;
  return runs.flatMap(({ count, length }) => Array<number>(length).fill(count));
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
