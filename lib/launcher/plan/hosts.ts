import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { HawserError, messageOf } from '../../base/errors.js';

/** One mention of a host. */
export interface HostEntry {
  readonly name: string;
  /** Undefined for a bare name. */
  readonly slots?: number;
  readonly maxSlots?: number;
}

export const MAX_RANKS = 2 ** 20;

// Hydra's and Open MPI's other keys. They are refused by name, as they would otherwise be ignored in silence.
const UNSUPPORTED = 'only slots=N and max_slots=N may follow a host; give other ssh options in ~/.ssh/config';
const KEYS: Record<string, 'slots' | 'maxSlots' | undefined> = {
  slots: 'slots',
  cpu: 'slots',
  count: 'slots',
  max_slots: 'maxSlots',
  'max-slots': 'maxSlots',
};

/** Reads `a,b:4,[::1]:2`. */
export function parseHostList(text: string): HostEntry[] {
  const items = text.split(/[\s,]+/).filter((item) => item !== '');
  if (items.length === 0) throw new Error('expected hosts, such as a,b:4');
  return items.map(parseHost);
}

/** Reads Open MPI's `a slots=4` and Hydra's `a:4`. */
export function readHostfile(file: string): HostEntry[] {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    throw new HawserError('HAWSER_LAUNCH', `cannot read the hostfile ${file}: ${messageOf(error)}`);
  }
  if (text.includes('\0'))
    throw new HawserError('HAWSER_LAUNCH', `${file} is not UTF-8 text; save it as that`);
  const entries = text.split(/\r\n?|\n/).flatMap((line, index) => {
    // A byte-order mark counts as white space here.
    const content = line.replace(/#.*/, '').trim();
    try {
      return content === '' ? [] : [parseLine(content)];
    } catch (error) {
      throw new HawserError('HAWSER_LAUNCH', `${file}:${index + 1}: ${messageOf(error)}`);
    }
  });
  if (entries.length === 0) throw new HawserError('HAWSER_LAUNCH', `the hostfile ${file} names no host`);
  return entries;
}

function parseLine(line: string): HostEntry {
  const [host, ...pairs] = line
    .replace(/\s*=\s*/g, '=')
    .replace(/\s*:\s*(?=\d+(\s|$))/, ':')
    .split(/\s+/);
  const entry = { ...parseHost(host) };
  for (const pair of pairs) {
    const [, key = '', value] = /^([^=]+)=(.*)$/.exec(pair) ?? [];
    const field = Object.hasOwn(KEYS, key.toLowerCase()) ? KEYS[key.toLowerCase()] : undefined;
    if (field === undefined) throw new Error(`cannot read "${pair}": ${UNSUPPORTED}`);
    if (entry[field] !== undefined) throw new Error(`${key} is given twice for ${entry.name}`);
    entry[field] = parseSlots(value, entry.name);
  }
  if ((entry.slots ?? 0) > (entry.maxSlots ?? Infinity)) throw new Error('slots is above max_slots');
  return { ...entry, slots: entry.slots ?? entry.maxSlots };
}

function parseHost(text: string): HostEntry {
  if (text.startsWith('-')) throw new Error(`the host "${text}" starts with a dash`);
  if (isIPv6(text)) return { name: text };
  const match = /^(\w[\w.-]*@)?(?:\[(.+)\]|(\w[\w.-]*))(?::(.*))?$/.exec(text);
  if (match === null || (match[2] !== undefined && !isIPv6(match[2]))) {
    throw new Error(`${JSON.stringify(text)} is not a host name or address`);
  }
  const name = (match[1] ?? '') + (match[2] ?? match[3]);
  return match[4] === undefined ? { name } : { name, slots: parseSlots(match[4], name) };
}

function parseSlots(text: string, host: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= MAX_RANKS) return Number(text);
  throw new Error(`the slots of ${host} must be a whole number from 1 to ${MAX_RANKS}, not "${text}"`);
}
