/** How long ranks get between SIGTERM and their end once the job has failed. */
export const FAILURE_GRACE_MS = 750;

/**
 * What whoever started the job offers. An implementation watches its descriptors with the rank's poller,
 * so that it works while the event loop is stopped. Failures are HAWSER_BOOTSTRAP.
 */
export interface Bootstrap {
  /** hawser, pmi, pmix, HAWSER_ROOT or singleton. */
  readonly name: string;
  readonly rank: number;
  readonly size: number;
  /** How often this rank has been restarted. */
  readonly incarnation: number;
  /** Only `hawser run` offers this. */
  readonly diagnostics?: DiagnosticsLink;
  /** Only `hawser run` offers this. */
  readonly stop?: StopLink;
  /** Only `hawser run --recover` offers this. It works after the first fence. */
  readonly recovery?: RecoveryLink;

  /** Offers this rank's card, once, before the first fence. */
  publish(card: string): void;
  /** Calls back, from the poller or at once, when every rank has reached this fence. */
  fence(done: (error?: Error) => void): void;
  /** A rank's newest card. Blocks if it must ask. This and the two below work after the first fence. */
  lookup(rank: number): string;
  secret(): Uint8Array;
  /** For each rank, the number of the host on which it was first started. */
  hostMap(): readonly number[];

  /** Sets who hears news of other ranks, where the launcher gives any. */
  listen(listener: JobListener): void;
  /**
   * Says that this rank owes nothing more, and calls back when it may go. That is at once if the launcher
   * tells the others. Otherwise, or if a peer may need this rank's log, it is when every rank has left.
   */
  leave(done: () => void): void;
  /** Has the launcher print a line of Hawser's own, which then does not count as the rank's output in a replay. */
  warn?(line: string): void;
  /** Has every rank ended, with a status that is not 0. The caller exits afterwards. */
  abort(code: number): void;
  close(): void;
}

export interface JobListener {
  /** The rank has finalized or exited with status 0. */
  peerLeft(rank: number): void;
  /** The rank's old process is dead, and `lookup` gives its new card. */
  peerRestarted(rank: number): void;
  /** Under --recover: the rank has been killed, and `peerRestarted` will follow. */
  peerRestarting?(rank: number): void;
  /** Under --recover: the rank has called `leave` and sends nothing new. `peerRestarted` takes that back. */
  peerLeaving?(rank: number): void;
}

/** Carries hang reports, counters and traces to the launcher. */
export interface DiagnosticsLink {
  /** Any JSON, in order. Blocks while the link is full, and works inside an exit handler. */
  send(message: unknown): void;
  /** The handler runs from the poller. */
  onReportRequest(handler: () => void): void;
}

/** What a rank and its launcher tell each other of `stopRequested`. */
export interface StopLink {
  /** The launcher was signalled before this rank joined. */
  readonly requested: boolean;
  /** The program has made its first call. */
  asking(): void;
  /** The program has had its first true answer. */
  stopping(): void;
}

/** What outlives a rank. The blocking calls run no handlers, so they are safe inside one. */
export interface RecoveryLink {
  /** A private folder on this host, the same for all the job's ranks here. The launcher removes it. */
  readonly scratchDirectory: string;
  /** The job's private folder under --checkpoint-dir, else the scratch folder. The launcher removes it. */
  readonly checkpointDirectory: string;
  /** The name in this rank's last `commit`. A file that was never committed counts for nothing. */
  readonly checkpoint: string | undefined;
  /** The batches that earlier incarnations appended before `restored`, in order. */
  readonly setupEvents: readonly Uint8Array[];
  /** Those that they appended after the last `commit`, or after `restored` if there was none. */
  readonly laterEvents: readonly Uint8Array[];

  /**
   * Adds a batch of events, whole or not at all. Output written after this call is not printed until the batch
   * is stored. On the launcher's host it is stored on return. Throws HAWSER_STORAGE.
   */
  append(batch: Uint8Array): void;
  /** Blocks until every batch is stored. Free on the launcher's host. */
  flush(): void;
  /** Ends set-up, in every incarnation: output and stdin move on to the last checkpoint's offsets. Blocks. */
  restored(): void;
  /**
   * Makes a finished file this rank's checkpoint, with the present offsets of its output and stdin,
   * and drops `laterEvents`, all in one step. Blocks. Only afterwards may anything older be freed.
   * Throws HAWSER_INVALID_STATE, with nothing changed, if the offset of stdin cannot be known.
   */
  commit(name: string): void;
}
