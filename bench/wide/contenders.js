// Who runs the rows of each setting, and the command that starts each one's job.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { MPICC, MPIRUN, output, PYTHON, root } from '../commands.js';

export const HAWSER = 'Hawser';
export const OPEN_MPI = 'Open MPI';
export const MPI4PY = 'mpi4py';
export const WITHOUT = 'no --recover';
export const OTHER = 'other checkout';

const SETTINGS = {
  sm: { ranks: 2, btl: 'sm', peers: [OPEN_MPI, MPI4PY] },
  tcp: { ranks: 2, btl: 'tcp', peers: [OPEN_MPI, MPI4PY] },
  // Open MPI's fastest components. Left to choose, it shares a window's memory within a host, whatever the BTL.
  'sm-window': { ranks: 2, btl: 'sm', osc: 'sm', peers: [OPEN_MPI] },
  'tcp-window': { ranks: 2, btl: 'tcp', osc: 'pt2pt', peers: [OPEN_MPI] },
  crowded: { ranks: 4, btl: 'sm', peers: [OPEN_MPI, MPI4PY], cpus: 2 },
  six: { ranks: 6, btl: 'sm', peers: [OPEN_MPI], cpus: 2 },
  recover: { ranks: 2, btl: 'sm', peers: [WITHOUT], flags: ['--recover'] },
  cold: { ranks: 2, btl: 'sm', peers: [OPEN_MPI] },
};

const C_SOURCES = ['peer', 'peer-collectives', 'peer-sections', 'peer-windows'].map(
  (name) => `bench/wide/${name}.c`,
);
/** The kinds of row that a peer does not run. */
const LEFT_OUT = {
  [OPEN_MPI]: ['value', 'value-collective'],
  [MPI4PY]: ['collective', 'allreduce', 'section'],
};

export const ranksOf = (setting) => SETTINGS[setting].ranks;
/** The words that start a program of Open MPI's in a setting. */
export const mpirunOf = (setting) => mpirun(SETTINGS[setting]);

/** The first few of the CPUs that this process may use. */
function firstCpus(count) {
  const [, list] = /Cpus_allowed_list:\s*(\S+)/.exec(readFileSync('/proc/self/status', 'utf8'));
  const allowed = list.split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
  return allowed.slice(0, count).join();
}

function hawser(checkout, { ranks, btl, flags = [] }) {
  const manifest = resolve(checkout, 'package.json');
  const require = createRequire(manifest);
  const bin = existsSync(manifest) ? require(manifest).bin?.hawser : undefined;
  if (bin === undefined || !existsSync(resolve(checkout, bin)))
    throw new Error(`${checkout} is not a built checkout of Hawser`);
  const launcher = [
    process.execPath,
    resolve(checkout, bin),
    'run',
    '-n',
    ranks,
    '--btl',
    btl,
    '--iface',
    'lo',
  ];
  return async () => [...launcher, ...flags, `${root}bench/wide/hawser/rank.js`, require.resolve('hawser')];
}

function mpirun({ ranks, btl, cpus, osc }) {
  // Open MPI 5 still takes vader as a name for sm.
  const transport = btl === 'sm' ? ['self,vader'] : ['self,tcp', '--mca', 'btl_tcp_if_include', 'lo'];
  // It counts the machine's cores and not taskset's, so it would neither yield nor stay on those CPUs.
  const crowding = cpus === undefined ? [] : ['--bind-to', 'none', '--mca', 'mpi_yield_when_idle', 1];
  return [
    MPIRUN,
    '-n',
    ranks,
    '--oversubscribe',
    ...crowding,
    '--mca',
    'pml',
    'ob1',
    '--mca',
    'btl',
    ...transport,
    ...(osc === undefined ? [] : ['--mca', 'osc', osc]),
  ];
}

const commands = {
  [HAWSER]: (setting) => hawser(root, setting),
  [WITHOUT]: (setting) => hawser(root, { ...setting, flags: [] }),
  [OTHER]: (setting, against) => hawser(against, setting),
  [OPEN_MPI]: (setting) => async (folder) => {
    await output(MPICC, '-O2', '-Wall', '-o', `${folder}/peer`, ...C_SOURCES);
    return [...mpirun(setting), `${folder}/peer`];
  },
  // With -m mpi4py, an exception ends the whole job.
  [MPI4PY]: (setting) => async () => [...mpirun(setting), PYTHON, '-m', 'mpi4py', 'bench/wide/peer.py'],
};

/** The peers that can run a row, its main one first. */
export function peersOf({ setting, kind }) {
  return SETTINGS[setting].peers.filter((name) => !LEFT_OUT[name]?.includes(kind));
}

/** Hawser first. A contender's `command` takes a folder for its files. */
export function contendersOf(settingName, against) {
  const setting = SETTINGS[settingName];
  const confine = setting.cpus === undefined ? [] : ['taskset', '-c', firstCpus(setting.cpus)];
  return [HAWSER, ...setting.peers, ...(against === undefined ? [] : [OTHER])].map((name) => {
    const command = commands[name](setting, against);
    return {
      name,
      ranks: setting.ranks,
      hasJit: name !== OPEN_MPI && name !== MPI4PY,
      command: async (folder) => [...confine, ...(await command(folder))],
    };
  });
}
