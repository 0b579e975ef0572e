import { integer, list } from './setting.js';

export const CHANCES = ['drop', 'corrupt', 'duplicate', 'reorder', 'delay'] as const;
export type Chance = (typeof CHANCES)[number];

/** A spell in which some rails carry nothing. Times count from the start of the rank's transports. */
export interface Cut {
  /** A transport, a device, TRANSPORT/DEVICE, or `all`. */
  readonly rail: string;
  readonly startMs: number;
  readonly endMs: number;
  /** Nothing reports the failure. */
  readonly silent: boolean;
}

/** Each chance is a probability for one frame, put or get. */
export interface Faults extends Readonly<Record<Chance, number>> {
  readonly seed: number;
  readonly maxDelayMs: number;
  /** Only the links to and from this rank suffer. */
  readonly rank: number | undefined;
  readonly cuts: readonly Cut[];
}

const NAMES = ['seed', ...CHANCES, 'max-delay', 'rank', 'cut', 'mute'];

function probability(text: string): number {
  const match = /^(\d*\.?\d+(?:e-\d+)?)(%?)$/i.exec(text);
  const value = match ? Number(match[1]) / (match[2] ? 100 : 1) : NaN;
  if (value <= 1) return value;
  throw new Error('expected a probability from 0 to 1, such as 0.01 or 1%');
}

function milliseconds(text: string): number {
  const match = /^(\d*\.?\d+)(ms|s)?$/i.exec(text);
  if (match) return Number(match[1]) * (match[2]?.toLowerCase() === 'ms' ? 1 : 1000);
  throw new Error(`expected a time such as 20ms or 1.5s, not "${text}"`);
}

function cut(text: string, silent: boolean): Cut {
  const match = /^([^@]+)@([^+]+)(?:\+(.+))?$/.exec(text);
  if (!match) throw new Error('expected RAIL@START or RAIL@START+DURATION, such as tcp/eth1@2s+500ms');
  const startMs = milliseconds(match[2]);
  const endMs = match[3] === undefined ? Infinity : startMs + milliseconds(match[3]);
  return { rail: match[1], startMs, endMs, silent };
}

export function parseFaults(text: string): Faults {
  const faults = {
    ...{ seed: 1, drop: 0, corrupt: 0, duplicate: 0, reorder: 0, delay: 0, maxDelayMs: 10 },
    rank: undefined as number | undefined,
    cuts: [] as Cut[],
  };
  const seen = new Set<string>();
  for (const item of list(text.replace(/\s*=\s*/g, '='))) {
    const [, written, value] = /^([^=]*)=?(.*)$/.exec(item)!;
    const name = written.toLowerCase();
    if (!NAMES.includes(name)) throw new Error(`there is no "${written}"; choose from ${NAMES.join(', ')}`);
    const isCut = name === 'cut' || name === 'mute';
    if (seen.has(name) && !isCut) throw new Error(`${name} is given twice`);
    seen.add(name);
    try {
      if (isCut) faults.cuts.push(cut(value, name === 'mute'));
      else if (name === 'seed' || name === 'rank') faults[name] = integer(0, 2 ** 32 - 1)(value);
      else if (name === 'max-delay') faults.maxDelayMs = milliseconds(value);
      else faults[name as Chance] = probability(value);
    } catch (cause) {
      throw new Error(`in "${item}", ${(cause as Error).message}`, { cause });
    }
  }
  return faults;
}

export const faultSettings = {
  faults: {
    argument: 'SPEC',
    help: 'inject faults, such as seed=1,drop=0.01,corrupt=0.01,duplicate=0.01,reorder=0.01,delay=0.01,cut=tcp@2s+1s',
    parse: parseFaults,
  },
};
