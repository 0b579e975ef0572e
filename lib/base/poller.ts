export const READABLE = 1;
export const WRITABLE = 4;

/**
 * Every descriptor that a rank waits on, in one level-triggered epoll set, so that the same handlers
 * run inside a blocking call and from the event loop.
 */
export interface Poller {
  /** Adds `fd`, or changes its events and handler. Errors and hang-ups also call the handler. */
  watch(fd: number, events: number, handler: (events: number) => void): void;
  /** Call before closing `fd`. Its handler does not run again, even for an event already collected. */
  unwatch(fd: number): void;
  /** Runs the handlers of ready descriptors and counts them. 0 does not block, and Infinity has no limit. */
  wait(timeoutMs: number): number;
  /** Has the event loop call `wake` whenever a descriptor is ready. */
  attach(wake: () => void): void;
  /** Whether the attachment keeps the process alive. It starts as false. */
  keepAlive(wanted: boolean): void;
  close(): void;
}
