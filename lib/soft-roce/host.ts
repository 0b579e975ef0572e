// What guests need of the machine that runs them.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { HawserError, messageOf } from '../base/errors.js';
import { packagePath } from '../base/package.js';

/** The host's, and then the guest's own commands. */
export const SEARCH_PATH = `${process.env.PATH}:${dirname(process.execPath)}:/usr/sbin:/sbin:/dev/bin`;

/** For the host's tools, so that each is run from where it was found. */
export const TOOL_ENVIRONMENT: NodeJS.ProcessEnv = { ...process.env, PATH: SEARCH_PATH };

/** Debian's packages, by a program that shows each to be there. */
const PACKAGES: Record<string, string> = {
  'qemu-system-x86_64': 'qemu-system-x86',
  busybox: 'busybox-static',
  cpio: 'cpio',
  depmod: 'kmod',
  rdma: 'iproute2',
  setpriv: 'util-linux',
  ibv_devinfo: 'ibverbs-utils',
};
const RXE_PROVIDER = '/etc/libibverbs.d/rxe.driver';

/** Why guests cannot run here, or undefined. */
export function guestProblem(searchPath: string = SEARCH_PATH): string | undefined {
  if (process.arch !== 'x64') return 'the soft-RoCE guest needs an x86-64 host';
  const lacks = (program: string): boolean =>
    !searchPath.split(':').some((folder) => existsSync(`${folder}/${program}`));
  const missing = Object.keys(PACKAGES)
    .filter(lacks)
    .map((program) => PACKAGES[program]);
  if (!existsSync(RXE_PROVIDER)) missing.push('ibverbs-providers');
  return missing.length === 0 ? undefined : `the soft-RoCE guest needs: apt-get install ${missing.join(' ')}`;
}

export function hostHasRdma(): boolean {
  return existsSync('/dev/infiniband') && readdirSync('/dev/infiniband').some((n) => n.startsWith('uverbs'));
}

/** The folder in the user's cache that holds the guests' kernel and initramfs, which the first call builds. */
export async function guestImage(): Promise<string> {
  const problem = guestProblem();
  if (problem !== undefined) throw new HawserError('HAWSER_LAUNCH', problem);
  const building = promisify(execFile)('/bin/bash', [packagePath('lib/soft-roce/build-image')], {
    env: TOOL_ENVIRONMENT,
  });
  building.child.stderr!.pipe(process.stderr, { end: false });
  try {
    return (await building).stdout.trim();
  } catch (cause) {
    const reason = building.child.pid === undefined ? `: ${messageOf(cause)}` : '';
    throw new HawserError('HAWSER_LAUNCH', `cannot build the guest's image${reason}`, { cause });
  }
}
