// Which of a host's many ports a rank should use: the fastest, nearest to its CPUs, and not all ranks the same.
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { readAttribute } from './presence.js';

/** A rank uses so many ports, and the rest stand by. */
export const MOST_IN_USE = 2;
/** ACPI's distance from a node to itself. */
const LOCAL_DISTANCE = 10;
/** Each launcher's name for a rank's place among its host's. */
const LOCAL_RANKS = ['HAWSER_LOCAL_RANK', 'OMPI_COMM_WORLD_LOCAL_RANK', 'MPI_LOCALRANKID', 'SLURM_LOCALID'];

export interface Placement {
  /** Negative if it is not known. */
  readonly numaNode: number;
  /** From the nearest node that has a CPU of this rank's. */
  readonly distance: number;
  /** The PCI root, the bridges below it, and the device. */
  readonly pciPath: readonly string[];
}

export interface Candidate extends Placement {
  readonly active: boolean;
  readonly bandwidthMBps: number;
}

/** Of a list such as 0-3,8. */
function rangesOf(list: string): [number, number][] {
  return [...list.matchAll(/(\d+)(?:-(\d+))?/g)].map(([, first, last = first]) => [
    Number(first),
    Number(last),
  ]);
}

export function allowedCpus(): string {
  return /^Cpus_allowed_list:(.*)/m.exec(readAttribute('/proc/self/status'))?.[1] ?? '';
}

export function localRank(rank: number): number {
  const given = LOCAL_RANKS.map((name) => Number.parseInt(process.env[name] ?? '')).find(
    (index) => index >= 0,
  );
  return given ?? rank;
}

/** By NUMA node, how far it is from the nearest of these CPUs. */
export function distancesFrom(sysfs: string, cpus: string): Map<number, number> {
  const folder = `${sysfs}/devices/system/node`;
  const names = existsSync(folder) ? readdirSync(folder) : [];
  const nodes = names
    .flatMap((name) => (/^node\d+$/.test(name) ? [Number(name.slice(4))] : []))
    .sort((a, b) => a - b);
  const mine = rangesOf(cpus);
  const rows = nodes
    .filter((node) =>
      rangesOf(readAttribute(`${folder}/node${node}/cpulist`)).some(([first, last]) =>
        mine.some(([from, to]) => from <= last && first <= to),
      ),
    )
    .map((node) => readAttribute(`${folder}/node${node}/distance`).split(' ').map(Number));
  return new Map(
    nodes.map((node, column) => [node, Math.min(...rows.map((row) => row[column] || LOCAL_DISTANCE))]),
  );
}

export function placementOf(deviceFolder: string, distances: ReadonlyMap<number, number>): Placement {
  const link = `${deviceFolder}/device`;
  const numaNode = Number(readAttribute(`${link}/numa_node`) || -1);
  const path = existsSync(link) ? realpathSync(link).split('/') : [];
  const pciPath = path.filter((part) => /^(pci)?[\da-f]{4,}:[\da-f]{2}/.test(part));
  const distance = distances.get(numaNode) ?? Infinity;
  return { numaNode, distance: distance === Infinity ? LOCAL_DISTANCE : distance, pciPath };
}

function compare(a: Candidate, b: Candidate): number {
  return Number(b.active) - Number(a.active) || b.bandwidthMBps - a.bandwidthMBps || a.distance - b.distance;
}

/** How much of their way to the CPU two ports share. The functions of one card share its slot. */
function sharedHops(a: Placement, b: Placement): number {
  const slot = (part: string | undefined): string | undefined => part?.replace(/\.\d$/, '');
  const hops = a.pciPath.findIndex((part, hop) => slot(part) !== slot(b.pciPath[hop]));
  return hops < 0 ? a.pciPath.length : hops;
}

/** Ranks that are dealt to sockets in turn come at a stride, which a plain remainder would not spread. */
function spread(index: number, count: number): number {
  let sum = 0;
  for (; count > 1 && index > 0; index = Math.floor(index / count)) sum += index % count;
  return sum % count;
}

/** The places of the ports to use. With many, a second is used only if it is as good as the first. */
export function chooseNearest(ports: readonly Candidate[], localRank: number): number[] {
  const places = [...ports.keys()];
  if (ports.length <= MOST_IN_USE) return places;
  const best = ports.reduce((a, b) => (compare(a, b) <= 0 ? a : b));
  const equals = places.filter((place) => compare(ports[place], best) === 0);
  const turn = spread(localRank, equals.length);
  const [first, ...others] = [...equals.slice(turn), ...equals.slice(0, turn)];
  others.sort((a, b) => sharedHops(ports[first], ports[a]) - sharedHops(ports[first], ports[b]));
  return [first, ...others].slice(0, MOST_IN_USE);
}
