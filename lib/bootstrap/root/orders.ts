// What a rank's main thread and its watch thread say to each other.
import type { MessagePort } from 'node:worker_threads';
import type { Place } from './place.js';
import type { Entries, Patience } from './protocol.js';

export interface WatchData {
  readonly place: Place;
  readonly patience: Patience;
  readonly entries: Entries;
  readonly port: MessagePort;
  /** A pipe that gets a byte for each piece of news, since a blocking call hears no port. */
  readonly doorbell: number;
}

export type Order = { readonly type: 'leave' } | { readonly type: 'abort'; readonly code: number };

/** `failed` comes only before `formed`, or in answer to `abort`. At any other time the thread ends the process. */
export type News =
  | { readonly type: 'formed'; readonly entries: readonly Entries[] }
  | { readonly type: 'released' }
  | { readonly type: 'failed'; readonly reason: string };
