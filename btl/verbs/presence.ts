// Whether this host has a device and libibverbs, and what to do if not.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { HawserError } from '../../lib/base/errors.js';
import type { BtlReport } from '../btl.js';
import { native } from './native.js';

export type Problem = BtlReport['problems'][number];

/** libibverbs takes the same variable. */
export const SYSFS = process.env.SYSFS_PATH ?? '/sys';
export const DEVICES = `${SYSFS}/class/infiniband`;
export const INSTALL = 'install libibverbs1 and ibverbs-providers (libibverbs on Red Hat)';
export const NO_DEVICE: Problem = {
  problem: 'this host has no RDMA device',
  cure: 'load the adapter\'s driver, or make a soft-RoCE device with "rdma link add rxe0 type rxe netdev INTERFACE"',
};

export function listDevices(): string[] {
  return existsSync(DEVICES) ? readdirSync(DEVICES).sort() : [];
}

/** Of sysfs. Empty if this driver has none. */
export function readAttribute(file: string): string {
  return existsSync(file) ? readFileSync(file, 'utf8').trim() : '';
}

export function explain(problems: readonly Problem[]): string {
  return problems.map(({ problem, cure }) => `${problem}: ${cure}`).join('; ');
}

export function unavailable(problems: readonly Problem[]): HawserError {
  return new HawserError('HAWSER_TRANSPORT_UNAVAILABLE', explain(problems));
}

function libraryProblems(): Problem[] {
  if (native.load === undefined) {
    const cure = 'install libibverbs-dev (rdma-core-devel on Red Hat), then run "npx hawser build"';
    return [{ problem: "Hawser was built without libibverbs' headers", cure }];
  }
  const problem = native.load();
  return problem === undefined ? [] : [{ problem, cure: INSTALL }];
}

/** Loads libibverbs, and says what is missing of that and a device. */
export function findMissing(): Problem[] {
  return [...libraryProblems(), ...(listDevices().length === 0 ? [NO_DEVICE] : [])];
}
