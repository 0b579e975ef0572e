// What a PML is waiting for, as data and as text.
import type { Matchers } from './match/matchers.js';
import type { Message } from './match/message.js';
import type { Peer } from './peer/peer.js';
import { ANY_SOURCE, ANY_TAG } from './pml.js';
import { type Request, Role, Stage } from './request.js';

export interface MessageSummary {
  /** A rank of the world, or ANY_SOURCE. */
  readonly peer: number;
  readonly context: number;
  /** The context's name. */
  readonly label: string;
  readonly tag: number;
  readonly signature: number;
  /** For an unmatched receive, what its buffer holds. */
  readonly bytes: number;
}

export interface PendingSummary extends MessageSummary {
  readonly kind: 'send' | 'recv' | 'probe';
  /** A receive has matched, or a send's envelope has left. */
  readonly committed: boolean;
  /** For ANY_SOURCE, the ranks that could send, unless they are the whole world. */
  readonly ranks?: readonly number[];
}

export interface PeerSummary {
  readonly rank: number;
  /** Why nothing more can be exchanged. */
  readonly gone?: string;
  readonly settled: boolean;
  readonly rails: readonly {
    readonly name: string;
    readonly state: 'up' | 'standby' | 'silent' | 'down';
    readonly inFlightBytes: number;
    readonly lastError: string;
  }[];
}

export interface Snapshot {
  readonly rank: number;
  readonly pending: readonly PendingSummary[];
  readonly unexpected: readonly MessageSummary[];
  readonly peers: readonly PeerSummary[];
}

const KINDS = { [Role.Send]: 'send', [Role.Receive]: 'recv', [Role.Probe]: 'probe' } as const;
const LISTED = 50;

export function takeSnapshot(rank: number, matchers: Matchers, peers: readonly Peer[]): Snapshot {
  const all = new Map(matchers.toArray().map((matcher) => [matcher.context, matcher]));
  const summarise = ({ peer, context, tag, signature, length }: Message | Request): MessageSummary => {
    return {
      peer,
      context,
      label: all.get(context)?.label ?? `context ${context}`,
      tag,
      signature,
      bytes: length,
    };
  };
  const requests = [
    ...[...all.values()].flatMap((matcher) => matcher.posted()),
    ...peers.flatMap((peer) => [
      ...peer.inbox.fetching.toArray().map(({ request }) => request),
      ...peer.orphans.receives(),
      ...peer.outbox.pending(),
    ]),
  ];
  return {
    rank,
    pending: requests.map((request) => ({
      ...summarise(request),
      kind: KINDS[request.role],
      committed: request.stage === Stage.Committed,
      ranks: request.peer === ANY_SOURCE ? all.get(request.context)?.ranks : undefined,
    })),
    unexpected: [...all.values()].flatMap((matcher) => matcher.unexpected.toArray().map(summarise)),
    peers: peers.map(summarisePeer),
  };
}

function summarisePeer({ rank, channel: { gone }, settled, endpoint }: Peer): PeerSummary {
  const rails = endpoint.lanes.map((lane) => {
    const inUse = endpoint.send.includes(lane) ? 'up' : 'standby';
    const state = lane.down ? 'down' : lane.suspect ? 'silent' : inUse;
    return { name: lane.name, state, inFlightBytes: lane.inFlightBytes, lastError: lane.lastError } as const;
  });
  return { rank, gone: gone?.message, settled, rails };
}

export function formatSnapshot({ rank, pending, unexpected, peers }: Snapshot): string {
  return [
    `rank ${rank}`,
    ...section(
      'pending',
      pending,
      (item) => `${item.kind} ${item.kind === 'send' ? 'to' : 'from'} ${describe(item)}`,
    ),
    ...section('unexpected', unexpected, (item) => `from ${describe(item)}`),
    ...section('peers', peers, describePeer),
  ].join('\n');
}

function section<T>(title: string, items: readonly T[], line: (item: T) => string): string[] {
  const rest = items.length > LISTED ? [`    and ${items.length - LISTED} more`] : [];
  return [
    `  ${title}: ${items.length}`,
    ...items.slice(0, LISTED).map((item) => `    ${line(item)}`),
    ...rest,
  ];
}

function describe({ peer, tag, bytes, label }: MessageSummary): string {
  return `${peer === ANY_SOURCE ? 'any rank' : `rank ${peer}`}, ${tag === ANY_TAG ? 'any tag' : `tag ${tag}`}, ${bytes} bytes, in ${label}`;
}

function describePeer({ rank, gone, rails }: PeerSummary): string {
  const states = rails.map(({ name, state, inFlightBytes, lastError }) => {
    const detail =
      state === 'down'
        ? ` (${lastError})`
        : inFlightBytes > 0
          ? ` (${inFlightBytes} bytes unacknowledged)`
          : '';
    return `${name} ${state}${detail}`;
  });
  return `rank ${rank}: ${gone ?? states.join(', ')}`;
}
