// What the vprotocol is handed. The runtime gives it files and the launcher, and the simulator gives it memory.
import type { Timers } from '../base/timers.js';
import type { Request } from '../pml/request.js';

/** Keeps a rank's events where they outlive it. */
export interface EventStore {
  /** The batches of earlier incarnations: those from before `restored`, then those since the last checkpoint. */
  readonly setupEvents: readonly Uint8Array[];
  readonly laterEvents: readonly Uint8Array[];
  /** Adds a batch, whole or not at all, ahead of any later output. The memory is the caller's again on return. */
  append(batch: Uint8Array): void;
  /** Blocks until every batch is stored. */
  flush(): void;
  /** Marks the end of set-up. */
  restored(): void;
}

export interface CheckpointStore {
  /** The records of this rank's last checkpoint, if it has one. */
  load(): Iterable<Uint8Array> | undefined;
  /** Replaces the checkpoint and drops the events since set-up, in one step. A record is valid until the next. */
  save(records: Iterable<Uint8Array>): void;
}

/** Room for blocks of the payload log, which need not outlive the process. */
export interface SpillStore {
  write(offset: number, bytes: Uint8Array): void;
  read(offset: number, into: Uint8Array): void;
}

/** What a rank's host provides. */
export interface Lodging {
  /** Most bytes of the payload log to keep in memory. */
  readonly logMemory: number;
  readonly events: EventStore;
  readonly checkpoints: CheckpointStore;
  readonly spill: SpillStore;
  /** The eager limit to a peer, if a restart has moved one of the two to other rails. */
  formerEagerLimit?(peer: number): number | undefined;
  /** Runs `callback` once every microtask has run, and before any timer or I/O callback. */
  afterMicrotasks(callback: () => void): void;
  /** Ends the job. */
  fail(error: Error): never;
}

export interface Surroundings extends Lodging {
  readonly rank: number;
  readonly size: number;
  readonly incarnation: number;
  readonly timers: Timers;
  /** The PML's limit on bytes sent ahead of their receives. */
  readonly credit: number;
  /** The longest message to a peer that could be eager, on the rails of now or of before a restart. */
  eagerLimit(peer: number): number;
  /** Whether the PML has the credit for a message, behind sends of at most `ahead` bytes that may wait for room. */
  hasCredit(peer: number, length: number, ahead: number): boolean;
  /** The receives and probes that wait in the PML. */
  posted(): Request[];
  /** How many requests the program has yet to take the outcome of. */
  activeRequests(): number;
  /** Words to follow a complaint about them. */
  whereActive(): string;
  /** A checksum that can be continued: `seed` is 0 or the sum of what came before. */
  checksum(seed: number, bytes: Uint8Array, offset: number, length: number): number;
}
