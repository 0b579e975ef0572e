// The hosts that a job may use: a hostfile's, or those that a batch system has given it.
import { HawserError, messageOf } from '../../base/errors.js';
import { parseHost, readHostfile, type HostEntry } from './hosts.js';

export interface HostList {
  /** For messages. */
  readonly source: string;
  readonly hosts: readonly HostEntry[];
}

/** Each system's name for the job, and its list of hosts. */
const JOB_VARIABLES = [
  ...['SLURM_JOB_ID', 'SLURM_JOBID', 'PBS_JOBID', 'PBS_NODEFILE'],
  ...['LSB_JOBID', 'LSB_MCPU_HOSTS', 'SGE_JOB_SPOOL_DIR', 'PE_HOSTFILE'],
];

/** Whether a batch system will end this process in its own time. */
export function inBatchJob(env: NodeJS.ProcessEnv): boolean {
  return JOB_VARIABLES.some((name) => env[name]);
}

/** Undefined with no hostfile, outside a batch job. */
export function listHosts(
  hostfile: string | undefined,
  slurmNodes: readonly HostEntry[] | undefined,
  env: NodeJS.ProcessEnv,
): HostList | undefined {
  if (hostfile !== undefined) return { source: hostfile, hosts: readHostfile(hostfile) };
  const allocation = (system: string, hosts: readonly HostEntry[]): HostList => ({
    source: `the ${system} allocation`,
    hosts,
  });
  // Slurm comes first, since sites that moved to it often set the others' variables too.
  if (slurmNodes !== undefined) return allocation('Slurm', slurmNodes);
  if (env.PBS_NODEFILE) return allocation('PBS', readHostfile(env.PBS_NODEFILE, 'PBS_NODEFILE'));
  if (env.LSB_MCPU_HOSTS?.trim()) return allocation('LSF', parseLsfHosts(env.LSB_MCPU_HOSTS));
  if (env.PE_HOSTFILE) return allocation('Grid Engine', readHostfile(env.PE_HOSTFILE, 'PE_HOSTFILE'));
  return undefined;
}

/** Reads `a 4 b 2`. */
function parseLsfHosts(text: string): HostEntry[] {
  try {
    return [...text.matchAll(/(\S+)\s*(\S*)/g)].map(([, name, slots]) => parseHost(`${name}:${slots}`));
  } catch (error) {
    throw new HawserError('HAWSER_LAUNCH', `cannot read LSB_MCPU_HOSTS: ${messageOf(error)}`);
  }
}
