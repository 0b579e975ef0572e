// A connection beside a job, on one verbs rail between the same two processes.
import { COSTS, openModel } from '../test/support/model-adapter.js';
import { softRocePair } from '../test/support/soft-roce.js';
import { root } from './commands.js';
import { runCases } from './page.js';
import { comparisonLine, markdownTable } from './table.js';

const KIB = 1024;
const PROGRAM = `${root}bench/programs/verbs-connections.js`;

function sizeOf(bytes) {
  return bytes < KIB ? `${bytes} B` : bytes < KIB * KIB ? `${bytes / KIB} KiB` : `${bytes / KIB / KIB} MiB`;
}

/** @param cases Each a loop of the program's, and a size. */
async function compare(rig, machine, flags, host, turnMs, cases) {
  const args = ['run', ...flags, '--btl', 'verbs', PROGRAM, host, String(turnMs), JSON.stringify(cases)];
  const { status, stdout, stderr } = await machine.hawser(args);
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout).map((figures, index) => {
    const [form, bytes] = cases[index];
    const line = comparisonLine({ label: `${rig}: ${sizeOf(bytes)}, ${form}`, unit: 'µs' }, figures);
    return line.with(2, line[2].replace('job: ', ''));
  });
}

function onModel(rig, options, cases) {
  return (id, scope) => {
    const model = openModel({ hosts: 2, ...COSTS, ...options });
    scope.teardown(() => model.close());
    return compare(rig, model, ['-n', '2'], '127.0.0.1', 60, cases);
  };
}

const windows = onModel('Modelled', {}, [
  ['blocking', 8],
  ['awaited', 8],
  ['streamed', 8],
  ['streamed', 8 * KIB],
  ['blocking', 32 * KIB],
  ['blocking', 128 * KIB],
  ['blocking', KIB * KIB],
  ['awaited', KIB * KIB],
  ['streamed', KIB * KIB],
]);

const registrations = onModel('Modelled, no memory windows', { quirks: ['noWindows'] }, [
  ['blocking', 128 * KIB],
  ['blocking', KIB * KIB],
  ['streamed', KIB * KIB],
]);

async function emulated(id, scope) {
  const { a } = await softRocePair(scope);
  const flags = [
    '--host',
    'a,b',
    '--rsh',
    'guest-rsh',
    '--host-timeout',
    '300',
    '--iface',
    'rxe0',
    '--spin',
    '0',
  ];
  return compare('Emulated', a, flags, '10.77.0.1', 300, [
    ['blocking', 8],
    ['blocking', KIB * KIB],
  ]);
}

await runCases('verbs-connections', { windows, registrations, emulated }, (lines) =>
  markdownTable([['Time for each message', 'Connection', 'Job', 'Compared (range)'], ...lines]),
);
