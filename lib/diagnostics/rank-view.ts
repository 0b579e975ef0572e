import { ANY_SOURCE, ANY_TAG } from '../pml/pml.js';
import type { Entry, RankReport } from './messages.js';

export const STATES = {
  starting: 'has not called init()',
  joining: 'waits in init() for the other ranks',
  computing: 'is computing (or stopped, or blocked outside Hawser), so it does not answer',
  inspected: 'does not answer, and may be stopped in its debugger or waiting for one (--inspect-rank)',
  moving: 'is exchanging messages',
  waiting: 'is waiting',
  idle: 'has no operation pending: it waits for something outside Hawser',
  finished: 'has finished',
};

/** A rank, as a hang report sees it. */
export interface RankView extends Omit<RankReport, 'sends'> {
  readonly rank: number;
  readonly place: string;
  readonly state: keyof typeof STATES;
}

export const namePeer = (peer: number): string => (peer === ANY_SOURCE ? 'any rank' : `rank ${peer}`);
export const nameTag = (tag: number): string => (tag === ANY_TAG ? 'any tag' : `tag ${tag}`);

export function nameCollective({
  collective,
  tag,
  label,
}: Pick<Entry, 'collective' | 'tag' | 'label'>): string {
  return `${collective} (collective call ${tag + 1} on ${label})`;
}

const WINDOW_WAITS: Partial<Record<Entry['kind'], string>> = {
  access: 'accesses to',
  service: 'accesses from',
  lock: 'the lock on',
};

export function isOfWindow({ kind }: Entry): boolean {
  return kind in WINDOW_WAITS;
}

export function describeEntry(entry: Entry): string {
  const { kind, peer, tag, length, label, count } = entry;
  if (isOfWindow(entry)) return `${WINDOW_WAITS[kind]} rank ${peer}, in ${label}`;
  const what = `${kind} ${kind === 'send' ? 'to' : 'from'} ${namePeer(peer)}`;
  const open = (kind === 'recv' || kind === 'probe') && !entry.matched;
  const size = open && length === 0 ? [] : [`${open ? 'up to ' : ''}${length} bytes`];
  const parts =
    entry.collective === undefined
      ? [what, nameTag(tag), ...size, `on ${label}`]
      : [what, ...size, `in ${nameCollective(entry)}`];
  if (entry.matched) parts.push('matched and in transfer');
  return parts.join(', ') + (count > 1 ? ` (${count} times)` : '');
}
