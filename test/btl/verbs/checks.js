import { root } from '../../support/run.js';

export const program = (name) => `${root}test/btl/verbs/programs/${name}.js`;

/** The start of a command for a pair of guests. Under emulation on a busy machine, Node is slow to start. */
export const across = (hosts) => ['run', '--host', hosts, '--rsh', 'guest-rsh', '--host-timeout', '300'];

/** Asserts that a program built on `runChecks` succeeded with `count` lines, and returns those. */
export function expectChecks(t, { status, stdout, stderr }, count) {
  const lines = stdout.split('\n').filter((line) => line.startsWith('{"passed"'));
  const checks = lines.map((line) => JSON.parse(line));
  for (const line of lines) t.comment(line);
  t.equal(status, 0, 'the program succeeds', { stderr });
  t.equal(checks.length, count, 'every check passes');
  return checks;
}
