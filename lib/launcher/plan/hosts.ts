import { closeSync, openSync, readSync } from 'node:fs';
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
/** Room for a line of 32 bytes for each rank. */
const MAX_HOSTFILE_MIB = 32;

// Hydra's and Open MPI's other keys. They are refused by name, as they would otherwise be ignored in silence.
const UNSUPPORTED =
  'only a count, slots=N and max_slots=N may follow a host; give ssh options in ~/.ssh/config';
const KEYS: Record<string, 'slots' | 'maxSlots' | undefined> = {
  slots: 'slots',
  cpu: 'slots',
  count: 'slots',
  np: 'slots',
  max_slots: 'maxSlots',
  'max-slots': 'maxSlots',
};

/** Reads `a,b:4,[::1]:2`. */
export function parseHostList(text: string): HostEntry[] {
  const items = text.split(/[\s,]+/).filter((item) => item !== '');
  if (items.length === 0) throw new Error('expected hosts, such as a,b:4');
  return items.map(parseHost);
}

/** Reads Open MPI's `a slots=4`, Hydra's `a:4`, Torque's `a np=4` and Grid Engine's `a 4 QUEUE PROCESSORS`. */
export function readHostfile(file: string, role: string = 'the hostfile'): HostEntry[] {
  let text: string;
  try {
    text = readBounded(file).toString();
  } catch (error) {
    throw new HawserError('HAWSER_LAUNCH', `cannot read ${role} ${file}: ${messageOf(error)}`);
  }
  if (text.includes('\0'))
    throw new HawserError('HAWSER_LAUNCH', `${file} is not UTF-8 text; save it as that`);
  const lines = text.replace(/\r?\n$/, '').split(/\r\n?|\n/, MAX_RANKS + 1);
  if (lines.length > MAX_RANKS) {
    throw new HawserError('HAWSER_LAUNCH', `${role} ${file} is over the limit of ${MAX_RANKS} lines`);
  }
  const entries = lines.flatMap((line, index) => {
    // A byte-order mark counts as white space here.
    const content = line.replace(/#.*/, '').trim();
    try {
      return content === '' ? [] : [parseLine(content)];
    } catch (error) {
      throw new HawserError('HAWSER_LAUNCH', `${file}:${index + 1}: ${messageOf(error)}`);
    }
  });
  if (entries.length === 0) throw new HawserError('HAWSER_LAUNCH', `${role} ${file} names no host`);
  return entries;
}

/** A pipe or a device has no size to check first, and may have no end. */
function readBounded(file: string): Buffer {
  // Pages that are never written cost nothing.
  const bytes = Buffer.allocUnsafe(MAX_HOSTFILE_MIB * 2 ** 20 + 1);
  const fd = openSync(file, 'r');
  try {
    for (let length = 0; length < bytes.length;) {
      const count = readSync(fd, bytes, length, bytes.length - length, null);
      if (count === 0) return bytes.subarray(0, length);
      length += count;
    }
  } finally {
    closeSync(fd);
  }
  throw new Error(`it is over the limit of ${MAX_HOSTFILE_MIB} MiB`);
}

function parseLine(line: string): HostEntry {
  const [host, ...pairs] = line
    .replace(/\s+/g, ' ')
    .replace(/ ?= ?/g, '=')
    .replace(/ ?: ?(?=\d+( |$))/, ':')
    // Grid Engine adds the queue on that host, and the processors to bind to.
    .replace(/^(\S+) (\d+)(?: [^\s=]+@[^\s=]+(?: [^\s=]+)?)?(?= |$)/, '$1 slots=$2')
    .split(' ');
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

export function parseHost(text: string): HostEntry {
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
