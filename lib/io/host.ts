// What the calls on files need of the process, which the runtime provides.
import type { Poller } from '../base/poller.js';

/** The log's place for one outcome, which the disk decides at no fixed point of the program. */
export interface Entry {
  /** What an earlier incarnation recorded. */
  readonly recorded: string | undefined;
  record(text: string): void;
}

export interface Log {
  /** Counts as a call of the program's. */
  reserve(call: string): Entry;
  /** Ends the job. */
  fail(message: string): never;
}

export interface Host {
  readonly poller: Poller;
  /** Under --recover. */
  readonly log: Log | undefined;
}

let source: () => Host;

export function provideHost(provider: () => Host): void {
  source = provider;
}

export function currentHost(): Host {
  return source();
}
