// The contract between a transport (BTL) and the layers above it.
import type { Poller } from '../lib/base/poller.js';
import type { Timers } from '../lib/base/timers.js';
import type { SettingsTable, ValuesOf } from '../lib/settings/setting.js';
import type { Settings } from '../lib/settings/table.js';

/** Rises with each change here that could break a module. */
export const BTL_VERSION = 1;

/** A frame is a header of this many 32-bit words, which a BTL never interprets, and a payload. */
export const HEADER_WORDS = 11;
export const HEADER_BYTES = HEADER_WORDS * 4;
/** No rail's max send size is below this, so every control frame fits. */
export const MIN_SEND_SIZE = 2048;
export const MAX_KEY_BYTES = 32;

/** What a rail can do. Code above branches on this, never on a transport's name. Sizes count payload bytes. */
export interface BtlRecord {
  /** The longest message sent without waiting for its receive. At most `maxSendSize`. */
  readonly eagerLimit: number;
  readonly maxSendSize: number;
  /** Bytes at the start of a long message that go as fragments before RDMA takes over. */
  readonly rdmaOffset: number;
  /** A power of two that each RDMA chunk's length, and its offset in the receiving buffer, is a multiple of. */
  readonly rdmaAlignment: number;
  readonly minRdmaSize: number;
  readonly maxRdmaSize: number;
  readonly latencyUs: number;
  /** In 10^6 bytes a second. */
  readonly bandwidthMBps: number;
  /** Rails of the highest exclusivity that is up carry the traffic, and the rest stand by. */
  readonly exclusivity: number;
  readonly put: boolean;
  readonly get: boolean;
  /** This CPU does a put or get inside the call, so a get may write to any buffer. */
  readonly cpuCopies: boolean;
  /** Frames may be lost, repeated or reordered. */
  readonly needsAck: boolean;
  /** Bytes may be damaged. */
  readonly needsChecksum: boolean;
  /** How long it goes on trying a silent path, before it fails a put or get itself. */
  readonly retryMs?: number;
  /** Connecting takes scarce resources, so as a standby it is left alone until it is needed. */
  readonly dormant?: boolean;
  /** Where this is the best rail, windows put and get as one-sided.ts describes. */
  readonly oneSided?: boolean;
}

/** The part of a record that says that a rail carries frames alone. */
export const NO_RDMA = {
  put: false,
  get: false,
  cpuCopies: false,
  rdmaOffset: 0,
  rdmaAlignment: 1,
  minRdmaSize: 0,
  maxRdmaSize: 0,
} as const;

/** Memory that the peer may read or write over one rail. */
export interface Region {
  /** Tells the far end of this rail where the region is, and any other rail refuses it. At most MAX_KEY_BYTES. */
  readonly key: Uint8Array;
  /** After true, no write can land. False while one is under way: call again. A key to read by may outlive this. */
  close(): boolean;
  /** A put by this key has failed, and may still be on its way. Call before `close`. */
  abandon?(): void;
  /** Where the peer's CPU does a put: whether it has yet to begin one. */
  untouched?(): boolean;
}

/** A put or get in flight. */
export interface Transfer {
  /** Abandons it. On return it writes no more local memory, and its callback never runs. */
  cancel(): void;
}

/** One end of a put or get, in this process. */
export interface Span {
  readonly bytes: Uint8Array;
  readonly offset: number;
  readonly length: number;
  /** Set if it is a piece of a message that takes the first so many of `bytes`, which a rail may register at one go. */
  readonly messageLength?: number;
}

export const enum Commit {
  Now,
  /** More frames are likely to follow, so the rail may coalesce it with them until `flush`, or briefly without one. */
  Soon,

  /** Now, and the payload stays as it is while the peer still needs it, so the rail may read it later. */
  Lent,
  /** As Soon within a long run of frames, and otherwise Now. */
  Streamed,
}

/** The writing end of a rail. A frame's header is built in the rail's own memory. */
export interface Outlet {
  /** Good from `reserve` to `commit`. */
  readonly words: Int32Array;
  /**
   * Makes room for a frame with this payload, and gives the index of its header in `words`. `commit` must follow at once.
   * Negative when the rail is full, connecting or down: the sink hears `railReady` when it is worth trying again.
   * The first call starts the connection.
   */
  reserve(payload: Uint8Array, offset: number, length: number): number;
  /**
   * Where the next frame's payload will lie, so that it can be built there and then given to `reserve`, which will succeed and
   * copy nothing. Undefined is a refusal, as by `reserve`. Without this method, payloads are built elsewhere.
   */
  nextPayload?(length: number): Span | undefined;
  /** From here on the frame leaves with no further call, and the payload is the caller's again. True if a `flush` would hasten it. */
  commit(how: Commit): boolean;
}

/**
 * One path to one peer. It connects on first use, and after that mends itself.
 * Frames on a rail normally arrive in order. A rail never calls its sink, or a callback, from inside these methods.
 */
export interface Rail {
  readonly btl: string;
  /** The local interface or adapter. */
  readonly device: string;
  readonly peerDevice?: string;
  readonly peer: number;
  readonly record: BtlRecord;
  readonly outlet: Outlet;
  /** Set where frames are lost only with a connection: how many it has lost. */
  readonly resets?: number;

  /** Sends what is being coalesced. */
  flush(): void;

