/**
 * What whoever started the job offers. An implementation watches its descriptors with the rank's poller,
 * so that it works while the event loop is stopped. Failures are HAWSER_BOOTSTRAP.
 */
export interface Bootstrap {
  /** hawser, pmi, pmix or singleton. */
  readonly name: string;
  readonly rank: number;
  readonly size: number;
  /** How often this rank has been restarted. */
  readonly incarnation: number;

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
  /** Has every rank ended, with a status that is not 0. The caller exits afterwards. */
  abort(code: number): void;
  close(): void;
}

export interface JobListener {
  /** The rank has finalized or exited with status 0. */
  peerLeft(rank: number): void;
  /** The rank's old process is dead, and `lookup` gives its new card. */
  peerRestarted(rank: number): void;
}
