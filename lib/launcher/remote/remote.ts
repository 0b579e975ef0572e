import type { Reaper } from '../agent/reaper.js';
import type { FromAgent, ToAgent } from '../messages.js';
import type { JobOptions } from '../options.js';
import type { Host } from '../plan/placement.js';

/** The agents that one command has started on other hosts. */
export interface Remote {
  /** To one of its hosts, or to all. */
  send(message: ToAgent, data?: Buffer, host?: Host): void;
  /** Gives up the hosts whose agents have not started, or all. */
  abandon(which: 'unstarted' | 'all'): void;
  /** Resolves once the agents have cleaned up, or have been given up. */
  finish(endedWell: boolean): Promise<void>;
}

export interface RemoteContext {
  readonly options: JobOptions;
  readonly reaper: Reaper;
  readonly recover: boolean;
  report(host: Host, message: FromAgent, data?: Buffer): void;
  /** Nothing is reported from the host after this. The reason completes a sentence about it. */
  lost(host: Host, reason: string, wasRunning: boolean): void;
}
