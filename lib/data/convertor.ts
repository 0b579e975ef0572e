import type { Strided } from './strided.js';
import type { TypedArray } from './typed-array.js';

/** What can be sent, or received into. */
export type Data = TypedArray | DataView | ArrayBuffer | SharedArrayBuffer | Strided;

/** The most parts that an envelope can list. */
export const MAX_PARTS = 240;

/** Separate arrays sent as one message, without joining them. A receive with no buffer gets them apart again. */
export class Parts {
  constructor(readonly arrays: readonly Uint8Array[]) {}
}

export type Payload = Data | Parts;
