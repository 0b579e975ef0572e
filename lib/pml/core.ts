import { type Btl, HEADER_WORDS, type Span } from '../../btl/btl.js';
import { type ErrorCode, HawserError } from '../base/errors.js';
import type { Timers } from '../base/timers.js';
import type { Convertor } from '../data/convertor.js';
import { BufferPool } from './buffer-pool.js';
import { Counters } from './counters.js';
import type { Request } from './pml.js';

/** Everything that a PML needs from outside. It does no I/O and reads no clock of its own. */
export interface PmlOptions {
  readonly rank: number;
  readonly size: number;
  readonly btls: readonly Btl[];
  readonly timers: Timers;
  /** The most eager bytes that a peer may hold unmatched. */
  readonly credit: number;
  readonly giveUpMs: number;
  /** CRC-32C, continued from `seed`, over bytes of any typed array. */
  checksum(seed: number, array: Uint8Array | Int32Array, offset: number, length: number): number;
  /** One line for the user. */
  warn(message: string): void;
  /** Whether a buffer's bytes stay put for as long as it is held. By default none does. */
  isPinned?(buffer: ArrayBufferLike): boolean;
  /** How often a rank, this one included, has been restarted. By default never. */
  incarnationOf?(rank: number): number;
  /** Whether a rank is dead and its next process has yet to join. That is no reason to give up on its rails. */
  isRestarting?(rank: number): boolean;
  /** Where vfrag and message numbers start, the same on every rank. */
  readonly firstSequence?: number;
}

/** How the vprotocol sees inside the PML. Each runs in the middle of progress. */
export interface PmlHooks {
  /**
   * Each envelope, in its sender's order. A result of 0 or more marks a new message, and becomes its stamp.
   * -1 - n marks a repeat of the message stamped n: it completes that message if its sender's death left it
   * unfinished, and is otherwise discarded, with a waiting sender told that it matched.
   */
  admit(peer: number, context: number, tag: number, stamp: number): number;
  /** Does both `admit` and `matched` for a message that this receive would take. False, with nothing changed, if it cannot. */
  matchAtOnce(request: Request, stamp: number): boolean;
  /** A receive or a probe has matched. No acknowledgement of that has left yet. */
  matched(request: Request): void;
}

export interface PmlObserver {
  resent(peer: number, rail: string): void;
  railChanged(peer: number, rail: string, state: 'up' | 'down' | 'silent'): void;
}

/** Has work to do at the end of a pass of progress. */
export interface Serviced {
  scheduled: boolean;
  service(): void;
}

/** What all the parts of one rank's PML share. */
export class Core {
  readonly rank: number;
  readonly timers: Timers;
  readonly counters: Counters = new Counters();
  readonly buffers: BufferPool = new BufferPool();
  /** The header of the frame being sent. Fill it in, and send at once. */
  readonly header: Int32Array = new Int32Array(HEADER_WORDS);
  hooks: PmlHooks | undefined = undefined;
  observer: PmlObserver | undefined = undefined;
  /** This rank has finalized, and takes no more messages. */
  leaving: boolean = false;
  private due: Serviced[] = [];
  private serving: Serviced[] = [];
  private packed: Uint8Array = new Uint8Array(0);

  constructor(readonly options: PmlOptions) {
    this.rank = options.rank;
    this.timers = options.timers;
  }

  get busy(): boolean {
    return this.due.length > 0;
  }

  schedule(item: Serviced): void {
    if (item.scheduled) return;
    item.scheduled = true;
    this.due.push(item);
  }

  /** Serves what was scheduled before this call, and counts it. */
  runScheduled(): number {
    const items = this.due;
    const count = items.length;
    if (count === 0) return 0;
    this.due = this.serving;
    this.serving = items;
    for (let index = 0; index < count; index++) {
      items[index].scheduled = false;
      items[index].service();
    }
    // Popping keeps the array's storage, which setting its length would free.
    while (items.length > 0) items.pop();
    return count;
  }

  /** A range of a message as one run: in place if it is one, else packed, and then good until the next call. */
  gather(convertor: Convertor, offset: number, length: number): Span {
    if (length > 0) {
      const span = convertor.spanAt(offset, length);
      if (span.length === length) return span;
    }
    convertor.pack(offset, this.scratch(length), 0, length);
    return { bytes: this.packed, offset: 0, length };
  }

  scratch(length: number): Uint8Array {
    if (this.packed.length < length) this.packed = new Uint8Array(length);
    return this.packed;
  }

  /** Whether `gather` packed these bytes, and so will overwrite them. */
  isScratch(bytes: Uint8Array): boolean {
    return bytes === this.packed;
  }

  error(code: ErrorCode, problem: string): HawserError {
    return new HawserError(code, `rank ${this.rank}: ${problem}`);
  }
}
