import type { Transfer } from '../btl.js';
import type { Lease, Pins } from './pins.js';

/** A put or get, from when it is accepted until the adapter is done with its memory. */
export class RdmaTransfer implements Transfer {
  /** Whether the adapter may be working on it. */
  posted: boolean = false;
  private released: boolean = false;

  /** @param abort Ends the connection, which alone stops a request that has been posted. */
  constructor(
    readonly write: boolean,
    readonly lease: Lease,
    readonly length: number,
    readonly key: Uint8Array,
    readonly keyOffset: number,
    private readonly pins: Pins,
    private readonly abort: () => void,
    private done: ((ok: boolean) => void) | undefined,
  ) {}

  get cancelled(): boolean {
    return this.done === undefined;
  }

  cancel(): void {
    this.done = undefined;
    if (!this.posted) this.release();
    else this.abort();
  }

  release(): void {
    if (!this.released) this.pins.release(this.lease);
    this.released = true;
    this.posted = false;
  }

  finish(ok: boolean): void {
    const { done } = this;
    this.done = undefined;
    this.release();
    done?.(ok);
  }
}
