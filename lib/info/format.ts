import type { BtlRecord, BtlReport } from '../../btl/btl.js';
import { table } from '../diagnostics/text.js';
import {
  type ClusterReport,
  type HostReport,
  portWorks,
  type Problem,
  type RailResult,
  type RdmaResult,
} from './report.js';

const FLAGS: [keyof BtlRecord, string][] = [
  ['put', 'put'],
  ['get', 'get'],
  ['needsAck', 'acknowledged'],
  ['needsChecksum', 'checksummed'],
];

export function formatHost(report: HostReport): string {
  const { hawser, machine, crc, pmix, launchers, transports, settings, problems } = report;
  const facts = [
    ['host', `${machine.host}, ${machine.system}, ${machine.cpus} usable CPUs`],
    ['locked memory', machine.lockedMemoryBytes === null ? 'unlimited' : size(machine.lockedMemoryBytes)],
    ['open files', `${machine.openFiles ?? 'unlimited'}`],
    ['CRC-32C', crc ?? 'unknown'],
    ['launchers', Object.keys(launchers).join(', ') || 'none found'],
    ['bootstraps', `hawser run, PMI-1${pmix ? ', PMIx' : ''}`],
  ];
  const values = settings.map(({ flag, variable, value, set }) => [
    flag,
    variable,
    `${value ?? '(unset)'}${set ? ' (set)' : ''}`,
  ]);
  return sections([
    [`Hawser ${hawser} on Node ${machine.node}`, ...table(facts, '  ')],
    ['Transports', ...transports.flatMap(formatTransport)],
    ['Settings', ...table(values, '  ')],
    formatProblems(problems),
  ]);
}

function formatOutcome(rail: RailResult, rails: readonly RailResult[]): string {
  const { roundTripUs, rdma, failure } = rail;
  if (failure !== undefined) return portWorks(rail, rails) ? 'no path, and none needed' : 'FAILED';
  return `ok, round trip ${roundTripUs} us${rdma === undefined ? '' : formatRdma(rdma)}`;
}

export function formatCluster({ hosts, rails, problems }: ClusterReport): string {
  const machines = hosts.map(({ machine, transports }) => [
    machine.host,
    `Node ${machine.node}`,
    `${machine.cpus} CPUs`,
    transports
      .map(({ name, devices }) => `${name}: ${devices.map(({ name }) => name).join(' ') || 'none'}`)
      .join('; '),
  ]);
  const results = rails.map((rail) => [
    `${rail.from} to ${rail.to}`,
    `${rail.btl} ${rail.device}${rail.peerDevice === undefined ? '' : ` to ${rail.peerDevice}`}`,
    formatOutcome(rail, rails),
  ]);
  const ofHosts = hosts.flatMap(({ machine, problems, transports }) =>
    [...problems, ...transports.flatMap((transport) => oddOneOut(transport, hosts))].map(
      ({ problem, cure }) => ({
        problem: `${machine.host}: ${problem}`,
        cure,
      }),
    ),
  );
  return sections([
    ['Hosts', ...table(machines, '  ')],
    ['Rails', ...table(results, '  ')],
    formatProblems([...ofHosts, ...problems]),
  ]);
}

function formatRdma({ bytes, writeMBps, readMBps, registrationUs }: RdmaResult): string {
  return `; RDMA of ${size(bytes)}: write ${writeMBps} MB/s, read ${readMBps} MB/s, registration ${registrationUs} us`;
}

/** A transport that no host has is no surprise. One that only some lack is. */
function oddOneOut(
  { name, unusable }: HostReport['transports'][number],
  hosts: readonly HostReport[],
): Problem[] {
  const elsewhere = hosts.some(({ transports }) =>
    transports.some((other) => other.name === name && !other.unusable),
  );
  return unusable && elsewhere
    ? [{ problem: `${name} works on other hosts, but not here`, cure: unusable }]
    : [];
}

function formatTransport({ name, unusable, devices }: HostReport['transports'][number]): string[] {
  if (unusable !== undefined) return [`  ${name}: unusable: ${unusable}`];
  return devices.flatMap((device) => [`  ${name} ${device.name}`, ...table(deviceRows(device), '    ')]);
}

function deviceRows({ record, details }: BtlReport['devices'][number]): string[][] {
  const { eagerLimit, maxSendSize, minRdmaSize, maxRdmaSize, rdmaOffset, rdmaAlignment } = record;
  const rdma = `${size(minRdmaSize)} to ${size(maxRdmaSize)}, offset ${size(rdmaOffset)}, alignment ${size(rdmaAlignment)}`;
  const flags = FLAGS.filter(([key]) => record[key]).map(([, name]) => name);
  return [
    ['sends', `eager limit ${size(eagerLimit)}, max send size ${size(maxSendSize)}`],
    ...(record.put || record.get ? [['RDMA', rdma]] : []),
    [
      'ranking',
      `exclusivity ${record.exclusivity}, nominally ${record.latencyUs} us and ${record.bandwidthMBps} MB/s`,
    ],
    ['flags', flags.join(', ') || 'none'],
    ...Object.entries(details).flatMap(([key, value]) => {
      const name = key.replace(/[A-Z]/g, ' $&').toLowerCase();
      const lines = typeof value === 'boolean' ? [value ? 'yes' : 'no'] : [value].flat();
      return lines.map((line, index) => [index === 0 ? name : '', `${line}`]);
    }),
  ];
}

function formatProblems(problems: readonly Problem[]): string[] {
  if (problems.length === 0) return ['No problems found.'];
  return ['Problems', ...problems.flatMap(({ problem, cure }) => [`  ${problem}`, `    cure: ${cure}`])];
}

function size(bytes: number): string {
  const power = [3, 2, 1].find((power) => bytes > 0 && bytes % 1024 ** power === 0) ?? 0;
  return `${bytes / 1024 ** power} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

function sections(parts: readonly string[][]): string {
  return parts.map((lines) => lines.join('\n')).join('\n\n');
}
