// What the launcher and the agent on each host say to each other.
import type { EventFiles, FromRank, ToRank } from '../bootstrap/link-messages.js';

export type Stream = 'stdout' | 'stderr';

export interface AgentSetup {
  /** Names the job's folders. */
  jobId: string;
  size: number;
  recover: boolean;
  /** A batch system may signal the agent, and will end it in its own time. */
  scheduled: boolean;
  /** The job's own folder under --checkpoint-dir. */
  checkpointDirectory?: string;
}

/** How much of its host a rank is pinned to. Slurm's CPUs are hardware threads. */
export interface Binding {
  count: number;
  unit: 'core' | 'cpu';
}

export interface RankSpec {
  rank: number;
  incarnation: number;
  /** Its place among the ranks on this host. */
  localRank: number;
  localSize: number;
  binding?: Binding;
  command: readonly string[];
  directory: string;
  env: Record<string, string>;
  stdin: 'none' | 'inherit' | 'feed';
  eventFiles?: EventFiles;
  /** If set, it waits for a debugger on this port of its loopback. */
  inspectPort?: number;
}

export type ToAgent =
  | { type: 'setup'; setup: AgentSetup }
  | { type: 'start'; spec: RankSpec }
  /** For those of the ranks that are on the agent's host. */
  | { type: 'tell'; ranks: [first: number, last: number][]; message: ToRank }
  | { type: 'signal'; signal: NodeJS.Signals }
  /** Stops or resumes reading the ranks' output. */
  | { type: 'throttle'; paused: boolean }
  /** Bytes for rank 0, answered by `inputTaken`. No bytes mean the end. */
  | { type: 'input'; incarnation: number }
  /** After a job that did not end well, the agent also hunts down children that left their process group. */
  | { type: 'finish'; endedWell: boolean };

export interface RankExit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export type FromAgent =
  | { type: 'heartbeat' }
  /** The agent has had a signal from the batch system, and has passed it to its ranks. */
  | { type: 'signalled'; signal: 'SIGUSR1' | 'SIGTERM' }
  | { type: 'failed'; reason: string; status: number }
  | { type: 'started'; rank: number; pid: number }
  | { type: 'output'; rank: number; stream: Stream }
  | { type: 'said'; rank: number; message: FromRank }
  | { type: 'inputTaken' }
  /** Follows everything that the rank wrote and said. Its processes are dead. */
  | { type: 'exited'; rank: number; exit: RankExit };

export type Report = (message: FromAgent, data?: Buffer) => void;
