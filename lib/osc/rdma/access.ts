import type { Opcode } from '../../../btl/one-sided.js';
import type { Linked } from '../../base/chain.js';
import { type Convertor, convertorOf } from '../../data/convertor.js';
import type { Fetch } from '../route.js';
import type { Tally } from '../tally.js';

/** Where a read goes that is made only for its place in the order. */
export const NOWHERE: Convertor = convertorOf(new Uint8Array(1));

/** A route, as its accesses see it. */
export interface Origin {
  /** @param result The bytes of its last request, if those were staged. They are good during the call. */
  finished(access: Access, result: Uint8Array | undefined, at: number): void;
  /** Their link has failed. Any of them may have been done, in whole or in part. */
  takeBack(accesses: readonly Access[], reason: string): void;
}

/** A put, a get or a run of atomic updates, from its call until it is complete. */
export class Access implements Linked<Access> {
  previous: Access | undefined = undefined;
  next: Access | undefined = undefined;
  /** How much of `length` has been posted. */
  posted: number = 0;
  /** Its buffer was transferred or shrunk before it was done with. */
  detached: boolean = false;
  /** Set while the adapter may use its buffer in place. */
  unpin: (() => void) | undefined = undefined;
  fetch: Fetch | undefined = undefined;

  /** @param length Of its range in the target's part. */
  constructor(
    readonly origin: Origin,
    readonly opcode: Opcode,
    public data: Convertor,
    readonly key: Uint8Array,
    readonly offset: number,
    readonly length: number,
    readonly tally: Tally,
  ) {
    tally.begin();
  }
}
