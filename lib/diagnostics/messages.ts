// What a rank tells its launcher, as JSON. Ranks are the world's.

/** An operation that is not done, or a message that no receive has taken. Alike ones are counted. */
export interface Entry {
  /** The last three are a window's: this rank's accesses to the peer, the peer's to this rank, and the peer's lock. */
  readonly kind: 'send' | 'recv' | 'probe' | 'message' | 'access' | 'service' | 'lock';
  readonly peer: number;
  readonly context: number;
  readonly tag: number;
  /** An unmatched receive's is the room in its buffer, or 0 if it has none. */
  readonly length: number;
  /** The communicator's name. */
  readonly label: string;
  /** The collective that it is part of, if any. Then `tag` numbers the call, from 0. */
  readonly collective: string | undefined;
  readonly signature: number;
  /** A receive that has met its message, and waits only for the bytes. */
  readonly matched: boolean;
  readonly count: number;
  /** The program's lines that started it, under --call-sites. */
  readonly lines?: readonly string[];
}

/** The queue of one part's lock, which is not empty. */
export interface LockReport {
  readonly context: number;
  readonly label: string;
  readonly target: number;
  readonly exclusive: boolean;
  readonly holders: readonly number[];
  readonly waiters: readonly number[];
}

export interface RankStats {
  readonly waitMs: number;
  readonly elapsedMs: number;
  readonly windowPuts: number;
  readonly windowGets: number;
  readonly windowAtomics: number;
  readonly windowLocks: number;
  readonly retransmits: number;
  readonly checksumFailures: number;
  readonly duplicates: number;
  readonly failovers: number;
  readonly restarts: number;
  readonly loggedEvents: number;
  readonly logBytes: number;
  readonly rails: readonly {
    readonly btl: string;
    readonly device: string;
    readonly state: 'up' | 'down';
    readonly bytesSent: number;
    readonly bytesReceived: number;
  }[];
}

export interface RankReport {
  readonly pending: readonly Entry[];
  readonly unexpected: readonly Entry[];
  /** How many operations and messages the lists leave out. */
  readonly omitted: number;
  /** Peers to which every rail is down. */
  readonly cutOff: readonly { readonly peer: number; readonly reason: string }[];
  readonly locks: readonly LockReport[];
  /** How many messages and accesses the rank has made so far. */
  readonly sends: number;
}

export type AccessKind = 'put' | 'get' | 'accumulate' | 'fetch' | 'flush' | 'lock' | 'unlock';

/** Times are nanoseconds on the host's monotonic clock. */
export interface Slice {
  readonly kind: 'send' | 'recv' | 'probe' | AccessKind;
  start: number;
  end: number;
  /** Operations that overlap have different lanes. */
  readonly lane: number;
  peer: number;
  tag: number;
  /** In a window, in elements. */
  readonly offset?: number;
  length: number;
  readonly label: string;
  readonly collective: string | undefined;
  /** Equal for a send and its receive. Absent if no message was sent or taken. */
  message: string | undefined;
  /** An error's code, or "unfinished". */
  outcome: string | undefined;
}

export interface Mark {
  readonly kind: 'mark';
  readonly start: number;
  readonly name: string;
  readonly details: Readonly<Record<string, string | number>>;
}

export type TraceEvent = Slice | Mark;

/** Operations past this many at once share one more lane, on which they have no length. */
export const LANES = 32;

export interface TraceBatch {
  readonly type: 'trace';
  readonly sentAt: number;
  readonly events: readonly TraceEvent[];
  /** Operations under way. They go into the trace if no later batch comes. */
  readonly unfinished: readonly Slice[];
}

export type DiagnosticMessage =
  | { readonly type: 'report'; readonly report: RankReport }
  | { readonly type: 'stats'; readonly stats: RankStats }
  | TraceBatch;

export function nanoseconds(): number {
  const [seconds, rest] = process.hrtime();
  return seconds * 1e9 + rest;
}
