import { accessSync, constants, readFileSync } from 'node:fs';
import { availableParallelism, hostname, machine, release } from 'node:os';
import { delimiter, join } from 'node:path';
import { cpuQuota } from '../base/cpu-quota.js';
import type { Machine } from './report.js';

const LAUNCHERS = ['ssh', 'srun', 'mpirun', 'mpirun.mpich', 'mpirun.openmpi', 'mpiexec.hydra', 'flux'];

export function describeMachine(): Machine {
  const limits = readFileSync('/proc/self/limits', 'utf8');
  const hardLimit = (name: string): number | null => {
    const text = new RegExp(`^Max ${name} +\\S+ +(\\d+)`, 'm').exec(limits)?.[1];
    return text === undefined ? null : Number(text);
  };
  return {
    host: hostname(),
    system: `Linux ${release()} ${machine()}`,
    node: process.versions.node,
    cpus: Math.min(availableParallelism(), cpuQuota()),
    lockedMemoryBytes: hardLimit('locked memory'),
    openFiles: hardLimit('open files'),
  };
}

export function findLaunchers(): Record<string, string> {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return Object.fromEntries(
    LAUNCHERS.flatMap((name) => {
      const path = folders.map((folder) => join(folder, name)).find(isExecutable);
      return path === undefined ? [] : [[name, path]];
    }),
  );
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
