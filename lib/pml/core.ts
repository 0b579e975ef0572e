import type { Btl, Outlet, Span } from '../../btl/btl.js';
import { type ErrorCode, HawserError } from '../base/errors.js';
import { Slab } from '../base/slab.js';
import type { Timers } from '../base/timers.js';
import type { Convertor } from '../data/convertor.js';
import { BufferPool } from './buffer-pool.js';
import { Counters } from './counters.js';
import { NO_ROOM } from './fragments.js';
import type { Envelope, Request } from './request.js';

/** Everything that a PML needs from outside. It does no I/O and reads no clock of its own. */
export interface PmlOptions {
  readonly rank: number;
  readonly size: number;
  readonly btls: readonly Btl[];
  readonly timers: Timers;
  /** The most eager bytes that a peer may hold unmatched. */
  readonly credit: number;
  readonly giveUpMs: number;
  /** CRC-32C, continued from `seed`. */
  checksum(seed: number, bytes: Uint8Array, offset: number, length: number): number;
  /** One line for the user. */
  warn(message: string): void;
  /** Keeps a buffer's bytes in place until the result is called. Undefined if it cannot. */
  pin(buffer: ArrayBufferLike): (() => void) | undefined;
  /** How often a rank, this one included, has been restarted. */
  incarnationOf(rank: number): number;
  /** Whether a rank is dead and its next process has yet to join. That is no reason to give up on its rails. */
  isRestarting(rank: number): boolean;
  /** Where vfrag and message numbers start, the same on every rank. */
  readonly firstSequence: number;
  /** Set on a connection, whose peer is not trusted. */
  readonly guard?: Guard;
  /** In place of a pool of its own. */
  readonly buffers?: BufferPool;
}

/** Whoever looks after a connection's PML. */
export interface Guard {
  /** It has become busy. */
  roused(): void;
  /** The peer has done what no honest one does. */
  violated(problem: string): void;
}

export const enum Admission {
  New,
  /** It completes the message of the same ordinal, if that waits for it. Otherwise it is dropped, as if matched. */
  Repeat,
}

export type Arrival = Omit<Envelope, 'ordinal'> & { ordinal: number };

/** How a layer above sees messages arrive. Each runs in the middle of progress. */
export interface PmlHooks {
  /** Each envelope, in its sender's order. Sets its ordinal. */
  admit(arrival: Arrival): Admission;
  /** A receive or a probe has matched. No acknowledgement of that has left yet. */
  matched(request: Request): void;
  /** A receive or a probe is about to end without a message. */
  unmatched(request: Request, reason: Error): void;
  /** A send's buffer is gone. Gives the same bytes from elsewhere, if they are kept. */
  rescue(request: Request): Convertor | undefined;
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
  readonly buffers: BufferPool;
  readonly guard: Guard | undefined;
  readonly slab: Slab = new Slab();
  hooks: PmlHooks | undefined = undefined;
  observer: PmlObserver | undefined = undefined;
  onRefused: ((envelope: Envelope) => void) | undefined = undefined;
  /** This rank has finalized, and takes no more messages. */
  leaving: boolean = false;
  /** Whether anything is scheduled. */
  busy: boolean = false;
  private due: Serviced[] = [];
  private serving: Serviced[] = [];
  private packed: Uint8Array = new Uint8Array(0);

  constructor(readonly options: PmlOptions) {
    this.rank = options.rank;
    this.timers = options.timers;
    this.buffers = options.buffers ?? new BufferPool();
    this.guard = options.guard;
  }

  schedule(item: Serviced): void {
    if (item.scheduled) return;
    if (this.guard !== undefined && this.busy === false) this.guard.roused();
    item.scheduled = this.busy = true;
    this.due.push(item);
  }

  /** Serves what was scheduled before this call, and counts it. */
  runScheduled(): number {
    const items = this.due;
    const count = items.length;
    this.busy = false;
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

  /** Where to build the payload of the frame that is about to be sent: in its rail if possible. May be NO_ROOM. */
  payloadFor(outlet: Outlet | undefined, length: number): Span {
    if (outlet?.nextPayload === undefined) return { bytes: this.scratch(length), offset: 0, length };
    return outlet.nextPayload(length) ?? NO_ROOM;
  }

  /** A range of a message as that payload: in place if it is one run, else packed. May be NO_ROOM. */
  gather(data: Convertor, offset: number, length: number, outlet: Outlet | undefined): Span {
    const run = data.runsAverage(length) ? data.spanAt(offset, length) : undefined;
    if (run?.length === length) return run;
    const span = this.payloadFor(outlet, length);
    if (span !== NO_ROOM) data.pack(offset, span.bytes, span.offset, length);
    return span;
  }

  scratch(length: number): Uint8Array {
    if (this.packed.length < length) this.packed = new Uint8Array(length);
    return this.packed;
  }

  /** Whether `gather` packed these bytes, and so will overwrite them. */
  isScratch(bytes: Uint8Array): boolean {
    return bytes === this.packed;
  }

  /** Ends a receive or a probe that is in no queue. */
  fail(request: Request, reason: Error): void {
    this.hooks?.unmatched(request, reason);
    request.fail(reason);
  }

  /** Whether a send's bytes can still be read, from its buffer or in place of that. */
  isReadable(request: Request): boolean {
    if (request.data!.intact()) return true;
    request.data = this.hooks?.rescue(request) ?? request.data;
    return request.data!.intact();
  }

  /** On a connection, cuts off a peer that has made this rank hold more than `most` of something. */
  ration(count: number, most: number, what: string): void {
    if (count > most) this.guard?.violated(`it has sent more ${what} than the protocol allows`);
  }

  resent(peer: number, rail: string): void {
    this.counters.retransmits++;
    this.observer?.resent(peer, rail);
  }

  error(code: ErrorCode, problem: string): HawserError {
    return new HawserError(code, `rank ${this.rank}: ${problem}`);
  }

  /** The error of a request whose own buffer is gone. */
  detached({ peer, tag }: Request, what: 'send to' | 'receive from'): HawserError {
    return this.error(
      'HAWSER_BUFFER_DETACHED',
      `the buffer of a ${what} rank ${peer} with tag ${tag} was transferred or shrunk before it completed`,
    );
  }

  lostBySender({ peer, tag }: Envelope): HawserError {
    return this.error(
      'HAWSER_BUFFER_DETACHED',
      `rank ${peer} transferred or shrank the buffer of its message with tag ${tag} while sending it`,
    );
  }
}
