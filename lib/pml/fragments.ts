import type { Span } from '../../btl/btl.js';
import { NO_BYTES } from '../base/bytes.js';
import type { Linked } from '../base/chain.js';

/** In place of a payload that was not packed, since its rail is full. */
export const NO_ROOM: Span = { bytes: NO_BYTES, offset: 0, length: 0 };

/** A long message, as the source of its fragments. */
export interface FragmentSource {
  readonly id: number;
  /** The payload of the next frame, or NO_ROOM. Undefined once the message is over or its buffer is gone. */
  read(offset: number, length: number): Span | undefined;
}

/** A range of a long message that is yet to be sent as fragments. */
export interface Body extends Linked<Body> {
  readonly source: FragmentSource;
  offset: number;
  readonly end: number;
}
