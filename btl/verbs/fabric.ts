// What a site's fabric asks of its traffic: the partition, and the traffic class.
import { native, type PortHandle, type PortState } from './native.js';
import { readAttribute } from './presence.js';

const FULL_MEMBER = 0x8000;
const NAME = 0x7fff;
/** RoCE has no other. */
export const DEFAULT_PARTITION = 0xffff;
/** A card has to stay short. */
const MOST_PARTITIONS = 4;

function readTable(port: PortHandle, state: PortState): number[] {
  if (state.ethernet) return [DEFAULT_PARTITION];
  return Array.from({ length: state.partitionKeys }, (_, index) => native.partitionKey(port, index));
}

/** The keys worth offering, those of full membership first. None if the port is not in the partition `wanted`. */
export function listPartitions(port: PortHandle, state: PortState, wanted: number | undefined): number[] {
  // A subnet manager fills the table as it brings the port up.
  if (!state.active && !state.ethernet) return [(wanted ?? NAME) | FULL_MEMBER];
  return readTable(port, state)
    .filter((key) => (key & NAME) !== 0 && (state.ethernet || (wanted ?? key & NAME) === (key & NAME)))
    .sort((a, b) => (b & FULL_MEMBER) - (a & FULL_MEMBER))
    .slice(0, MOST_PARTITIONS);
}

/** The first partition in which two ports can talk, which takes a full member. Where both are is better. */
export function commonPartition(a: readonly number[], b: readonly number[]): number | undefined {
  const both = a.find((key) => key & FULL_MEMBER && b.includes(key));
  const one = a.find((key) => b.includes(key ^ FULL_MEMBER));
  return both ?? (one && one | FULL_MEMBER);
}

/** Where the port's own table has the partition, as a full member if it can be. Negative if nowhere. */
export function partitionIndex(port: PortHandle, state: PortState, key: number): number {
  const table = readTable(port, state);
  const full = table.indexOf(key | FULL_MEMBER);
  return full >= 0 ? full : table.indexOf(key & NAME);
}

export function describePartition(key: number): string {
  return `0x${key.toString(16).padStart(4, '0')} (${key & FULL_MEMBER ? 'full' : 'limited'} member)`;
}

/** The class that an administrator has set for all of a port's traffic, which on RoCE is the lossless one. */
export function siteTrafficClass(deviceFolder: string, port: number): number | undefined {
  const match = /^Global tclass=(\d+)/m.exec(readAttribute(`${deviceFolder}/tc/${port}/traffic_class`));
  return match === null ? undefined : Number(match[1]);
}
