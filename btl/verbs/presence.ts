// All of verbs that a host without an RDMA device needs.
import { existsSync, readdirSync } from 'node:fs';
import { HawserError } from '../../lib/base/errors.js';
import type { BtlModule, BtlReport } from '../btl.js';
import { native } from './native.js';

export type Problem = BtlReport['problems'][number];

export const DEVICES = '/sys/class/infiniband';
export const INSTALL = 'install libibverbs1 and ibverbs-providers (libibverbs on Red Hat)';
const NO_DEVICE: Problem = {
  problem: 'this host has no RDMA device',
  cure: 'load the adapter\'s driver, or make a soft-RoCE device with "rdma link add rxe0 type rxe netdev INTERFACE"',
};

export function listDevices(): string[] {
  return existsSync(DEVICES) ? readdirSync(DEVICES).sort() : [];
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

const withoutDevice: BtlModule = {
  name: 'verbs',
  open({ settings }) {
    // Nobody reads the reason unless verbs was demanded.
    throw unavailable(settings.btl === undefined ? [NO_DEVICE] : findMissing());
  },
  describe: () => ({ unusable: explain(findMissing()), devices: [], problems: [] }),
};

/** The transport, whose code is loaded only where there is a device. */
export async function loadVerbs(): Promise<BtlModule> {
  return listDevices().length === 0 ? withoutDevice : (await import('./index.js')).verbsModule;
}
