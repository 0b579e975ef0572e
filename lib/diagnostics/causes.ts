// Reads the likely causes of a hang from what each rank waits for.
import { ANY_SOURCE, ANY_TAG } from '../pml/pml.js';
import type { Entry } from './messages.js';
import { isOfWindow, nameCollective, namePeer, nameTag, type RankView, STATES } from './rank-view.js';
import { nameRanks } from './text.js';

/** One rank's operation that has not met its other half. */
interface Wait {
  readonly rank: number;
  readonly entry: Entry;
}

/** `views` has every rank, in order. The most specific causes come first. */
export function findCauses(views: readonly RankView[]): string[] {
  const stalled = views.filter(({ state }) => state === 'waiting');
  const waits = stalled.flatMap(({ rank, pending }) =>
    pending.map((entry) => ({ rank, entry })).filter((wait) => !underWay(wait, views)),
  );
  // A rank that is busy may yet send what is wanted, so what it sent before is no evidence of a mistake.
  const busy = ({ state }: RankView): boolean => ['moving', 'computing', 'inspected'].includes(state);
  const anyBusy = views.some(busy);
  const hopeless = waits.filter(({ entry: { peer } }) =>
    peer === ANY_SOURCE ? !anyBusy : !busy(views[peer]),
  );
  const unborn = views.filter(({ state }) => state === 'starting').map(({ rank }) => rank);
  if (views.some(({ state }) => state === 'joining')) {
    if (unborn.length === 0) return [];
    return [`Missing init(): every rank must call it, and ${nameRanks(unborn)} did not.`];
  }
  const causes = [
    ...views.flatMap(({ rank, cutOff }) =>
      cutOff.map(
        ({ peer, reason }) => `Network: every rail from rank ${rank} to rank ${peer} is down (${reason}).`,
      ),
    ),
    ...hopeless.flatMap((wait) => nearMiss(wait, views[wait.rank]) ?? []),
    ...missedCollectives(waits, views),
    ...cycles(waits).map(describeCycle),
    ...awaitedOutsiders(stalled, views),
  ];
  if (causes.length === 0 && waits.length > 0 && !anyBusy) {
    causes.push(`No rank is sending what ${nameRanks(waits.map(({ rank }) => rank))} asked for.`);
  }
  return [...new Set(causes)];
}

/** Whether the other half of an operation has been posted, so that only the rails can be holding it up. */
function underWay({ rank, entry }: Wait, views: readonly RankView[]): boolean {
  const pairs = (sender: number, send: Entry, receiver: number, receive: Entry): boolean =>
    send.kind === 'send' &&
    receive.kind !== 'send' &&
    send.peer === receiver &&
    send.context === receive.context &&
    (receive.peer === ANY_SOURCE || receive.peer === sender) &&
    (receive.tag === ANY_TAG || receive.tag === send.tag);
  // A rank that waits in any call serves its windows.
  if (entry.kind === 'access' || entry.kind === 'service') return views[entry.peer].state === 'waiting';
  if (entry.matched) return true;
  if (entry.peer === ANY_SOURCE) return false;
  const other = views[entry.peer];
  if (other.cutOff.some(({ peer }) => peer === rank)) return true;
  return other.pending.some(
    (half) => pairs(rank, entry, other.rank, half) || pairs(other.rank, half, rank, entry),
  );
}

/** A receive that would take a message that is already here, but for one part of its envelope. */
function nearMiss({ rank, entry }: Wait, { unexpected }: RankView): string | undefined {
  if (entry.kind === 'send' || entry.collective !== undefined || isOfWindow(entry)) return undefined;
  const messages = unexpected.filter(({ collective }) => collective === undefined);
  const source = ({ peer }: Entry): boolean => entry.peer === ANY_SOURCE || entry.peer === peer;
  const tag = ({ tag }: Entry): boolean => entry.tag === ANY_TAG || entry.tag === tag;
  const context = ({ context }: Entry): boolean => entry.context === context;
  const wants = `rank ${rank} waits for ${nameTag(entry.tag)} from ${namePeer(entry.peer)}`;

  let found = messages.find((message) => source(message) && context(message));
  if (found) return `Wrong tag: ${wants}, but rank ${found.peer} sent tag ${found.tag}.`;
  found = messages.find((message) => source(message) && tag(message));
  if (found) {
    return `Wrong communicator: ${wants} on ${entry.label}, but rank ${found.peer} sent it on ${found.label}.`;
  }
  found = messages.find((message) => context(message) && tag(message));
  return found && `Wrong source: ${wants}, but it came from rank ${found.peer}.`;
}

