// What a rank and `hawser run` say to each other. The host's agent answers `hello` and `nudge`, and relays the rest.

/** Holds `SOCKET:TOKEN`: the agent's abstract socket, and the token that stands for one incarnation of one rank. */
export const LINK_VARIABLE = 'HAWSER_LINK';

export type FromRank =
  | { type: 'hello'; token: string; pid: number }
  /** Asks for a `nudge`, to make the link readable again while messages wait in the rank. */
  | { type: 'nudge' }
  | { type: 'fence'; card: string }
  | { type: 'leave' }
  /** The program has run to its end. */
  | { type: 'exiting' }
  /** The program has called `stopRequested`, and has had a true answer. */
  | { type: 'asking' | 'stopping' }
  | { type: 'abort'; code: number }
  | { type: 'warn'; line: string }
  | { type: 'diagnostics'; message: unknown }
  /** Its data is one encoded batch. */
  | { type: 'events' }
  // Each of these is answered by `stored`. The agent fills in how much of stdin the rank has read.
  | { type: 'flush' }
  | { type: 'restored'; inputBuffered: number; inputRead?: number }
  | { type: 'commit'; name: string; inputBuffered: number; inputRead?: number };

export interface Welcome {
  type: 'welcome';
  rank: number;
  size: number;
  incarnation: number;
  stopRequested: boolean;
  recovery?: RecoveryPaths;
}

export interface RecoveryPaths {
  scratchDirectory: string;
  checkpointDirectory: string;
  /** On the launcher's host, the rank appends to its event files itself. */
  eventFiles?: EventFiles;
}

export interface EventFiles {
  setup: string;
  later: string;
}

export type ToRank =
  | Welcome
  /** The token is spent: by a process that is still running, or by one that has ended. */
  | { type: 'refused'; rank: number; inUse: boolean }
  | { type: 'nudge' }
  | { type: 'job'; cards: string[]; secret: string; hostMap: number[] }
  /** Its data is the set-up events and then the later ones. */
  | { type: 'history'; checkpoint?: string; setupBytes: number }
  | { type: 'fenced'; error?: string }
  | { type: 'peerLeft' | 'peerLeaving' | 'peerRestarting'; rank: number }
  | { type: 'peerRestarted'; rank: number; card: string }
  | { type: 'released' }
  | { type: 'report' }
  | { type: 'stored' };
