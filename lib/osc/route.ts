import type { Convertor } from '../data/convertor.js';
import { Operation } from '../pml/operation.js';

/** An atomic update that gives the value before. */
export class Fetch extends Operation {
  value: number | bigint = 0;
}

/**
 * How this rank's accesses reach one target. Arguments are already checked, offsets are in bytes, and no buffer is empty.
 * `data` of at most SHORT_BYTES is good only during the call. Nothing throws: a failure is the next flush's.
 */
export interface Route {
  put(data: Convertor, offset: number): void;
  get(into: Convertor, offset: number): void;
  accumulate(data: Convertor, offset: number, op: number): void;
  /** Its operands are in the window's `Operands`, during the call. It keeps its order with accumulates. */
  fetch(offset: number, op: number): Fetch;
  /** Completes when every access so far has, at both ends. DONE if there is nothing to wait for or to report. */
  flush(): Operation;
  lock(exclusive: boolean): Operation;
  /** Flushes, and gives up the lock, or the wait for it. */
  unlock(): Operation;
  /** The window has been freed, or this rank is leaving. What has been started may still leave. */
  close(): void;
}