  /** False if copying `span` as fragments would take less time than registering it. Ask once for a message. */
  registrationPays?(span: Span): boolean;
  /**
   * Lets the peer get from `span`, or put to it. Undefined when the rail cannot just now, as past a locked-memory limit.
   * The caller opens for writing only memory that stays valid until the region closes.
   * A rail needs this, `put` and `get` only as far as its record offers them.
   */
  expose?(span: Span, access: 'read' | 'write'): Region | undefined;
  /**
   * Writes `span` to the peer's region, `keyOffset` bytes in. Undefined when the rail cannot just now.
   * `done(true)` means that the bytes are in place. The key comes from the wire, so it is checked.
   */
  put?(span: Span, key: Uint8Array, keyOffset: number, done: (ok: boolean) => void): Transfer | undefined;
  /** Reads into `span`, as `put` writes. Unless `cpuCopies` is set, the span stays valid until the end. */
  get?(span: Span, key: Uint8Array, keyOffset: number, done: (ok: boolean) => void): Transfer | undefined;
}

/** Where a BTL reports, from `poll`, a descriptor's handler or a timer. A sink may call rail methods. */
export interface RailSink {
  /**
   * A frame: its header at `words[at]`, its payload at `bytes[offset]`. Both are valid during the call only.
   * False says that nothing waits for the next frame, which a rail that can keep it at no cost may leave for the next poll.
   */
  receive(
    rail: Rail,
    words: Int32Array,
    at: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
  ): boolean;
  /**
   * Where a frame's payload belongs, if the rail may read it straight to there, and then `receive` it from there. The header
   * must be known to be undamaged. The answer holds until the rail returns to its caller: ask again for each later read,
   * and drop the frame if the answer has become undefined.
   */
  placeOf(rail: Rail, words: Int32Array, at: number, length: number): Span | undefined;
  railReady(rail: Rail): void;
  /** The kernel or the adapter says so; a silent peer is not a failure. Accepted frames may be lost. May repeat. */
  railDown(rail: Rail, reason: string): void;
  /** Follows `railDown` once the rail works again. */
  railUp(rail: Rail): void;
}

type NoSettings = Record<never, never>;

/** What a rank publishes, as JSON. Keep it short: PMI carries about 500 bytes a request. */
export interface Card {
  /** The host name, for messages and for grouping ranks. */
  readonly host: string;
  /** Equal for ranks that share a kernel, a host name and a network namespace. */
  readonly hostId: string;
  readonly incarnation: number;
  /** Each BTL's `address`, by name. */
  readonly addresses: Readonly<Record<string, unknown>>;
}

/** What a transport is given. `Own` is its module's table of settings. */
export interface BtlContext<Own extends SettingsTable = NoSettings> {
  readonly rank: number;
  readonly size: number;
  /** How often this rank has been restarted. */
  readonly incarnation: number;
  readonly host: string;
  readonly hostId: string;
  readonly settings: Settings & ValuesOf<Own>;
  readonly poller: Poller;
  readonly timers: Timers;
  /**
   * Set on a connection, whose peer is not trusted: it may reach no memory but its own messages', and its card may
   * hold anything. A process then has many contexts, all with the same `poller` and `timers`.
   */
  readonly guarded?: boolean;
  /** The job's secret, without which no peer may be heard. This and `cardOf` work from `start` on. */
  secret(): Uint8Array;
  /** The newest card known for a peer. */
  cardOf(peer: number): Card;
  /** One line on stderr. */
  warn(message: string): void;
}

/** An open transport. */
export interface Btl {
  readonly name: string;
  /** How peers reach this rank. Goes on its card. */
  readonly address: unknown;
  /** What is polled in its place, where the transports of a process's contexts have that in common. */
  readonly shared?: Pick<Btl, 'poll' | 'arm' | 'disarm'>;
  /** Begins to accept peers. */
  start(sink: RailSink): void;
  /** The rails to a peer, none if it is out of reach. The same objects each time, and nothing connects yet. */
  railsTo(peer: number): readonly Rail[];
  /**
   * Closes the rails to a peer that has left or restarted, reporting nothing and cancelling their transfers.
   * `railsTo` then builds new ones from the peer's card. A connection from an incarnation other than the card's,
   * or meant for another incarnation of this rank, is not used.
   */
  forget(peer: number): void;
  /** Reports what has happened without blocking, and counts it. Runs in the spin loop, so it must be cheap. */
  poll(): number;
  /**
   * Asks for the poller to be woken by the next event. False if one is waiting already.
   * An event of that very instant may be missed, so the engine asks again shortly, without `disarm`, before it sleeps long.
   */
  arm(): boolean;
  disarm(): void;
  close(): void;
}

/** What `hawser info` shows for a transport. */
export interface BtlReport {
  /** Why the transport is unusable, with the cure. Undefined when it works. */
  readonly unusable?: string;
  readonly devices: readonly {
    readonly name: string;
    readonly record: BtlRecord;
    /** Addresses, ports, GIDs, MTU and the like. */
    readonly details: Readonly<Record<string, string | number | boolean | readonly string[]>>;
  }[];
  /** What holds it back, each with its cure. */
  readonly problems: readonly { readonly problem: string; readonly cure: string }[];
}

/** A kind of transport: self, sm, tcp, verbs, or the default export of a module that `--btl` names. */
export interface BtlModule<Own extends SettingsTable = NoSettings> {
  /** The contract that it was written for. Write the number, since BTL_VERSION is that of whichever Hawser loads it. */
  readonly version: typeof BTL_VERSION;
  /** Small letters and digits. Its transport and its rails bear the same. */
  readonly name: string;
  /** Settings that Hawser lacks. Each key begins with the name: `fooSize` is `--foo-size` and `HAWSER_FOO_SIZE`. */
  readonly settings?: Own;
  /** It honours a context's `guarded`. Otherwise it serves jobs alone, and no connection. */
  readonly guarded?: boolean;
  /** Throws HAWSER_TRANSPORT_UNAVAILABLE, saying why and what to do, when it cannot run here. */
  open(context: BtlContext<Own>): Btl;
  describe(settings: Settings & ValuesOf<Own>): BtlReport;
}
