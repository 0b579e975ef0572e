import { NO_RANK } from '../comm/checks.js';
import { ANY_TAG } from '../pml/pml.js';

/** What a completed operation moved. */
export interface Status {
  /** The rank that sent the message. */
  source: number;
  /** The message's tag. */
  tag: number;
  /** The message's length. */
  bytes: number;
  /** Its length in whole elements of the buffer. */
  count: number;
}

/** What a probe found. */
export type ProbeStatus = Omit<Status, 'count'>;

/** A value, and the message that brought it. */
export interface Received<T> {
  /** A copy of what was sent. */
  value: T;
  /** The sender's rank. */
  source: number;
  /** The message's tag. */
  tag: number;
}

/** A new array, and the message that filled it. */
export interface ReceivedArray<T> {
  /** The whole message. It owns its buffer. */
  array: T;
  /** The sender's rank. */
  source: number;
  /** The message's tag. */
  tag: number;
}

export function statusOf(source: number, tag: number, bytes: number, elementBytes: number): Status {
  // A division takes as long as matching the message.
  const count =
    bytes <= 0x3fffffff ? bytes >> (31 - Math.clz32(elementBytes)) : Math.floor(bytes / elementBytes);
  return { source, tag, bytes, count };
}

export function emptyStatus(): Status {
  return statusOf(NO_RANK, ANY_TAG, 0, 1);
}
