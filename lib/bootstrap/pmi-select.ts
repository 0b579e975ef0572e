// Finds out from the environment whether another launcher started this process as a rank.
import { HawserError, messageOf } from '../base/errors.js';
import type { Poller } from '../base/poller.js';
import { readSettings } from '../settings/table.js';
import type { Bootstrap } from './bootstrap.js';
import { ManagedBootstrap, type ProcessManager } from './pmi-bootstrap.js';
import { nativePmi } from './pmi-native.js';
import { PmiClient } from './pmi.js';
import { PmixClient } from './pmix.js';

/**
 * The variables that say "this process is one of N". SLURM_NTASKS is not among them: a batch script and
 * the shell of salloc have it too, and a program run there runs once.
 */
const TASK_COUNTS = ['OMPI_COMM_WORLD_SIZE', 'PMI_SIZE', 'SLURM_STEP_NUM_TASKS'];
const TASK_IDENTITY = [
  'PMI_FD',
  'PMI_PORT',
  'PMIX_NAMESPACE',
  'SLURM_JOB_ID',
  'SLURM_STEP_ID',
  ...TASK_COUNTS,
];

const identityOf = (variables: NodeJS.ProcessEnv): string =>
  TASK_IDENTITY.map((name) => variables[name] ?? '').join('/');

// The task belongs to the first process that loads Hawser. Its children and Workers are then on their own,
// even before init(), unless they get a launcher of their own, which changes the identity.
const env: NodeJS.ProcessEnv = { ...process.env };
if (TASK_IDENTITY.some((name) => env[name])) {
  delete process.env.PMI_FD;
  process.env.HAWSER_TAKEN_TASK = identityOf(process.env);
}

/** Undefined when this process is on its own. Throws when it is one of several that cannot find each other. */
export function connectProcessManager(poller: Poller): Bootstrap | undefined {
  if (env.HAWSER_TAKEN_TASK === identityOf(env)) return undefined;
  const count = TASK_COUNTS.find((name) => Number(env[name]) > 1);
  if (count !== undefined || env.PMI_FD || env.PMIX_NAMESPACE) refuseRecovery();

  const failures: string[] = [];
  const manager = connect(poller, failures);
  if (manager !== undefined) return new ManagedBootstrap(manager);
  const knownAlone = count === undefined && TASK_COUNTS.some((name) => env[name] === '1');
  if (knownAlone || (count === undefined && failures.length === 0)) return undefined;
  throw noBootstrap(count, failures);
}

function connect(poller: Poller, failures: string[]): ProcessManager | undefined {
  // Launchers nest, as when mpirun starts its daemons with srun. The inner one counts.
  const underOpenMpi = env.OMPI_COMM_WORLD_SIZE && env.PMIX_NAMESPACE;
  const underHydra = env.MPI_LOCALNRANKS && !underOpenMpi;
  if (env.PMI_PORT) failures.push('Hawser speaks PMI on PMI_FD, and this launcher offers PMI_PORT');
  try {
    if (env.PMI_FD && !underOpenMpi) return connectPmi(poller);
  } catch (error) {
    if (error instanceof HawserError) throw error;
    failures.push(`PMI: ${messageOf(error)}`);
  }
  try {
    if (env.PMIX_NAMESPACE && !underHydra) return new PmixClient(poller);
  } catch (error) {
    if (error instanceof HawserError) throw error;
    failures.push(`PMIx: ${messageOf(error)}`);
  }
  return undefined;
}

function connectPmi(poller: Poller): PmiClient {
  const [fd, rank, size] = ['PMI_FD', 'PMI_RANK', 'PMI_SIZE'].map((name) => {
    if (/^\d+$/.test(env[name] ?? '')) return Number(env[name]);
    throw new Error(`${name} is ${env[name] === undefined ? 'not set' : `"${env[name]}", not a number`}`);
  });
  if (rank >= size) throw new Error(`PMI_RANK is ${rank}, but PMI_SIZE is ${size}`);
  // Below 3 it would be a standard stream, which can be a socket too.
  if (fd > 2 && nativePmi().adopt(fd)) return new PmiClient(fd, rank, size, poller);
  throw new Error(
    `descriptor ${fd} (PMI_FD) is not the launcher's socket; a wrapper such as npm, npx or tsx closes it, so start node itself`,
  );
}

function refuseRecovery(): void {
  if (!readSettings(process.env).recover) return;
  throw new HawserError(
    'HAWSER_INVALID_SETTING',
    '--recover (HAWSER_RECOVER) needs a launcher that can restart a rank, and srun and mpirun cannot: ' +
      'use "hawser run --recover PROGRAM", which also works inside salloc and sbatch',
  );
}

function noBootstrap(count: string | undefined, failures: readonly string[]): HawserError {
  const tasks = count === undefined ? 'N' : env[count];
  const claim =
    count === undefined ? 'a launcher started this process' : `this is one of ${tasks} tasks (${count})`;
  const why = failures.length > 0 ? failures.join('; ') : 'the launcher offers neither PMI nor PMIx';
  const underSrun = env.SLURM_STEP_NUM_TASKS && !env.MPI_LOCALNRANKS && !env.OMPI_COMM_WORLD_SIZE;
  const launch = underSrun ? 'srun --mpi=pmi2' : 'mpirun';
  return new HawserError(
    'HAWSER_BOOTSTRAP',
    `${claim}, but it cannot reach the others: ${why}. ` +
      `Start the job with "${launch} -n ${tasks} node PROGRAM" or "hawser run -n ${tasks} PROGRAM"`,
  );
}
