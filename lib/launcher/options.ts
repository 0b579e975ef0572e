import type { HostEntry } from './plan/hosts.js';

/** One program of a job, and the flags that belong to it. */
export interface Program {
  readonly command: readonly string[];
  readonly count?: number;
  readonly perHost?: number;
  readonly hosts?: readonly HostEntry[];
  /** Absolute. */
  readonly directory: string;
  readonly env: Record<string, string>;
}

export interface InspectOptions {
  readonly rank: number;
  /** On the rank's loopback. 0 is any that is free. */
  readonly port: number;
}

export interface JobOptions {
  readonly programs: readonly Program[];
  /** The HAWSER_ variables that every rank gets. */
  readonly variables: Record<string, string>;
  readonly hostfile?: string;
  readonly mapBy: 'slot' | 'node';
  /** From --map-by ppr:N:node. Unlike a program's `perHost`, it counts the ranks of every program. */
  readonly ranksPerHost?: number;
  /** From --map-by PE=N. */
  readonly coresPerRank?: number;
  readonly bindTo?: 'core' | 'none';
  readonly rsh?: string;
  readonly remoteHawser?: string;
  readonly hostTimeoutSeconds?: number;
  readonly tagOutput: boolean;
  readonly outputDirectory?: string;
  readonly timeoutSeconds?: number;
  readonly graceSeconds?: number;
  readonly maxRestarts: number;
  readonly inspect?: InspectOptions;
}
