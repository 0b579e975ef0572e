import type { Data } from '../data/convertor.js';
import { Strided } from '../data/strided.js';
import { ANY_TAG } from '../pml/pml.js';
import { NO_RANK } from './checks.js';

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

export function emptyStatus(): Status {
  return { source: NO_RANK, tag: ANY_TAG, bytes: 0, count: 0 };
}

export function elementSize(data: Data): number {
  return (
    (data as Uint8Array).BYTES_PER_ELEMENT ?? (data instanceof Strided ? data.array.BYTES_PER_ELEMENT : 1)
  );
}
