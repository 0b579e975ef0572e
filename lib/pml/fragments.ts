import type { Span } from '../../btl/btl.js';
import type { Linked } from '../base/chain.js';

/** A long message, as the source of its fragments. */
export interface FragmentSource {
  readonly id: number;
  /** Undefined once the message is over or its buffer is gone. */
  read(offset: number, length: number): Span | undefined;
}

/** A range of a long message that is yet to be sent as fragments. */
export interface Body extends Linked<Body> {
  readonly source: FragmentSource;
  offset: number;
  readonly end: number;
}
