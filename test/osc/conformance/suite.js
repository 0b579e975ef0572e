import { root } from '../../support/run.js';
import { cases } from './cases.js';

export { FAULTS } from '../../conformance/suite.js';

/** The program and its arguments. `btl` may name several transports, and `small` suits an emulated guest. */
export function conformanceProgram({ btl, small }) {
  return [`${root}test/osc/conformance/program.js`, btl, ...(small ? ['--small'] : [])];
}

/** The arguments of the `hawser` command that runs the suite. `flags` are more of the launcher's. */
export function conformanceArguments({ btl, ranks = 2, faults, small, flags = [] }) {
  return [
    ...['run', '-n', String(ranks), '--btl', btl, ...flags],
    ...(faults ? ['--faults', faults] : []),
    ...conformanceProgram({ btl, small }),
  ];
}

/** Asserts on that command's outcome, and returns each rank's `stats()`. */
export function checkConformance(t, { status, stdout, stderr }, { btl, ranks = 2, faults }) {
  if (!t.equal(status, 0, 'the job succeeds', { stderr })) return [];
  const reports = stdout.match(/^\{"passed".*/gm).map((line) => JSON.parse(line));
  t.strictSame(
    reports.map(({ passed }) => passed),
    new Array(ranks).fill(Object.keys(cases)),
    'every rank passes every case',
  );
  const stats = reports.map((report) => report.stats);
  const total = (count) => stats.reduce((sum, each) => sum + count(each), 0);
  const carriers = new Set(
    stats.flatMap(({ rails }) => rails.filter((rail) => rail.bytesSent > 0).map((rail) => rail.btl)),
  );
  for (const name of btl.split(',')) t.ok(carriers.has(name), `${name} carried data`);
  const fired = faults
    ? ['drop', 'corrupt', 'duplicate', 'reorder'].filter((name) => faults.includes(name))
    : [];
  for (const fault of fired) t.ok(total((each) => each.faults[fault]) > 0, `${fault} was injected`);
  if (faults) t.ok(total((each) => each.retransmits) > 0, 'something was sent again');
  for (const counter of faults ? ['malformed'] : ['malformed', 'checksumFailures'])
    t.equal(
      total((each) => each[counter]),
      0,
      `${counter} is 0`,
    );
  return stats;
}