/** A rank that had been through a collective would owe nothing in it, so one that is waited for has not come. */
function missedCollectives(waits: readonly Wait[], views: readonly RankView[]): string[] {
  const inCollectives = waits.filter(({ entry }) => entry.collective !== undefined);
  const calls = groupBy(inCollectives, ({ entry }) => `${entry.label}/${entry.context}/${entry.tag}`);
  return [...calls.values()].flatMap((call) => {
    const { entry } = call[0];
    const versions = [...groupBy(call, (wait) => wait.entry.signature).values()];
    if (versions.length > 1) {
      const each = versions.map((same) => `${same[0].entry.collective} on ${nameRanks(same.map(rankOf))}`);
      return `Mismatched collective: call ${entry.tag + 1} on ${entry.label} is ${each.join(' and ')}. The call, its root and its size must agree.`;
    }
    // One that is held up in an earlier call on this communicator is not to blame.
    const hasCome = (peer: number): boolean =>
      views[peer].state === 'moving' ||
      views[peer].state === 'inspected' ||
      views[peer].pending.some(({ context, tag }) => context === entry.context && tag <= entry.tag);
    const absent = call.map((wait) => wait.entry.peer).filter((peer) => peer >= 0 && !hasCome(peer));
    if (absent.length === 0) return [];
    return `Missing collective call: ${nameCollective(entry)} was called by ${nameRanks(call.map(rankOf))}, but not by ${nameRanks(absent)}.`;
  });
}

/** Cycles of waits with no rank in common, by a depth-first search on a stack of its own: a ring can be long. */
function cycles(waits: readonly Wait[]): Wait[][] {
  const unexplored = groupBy(waits, rankOf);
  const found: Wait[][] = [];
  for (const root of unexplored.keys()) {
    const path: Wait[] = [];
    const depths = new Map<number, number>();
    for (let rank: number | undefined = root; rank !== undefined;) {
      const wait: Wait | undefined = unexplored.get(rank)?.shift();
      if (wait === undefined) {
        depths.delete(rank);
        rank = path.pop()?.rank;
        continue;
      }
      depths.set(rank, path.length);
      path.push(wait);
      rank = wait.entry.peer;
      if (!depths.has(rank)) continue;
      const cycle = path.splice(depths.get(rank)!);
      found.push(cycle);
      for (const member of cycle) {
        depths.delete(member.rank);
        unexplored.get(member.rank)!.length = 0;
      }
    }
  }
  return found;
}

function describeCycle(cycle: readonly Wait[]): string {
  const ranks = [...cycle, cycle[0]].map(rankOf);
  const chain = ranks.length > 17 ? [...ranks.slice(0, 8), '...', ...ranks.slice(-8)] : ranks;
  const all = (test: (entry: Entry) => boolean): boolean =>
    cycle.every(({ entry }) => entry.collective === undefined && test(entry));
  const cure = 'Use sendrecv, or start one side with isend or irecv.';
  let reason = '';
  if (all(({ kind }) => kind === 'send')) {
    reason = ` Each sends before it receives, and a long or synchronous send waits for its receive. ${cure}`;
  } else if (all(({ kind }) => kind === 'lock')) {
    reason = ' Each awaits a lock that the next holds. Take locks in one order.';
  } else if (all(({ kind }) => kind === 'recv' || kind === 'probe')) {
    reason = ' Each is in a receive that the next has not sent for.';
  }
  return `Deadlock: ranks wait on each other in the cycle ${chain.join(' -> ')}.${reason}`;
}

function awaitedOutsiders(stalled: readonly RankView[], views: readonly RankView[]): string[] {
  const waits = stalled.flatMap(({ rank, pending }) => pending.map((entry) => ({ rank, entry })));
  const outside = ({ entry }: Wait): boolean =>
    entry.peer >= 0 && views[entry.peer].state !== 'waiting' && views[entry.peer].state !== 'moving';
  return [...groupBy(waits.filter(outside), ({ entry }) => entry.peer)].map(
    ([peer, waiters]) =>
      `Rank ${peer} holds up ${nameRanks(waiters.map(rankOf))}. It ${STATES[views[peer].state]}.`,
  );
}

const rankOf = ({ rank }: Wait): number => rank;

function groupBy<T, K>(items: readonly T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(item);
  }
  return groups;
}
