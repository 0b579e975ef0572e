// The Trace Event Format, as Perfetto reads it. A rank is a process, and its lanes are threads.
import { createHash } from 'node:crypto';
import { ANY_TAG } from '../pml/pml.js';
import { type AccessKind, LANES, type Mark, type Slice } from './messages.js';
import { nameCollective, namePeer } from './rank-view.js';

/** An arrow's ends must lie strictly inside slices, so no slice is shorter than this many nanoseconds. */
export const LEAST_NS = 10;

/** Marks go on a thread of their own, above the lanes. */
export const MARKS = -1;

type Event = Record<string, unknown>;

// Perfetto takes process and thread 0 for the kernel's idle task.
const track = (rank: number, lane: number): Event => ({
  pid: rank + 1,
  tid: (rank + 1) * 100 + lane - MARKS,
});
const micros = (nanoseconds: number): number => Math.round(nanoseconds) / 1000;

export function nameRank(rank: number, host: string): Event[] {
  const { pid } = track(rank, 0);
  return [
    { ph: 'M', name: 'process_name', pid, args: { name: `rank ${rank} on ${host}` } },
    { ph: 'M', name: 'process_sort_index', pid, args: { sort_index: rank } },
  ];
}

export function nameLane(rank: number, lane: number): Event {
  const name = { [MARKS]: 'events', [LANES]: 'further operations' }[lane] ?? 'operations';
  return { ph: 'M', name: 'thread_name', ...track(rank, lane), args: { name } };
}

/** `offset` takes the rank's clock to the trace's. */
export function drawMark(rank: number, { name, start, details }: Mark, offset: number): Event[] {
  return [
    { ph: 'i', s: 't', cat: 'mark', name, ...track(rank, MARKS), ts: micros(start + offset), args: details },
  ];
}

const ACCESSES: Record<AccessKind, string> = {
  put: 'put to',
  get: 'get from',
  accumulate: 'accumulate to',
  fetch: 'atomic on',
  flush: 'flush',
  lock: 'lock',
  unlock: 'unlock',
};

function captionAccess({ kind, peer, offset, length, label, outcome }: Slice): Event {
  const range = offset === undefined ? {} : { offset, bytes: length };
  const name = `${ACCESSES[kind as AccessKind]} rank ${peer}`;
  return { cat: 'window', name, args: { window: label, ...range, outcome } };
}

function captionMessage(slice: Slice): Event {
  const { kind, peer, tag, length, label, collective, outcome } = slice;
  const call = `${kind} ${kind === 'send' ? 'to' : 'from'} ${namePeer(peer)}`;
  const envelope =
    collective === undefined
      ? { tag: tag === ANY_TAG ? 'any' : tag, communicator: label }
      : { in: nameCollective(slice) };
  return {
    cat: collective === undefined ? kind : 'collective',
    name: collective === undefined ? call : `${collective}: ${call}`,
    args: { ...envelope, bytes: length, outcome },
  };
}

export function drawSlice(rank: number, slice: Slice, offset: number): Event[] {
  const { kind, message } = slice;
  const where = track(rank, slice.lane);
  const start = slice.start + offset;
  const end = Math.max(slice.end + offset, start + LEAST_NS);
  const span = (from: number, to: number): Event => ({
    ph: 'X',
    ...where,
    ts: micros(from),
    dur: micros(to - from),
  });
  const events: Event[] = [
    { ...span(start, end), ...(kind in ACCESSES ? captionAccess : captionMessage)(slice) },
  ];
  if (message === undefined) return events;

  // Perfetto reads an id as 64 bits of hexadecimal.
  const id = `0x${createHash('sha256').update(message).digest('hex').slice(0, 16)}`;
  const arrow = { cat: 'message', name: 'message', id, ...where };
  if (kind === 'send') return [...events, { ph: 's', ...arrow, ts: micros(start + 2) }];
  // An arrow points at the start of a slice, and a receive often starts before its send.
  const arrival = { ...span(end - 6, end - 2), cat: 'arrival', name: 'arrived' };
  return [...events, arrival, { ph: 'f', bp: 'e', ...arrow, ts: micros(end - 4) }];
}
