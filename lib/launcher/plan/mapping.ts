// Open MPI's --map-by.
import { integer } from '../../settings/setting.js';
import type { JobOptions } from '../options.js';
import { MAX_RANKS } from './hosts.js';

export type Mapping = Pick<JobOptions, 'mapBy' | 'ranksPerHost' | 'coresPerRank'>;

const EXPECTED = 'expected slot, core, node or ppr:N:node, each with an optional :PE=N';
const count = integer(1, MAX_RANKS);

/** Reads `slot`, `node:PE=2` or `ppr:2:node:PE=4`. */
export function parseMapping(text: string): Mapping {
  const match = /^(?:(slot|core|node)?|ppr:([^:]*):node)(?::(.+))?$/.exec(text.toLowerCase());
  if (match === null || text === '') throw new Error(EXPECTED);
  const [, order, perHost, modifiers] = match;
  let coresPerRank: number | undefined;
  for (const modifier of modifiers?.split(/[:,]/) ?? []) {
    if (modifier.startsWith('pe=')) coresPerRank = count(modifier.slice('pe='.length));
    // More ranks than slots are always allowed.
    else if (modifier !== 'oversubscribe') throw new Error(EXPECTED);
  }
  return {
    mapBy: order === 'node' ? 'node' : 'slot',
    ranksPerHost: perHost === undefined ? undefined : count(perHost),
    coresPerRank,
  };
}
