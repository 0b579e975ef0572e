import { root } from '../support/run.js';
import { cases } from './cases.js';

export const FAULTS = 'seed=1,drop=0.03,corrupt=0.03,duplicate=0.03,reorder=0.03';

const ranksFor = (btl) => (btl === 'self' ? 1 : 2);

/** The arguments of the `hawser` command that runs the suite. `small` suits an emulated guest. */
export function conformanceArguments({ btl, faults, small }) {
  return [
    ...['run', '-n', String(ranksFor(btl)), '--btl', btl],
    ...(faults ? ['--faults', faults] : []),
    ...[`${root}test/conformance/program.js`, btl, ...(small ? ['--small'] : [])],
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
  const total = (count) => stats.reduce((sum, each) => sum + count(each), 0);
  const carriers = stats.flatMap(({ rails }) =>
    rails.filter((rail) => rail.bytesSent > 0).map((rail) => rail.btl),
  );
  t.strictSame([...new Set(carriers)], [btl], `only ${btl} carried data`);
  if (faults) {
    for (const fault of ['drop', 'corrupt', 'duplicate', 'reorder']) {
      t.ok(total((each) => each.faults[fault]) > 0, `${fault} was injected`);
    }
    for (const counter of ['retransmits', 'checksumFailures', 'duplicates']) {
      t.ok(total((each) => each[counter]) > 0, `${counter} were counted`);
    }
  } else {
    t.equal(
      total((each) => each.checksumFailures),
      0,
      'no checksum failed',
    );
  }
  return stats;
}
