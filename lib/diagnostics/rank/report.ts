import { collectiveName } from '../../coll/signature.js';
import type { Entry, RankReport } from '../messages.js';
import type { Counters } from '../../pml/counters.js';
import type { MessageSummary, PendingSummary, Snapshot } from '../../pml/snapshot.js';

/** Of each list, so that a rank with a million requests still sends a short report. */
const MAX_ENTRIES = 200;

/** A communicator's collectives use the odd context after its own. */
export function collectiveOf(context: number, signature: number): string | undefined {
  return context % 2 === 1 ? collectiveName(signature) : undefined;
}

export function reportOf({ pending, unexpected, peers }: Snapshot, counters: Counters): RankReport {
  const lists = { pending: condense(pending), unexpected: condense(unexpected) };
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
  return {
    ...lists,
    omitted: pending.length + unexpected.length - listed,
    cutOff,
    sends: counters.eagerSends + counters.rendezvousSends + counters.sharedSteps,
  };
}

function condense(items: readonly (MessageSummary & Partial<PendingSummary>)[]): Entry[] {
  const entries = new Map<string, Entry & { count: number }>();
  for (const { kind, committed, peer, context, label, tag, signature, bytes } of items) {
    const matched = kind === 'recv' && committed === true;
    const key = `${kind} ${peer} ${context} ${tag} ${signature} ${bytes} ${matched}`;
    const known = entries.get(key);
    if (known !== undefined) known.count++;
    else if (entries.size < MAX_ENTRIES) {
      const collective = collectiveOf(context, signature);
      const entry = { peer, context, label, tag, signature, length: bytes, collective, matched, count: 1 };
      // A collective that waits on shared memory leaves a probe to show for it.
      entries.set(key, { kind: collective && kind === 'probe' ? 'recv' : (kind ?? 'message'), ...entry });
    }
  }
  return [...entries.values()];
}
