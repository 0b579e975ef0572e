import { Collective } from '../../coll/collective.js';
import { collectiveName } from '../../coll/signature.js';
import { type CallSites, linesOf } from '../../comm/call-sites.js';
import type { Entry, RankReport } from '../messages.js';
import { isWindowContext, windowContextOf } from '../../osc/post.js';
import type { Windows } from '../../osc/windows.js';
import type { Counters } from '../../pml/counters.js';
import type { Operation } from '../../pml/operation.js';
import { type Request, Role } from '../../pml/request.js';
import type { MessageSummary, PendingSummary, Snapshot } from '../../pml/snapshot.js';
import { locksOf, rdmaWaitsOf, windowWait } from './window-report.js';

/** Of each list, so that a rank with a million requests still sends a short report. */
const MAX_ENTRIES = 200;

/** A communicator's collectives use the odd context after its own. */
export function collectiveOf(context: number, signature: number): string | undefined {
  return context % 2 === 1 ? collectiveName(signature) : undefined;
}

export function reportOf(
  { pending: requests, unexpected, peers }: Snapshot,
  counters: Counters,
  windows: Windows,
  sites: CallSites | undefined,
): RankReport {
  const pending = [...requests, ...[...windows.open].flatMap(rdmaWaitsOf)];
  const lists = { pending: withLines(condense(pending), sites), unexpected: condense(unexpected) };
  const listed = [...lists.pending, ...lists.unexpected].reduce((sum, { count }) => sum + count, 0);
  const cutOff = peers
    .filter(
      ({ gone, rails }) =>
        gone === undefined && rails.length > 0 && rails.every(({ state }) => state === 'down'),
    )
    .slice(0, MAX_ENTRIES)
    .map(({ rank, rails }) => ({
      peer: rank,
      reason: rails.map(({ name, lastError }) => `${name}: ${lastError}`).join('; '),
    }));
  const { eagerSends, rendezvousSends, sharedSteps, windowPuts, windowGets, windowAtomics, windowLocks } =
    counters;
  return {
    ...lists,
    omitted: pending.length + unexpected.length - listed,
    cutOff,
    locks: [...windows.open].flatMap(locksOf).slice(0, MAX_ENTRIES),
    sends: eagerSends + rendezvousSends + sharedSteps + windowPuts + windowGets + windowAtomics + windowLocks,
  };
}

function withLines(entries: Entry[], sites: CallSites | undefined): Entry[] {
  if (sites === undefined) return entries;
  const calls = new Map<string, Operation[]>();
  for (const [operation, context] of sites.pending) {
    const key = keyOfCall(operation, context);
    if (!calls.has(key)) calls.set(key, []);
    calls.get(key)!.push(operation);
  }
  return entries.map((entry) => ({
    ...entry,
    lines: linesOf(keysOfEntry(entry).flatMap((key) => calls.get(key) ?? [])),
  }));
}

// The PML's requests are not always the program's, as in a collective or under --recover, so they meet by what they are.
function keyOfCall(operation: Operation, context: number): string {
  if (isWindowContext(context)) return `${context}`;
  if (operation instanceof Collective) return `${context} ${operation.tag}`;
  const { role, peer, tag } = operation as Request;
  return `${context} ${tag} ${peer} ${role === Role.Send}`;
}

function keysOfEntry({ kind, context, collective, tag, peer }: Entry): string[] {
  if (isWindowContext(context)) return kind === 'service' ? [] : [`${context}`];
  if (collective === undefined) return [`${context} ${tag} ${peer} ${kind === 'send'}`];
  // It may be a window's fence.
  return [`${context} ${tag}`, `${windowContextOf(context - 1)}`];
}

function condense(items: readonly (MessageSummary & Partial<PendingSummary>)[]): Entry[] {
  const entries = new Map<string, Entry & { count: number }>();
  for (const item of items) {
    const entry = entryOf(item);
    const { kind, peer, context, tag, signature, length, matched } = entry;
    const key = `${kind} ${peer} ${context} ${tag} ${signature} ${length} ${matched}`;
    const known = entries.get(key);
    if (known !== undefined) known.count++;
    else if (entries.size < MAX_ENTRIES) entries.set(key, { ...entry, count: 1 });
  }
  return [...entries.values()];
}

function entryOf(item: MessageSummary & Partial<PendingSummary>): Omit<Entry, 'count'> {
  const { kind, committed, peer, context, label, tag, signature, bytes } = item;
  const collective = collectiveOf(context, signature);
  const common = { context, label, signature, collective };
  if (isWindowContext(context)) return { ...common, ...windowWait(item), tag: 0, length: 0, matched: false };
  // A collective that waits on shared memory leaves a probe to show for it.
  const shown = collective && kind === 'probe' ? 'recv' : (kind ?? 'message');
  return { ...common, kind: shown, peer, tag, length: bytes, matched: kind === 'recv' && committed === true };
}
