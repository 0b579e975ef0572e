import type { Slab } from '../base/slab.js';
import type { Timers } from '../base/timers.js';
import type { Boards } from '../board/boards.js';
import type { ConvertorCache } from '../data/convertor-cache.js';
import type { Choices } from '../engine/choices.js';
import type { Engine } from '../engine/engine.js';
import type { Counters } from '../pml/counters.js';
import type { Pml, PmlTap } from '../pml/pml.js';
import type { CallSites } from './call-sites.js';

/** What two ranks can do with each other's memory. */
export enum Sharing {
  None,
  /** Map it, though what Hawser moves between them must take their rails. */
  Mapping,
  Access,
}

export interface Closable {
  free(): void;
}

/** One rank's layers, as its communicators see them. */
export interface Stack {
  /** In the world. */
  readonly rank: number;
  readonly size: number;
  readonly pml: Pml;
  readonly tap: PmlTap;
  /** Undefined where collectives must use messages. */
  readonly boards: Boards | undefined;
  /** Set if the other rank is no member of a job, but the far end of a connection, and is not trusted. */
  readonly connection: Closable | undefined;
  readonly counters: Counters;
  readonly engine: Engine;
  readonly choices: Choices;
  readonly convertors: ConvertorCache;
  /** Takes back the bytes of a value that has been decoded. */
  readonly slab: Slab;
  readonly timers: Timers;
  /** Makes every send of the program's synchronous, to expose code that relies on buffering. */
  readonly synchronousSends: boolean;
  /** For each rank of the world, the number of the host on which it was first started. */
  hostMap(): readonly number[];
  sharingWith(rank: number): Sharing;
  /** One line for the user. */
  warn(message: string): void;
  /** Whether this rank may be run again, and must then send the same messages. */
  readonly replayable: boolean;
  /** If so, must hear of each collective call, whose messages are sent at no fixed point of the program. */
  readonly countCollective: (() => void) | undefined;
  /** Undefined without --call-sites. */
  readonly sites: CallSites | undefined;
  /** Whether an operator of the program's runs, which may be in the middle of progress. A thread's stacks share it. */
  readonly operator: { running: boolean };
  /** The program's requests whose outcome it has yet to take. */
  activeRequests: number;
  /** Why a buffered send, long since reported complete, did not arrive. Finalize fails with it. */
  lostSend: Error | undefined;
  /** Set by finalize, after which every call is refused. */
  finalized: boolean;
}
