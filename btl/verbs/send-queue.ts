import { DEPTHS, type Size } from './native.js';
import type { SendBuffer, SendBuffers } from './send-buffers.js';
import type { RdmaTransfer } from './transfer.js';

const SIGNAL_EVERY = 16;
/** Frames leave room for transfers, the return of credits, and the request that closing posts. */
const KEPT_FROM_FRAMES = 8;

/** One queue pair's credits, and what each posted request holds until it completes. Requests complete in order. */
export class SendQueue {
  /** How many more of the peer's receive buffers this end may fill. */
  credits: number = 0;
  /** Credits that the peer has spent, and that go back with the next send. */
  owed: number = 0;
  posted: number = 0;
  buffersHeld: number = 0;
  transferCount: number = 0;
  private readonly mask: number;
  private readonly mostFrames: number;
  private oldest: number = 0;
  private unsignalled: number = 0;
  // An id is a place in these two rings.
  private readonly held: (SendBuffer | undefined)[];
  private readonly transfers: (RdmaTransfer | undefined)[];

  /** @param granted The credits that the peer starts with. */
  constructor(
    readonly size: Size,
    readonly number: number,
    readonly buffers: SendBuffers,
    readonly granted: number,
  ) {
    const depth = DEPTHS[size];
    this.mask = depth - 1;
    this.mostFrames = depth - KEPT_FROM_FRAMES;
    this.held = new Array(depth).fill(undefined);
    this.transfers = new Array(depth).fill(undefined);
  }

  get takesFrame(): boolean {
    return this.credits > 0 && this.posted < this.mostFrames;
  }

  get takesRequest(): boolean {
    return this.posted < this.mask;
  }

  /** Gives a new request's id. */
  push(): number {
    return (this.oldest + this.posted++) & this.mask;
  }

  /** Whether that request must ask for a completion. */
  signals(needed: boolean): boolean {
    if (needed || ++this.unsignalled === SIGNAL_EVERY) this.unsignalled = 0;
    return this.unsignalled === 0;
  }

  holdBuffer(id: number, buffer: SendBuffer): void {
    this.buffers.take();
    this.held[id] = buffer;
    this.buffersHeld++;
  }

  holdTransfer(id: number, transfer: RdmaTransfer): void {
    this.transfers[id] = transfer;
    this.transferCount++;
    this.unsignalled = 0;
  }

  /** Ends the requests before this one, which were unsignalled and so held nothing, and then this one. */
  retire(id: number): RdmaTransfer | undefined {
    const { held, transfers } = this;
    this.posted -= ((id - this.oldest) & this.mask) + 1;
    this.oldest = (id + 1) & this.mask;
    const buffer = held[id];
    const transfer = transfers[id];
    if (buffer !== undefined) {
      this.buffersHeld--;
      this.buffers.release(buffer);
    }
    if (transfer !== undefined) this.transferCount--;
    held[id] = transfers[id] = undefined;
    return transfer;
  }

  /** Gives the transfers that it cut short. */
  retireAll(): RdmaTransfer[] {
    const unfinished = [];
    while (this.posted > 0) unfinished.push(this.retire(this.oldest));
    return unfinished.filter((transfer) => transfer !== undefined);
  }
}
