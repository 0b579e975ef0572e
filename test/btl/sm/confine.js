// Command prefixes that take something away from the command after them.
import { execFileSync, spawnSync } from 'node:child_process';
import { root, skipUnless } from '../../support/run.js';

/** Builds the seccomp wrapper, and returns what makes a prefix that forbids the named system calls. */
export function forbidder(t) {
  const wrapper = `${t.testdir()}/forbid`;
  execFileSync('cc', ['-o', wrapper, `${root}test/btl/sm/programs/forbid.c`]);
  return (...calls) => [wrapper, calls.join(',')];
}

/** New namespaces, by unshare's flags. Gives the prefix, and tap's `skip` option. */
export function unshared(...flags) {
  const prefix = [
    'unshare',
    ...(process.getuid() === 0 ? [] : ['--map-current-user', '--keep-caps']),
    ...flags,
  ];
  const works = spawnSync(prefix[0], [...prefix.slice(1), 'true']).status === 0;
  return { prefix, skip: skipUnless(works, 'this user may not make namespaces') };
}
