// This host's limits on a job. Node has already raised its soft limit on open files to the hard one.
import { readFileSync } from 'node:fs';

/** Its stdout and stderr. A rank that calls init() takes two more. */
const FILES_PER_RANK = 2;
const FILES_ADVICE = 'each rank takes up to 4, so raise the hard limit (ulimit -Hn) or use more hosts';

function softLimit(name: 'open files' | 'processes'): number {
  const limits = readFileSync('/proc/self/limits', 'utf8');
  return Number(new RegExp(`^Max ${name} +(\\d+)`, 'm').exec(limits)?.[1] ?? Infinity);
}

// Read now, since reading takes a descriptor.
const maxFiles = softLimit('open files');

/** Why this many ranks cannot all run here, if that is certain. */
export function obstacleToCount(ranks: number): string | undefined {
  if (ranks * FILES_PER_RANK > maxFiles) return `the limit is ${maxFiles} open files; ${FILES_ADVICE}`;
  const maxProcesses = softLimit('processes');
  const isBound = process.getuid!() !== 0;
  return isBound && ranks > maxProcesses ? `the limit is ${maxProcesses} processes (ulimit -u)` : undefined;
}

/** Adds the limit behind a system call's failure, if there is one. */
export function explainLimit(failure: string): string {
  if (/EMFILE|Too many open files(?! in system)/.test(failure))
    return `${failure}: the limit is ${maxFiles} open files; ${FILES_ADVICE}`;
  return failure.includes('EAGAIN')
    ? `${failure}: no more processes are allowed (ulimit -u, or a cgroup's pids.max)`
    : failure;
}
