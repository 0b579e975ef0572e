import { checkCounters, FAULTS } from '../../dist/lib/conformance/messages/counters.js';
import { railChecks } from '../../dist/lib/conformance/rails/checks.js';
import { root } from '../support/run.js';
import { cases } from './cases.js';

export { FAULTS };

const ranksFor = (btl) => (btl === 'self' ? 1 : 2);

/** The arguments of the `hawser` command that runs the suite. `small` suits an emulated guest. */
export function conformanceArguments({ btl, faults, small }) {
  return [
    ...['run', '-n', String(ranksFor(btl)), '--btl', btl],
    ...(faults ? ['--faults', faults] : []),
    ...[`${root}test/conformance/program.js`, ...(small ? ['--small'] : [])],
  ];
}

/** Asserts on that command's outcome, and returns each rank's `stats()`. */
export function checkConformance(t, { status, stdout, stderr }, { btl, faults }) {
  if (!t.equal(status, 0, 'the job succeeds', { stderr })) return [];
  const reports = stdout
    .split('\n')
    .filter((line) => line.startsWith('{"passed"'))
    .map((line) => JSON.parse(line));
  t.equal(reports.length, ranksFor(btl), 'every rank reports');
  for (const name of Object.keys(cases))
    t.ok(
      reports.every(({ passed }) => passed.includes(name)),
      name,
    );

  const stats = reports.map((report) => report.stats);
  t.doesNotThrow(() => checkCounters(stats, btl, Boolean(faults)), `${btl} carried the data`);
  if (!faults)
    t.notOk(
      stats.some(({ checksumFailures }) => checksumFailures > 0),
      'no checksum failed',
    );
  return stats;
}

/** The arguments of the `hawser` command that runs the kit's checks on rails. */
export function railArguments(btl) {
  return ['run', '-n', '1', '--btl', btl, `${root}test/conformance/rails.js`];
}

export function checkRails(t, { status, stdout, stderr }) {
  t.equal(status, 0, 'the checks pass', { stderr });
  t.strictSame(stdout.trimEnd().split('\n'), Object.keys(railChecks));
}
