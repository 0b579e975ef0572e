// What verbs puts on a card.
import { isIP } from 'node:net';
import { MIN_SEND_SIZE } from '../btl.js';
import type { NetworkAddress } from '../net/index.js';
import { DEFAULT_PARTITION } from './fabric.js';
import { GidType } from './gids.js';
import type { PortAddress } from './joins.js';
import type { FoundPort } from './survey.js';

export interface VerbsAddress {
  readonly net: NetworkAddress | undefined;
  readonly ports: readonly PortAddress[];
  readonly maxSendSize: number;
  /** Set if it trusts the adapter's checksum. */
  readonly trusts?: true;
}

// Pairing takes time by the product of both ends' counts.
const MOST_PORTS = 32;
const MOST_ENTRIES = 8;

export function portAddressOf({ name, gids, state, partitions, near }: FoundPort): PortAddress {
  return {
    name,
    gids,
    ...(partitions.some((key) => key !== DEFAULT_PARTITION) && { pkeys: partitions }),
    ...(!state.active && { down: true as const }),
    ...(!near && { far: true as const }),
    ...(!state.atomics && { plain: true as const }),
  };
}

function isList(value: unknown, most: number, test: (entry: unknown) => boolean): boolean {
  return Array.isArray(value) && value.length <= most && value.every(test);
}

function isGid(value: unknown): boolean {
  if (!Array.isArray(value) || typeof value[1] !== 'string') return false;
  const [, address = '', prefix] = /^([\da-f.:]+)\/(\d{1,3})$/.exec(value[1]) ?? [];
  const family = isIP(address);
  const known = [GidType.InfiniBand, GidType.RoceV1, GidType.RoceV2].includes(value[0] as GidType);
  return known && family !== 0 && Number(prefix) <= (family === 4 ? 32 : 128);
}

function isPartitionKey(value: unknown): boolean {
  return typeof value === 'number' && value === (value & 0xffff);
}

function isPort(value: unknown): boolean {
  const { name, gids, pkeys = [], down, far, plain } = (value ?? {}) as Record<keyof PortAddress, unknown>;
  return (
    typeof name === 'string' &&
    /^[!-~]{1,70}$/.test(name) &&
    isList(gids, MOST_ENTRIES, isGid) &&
    isList(pkeys, MOST_ENTRIES, isPartitionKey) &&
    [down, far, plain].every((flag) => flag === undefined || flag === true)
  );
}

/** For the card of a peer that is not trusted. Undefined unless it is well formed. */
export function addressIn(value: unknown): VerbsAddress | undefined {
  const { ports, maxSendSize } = (value ?? {}) as VerbsAddress;
  const valid =
    isList(ports, MOST_PORTS, isPort) && Number.isInteger(maxSendSize) && maxSendSize >= MIN_SEND_SIZE;
  return valid ? (value as VerbsAddress) : undefined;
}
