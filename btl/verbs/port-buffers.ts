// The buffers that a port registers for itself.
import { alloc } from '../../lib/base/alloc.js';
import { FramePool } from './frames.js';
import { Access, KEY_BYTES, native, type PortHandle } from './native.js';
import type { PinBudget } from './pin-budget.js';
import { type Plan, roundUp } from './plan.js';
import { type SendBuffer, SendBuffers } from './send-buffers.js';

/** The longest packet. */
const TEST_PAGE_BYTES = 4096;
const ADDED_BUFFERS = 4;

/** Gives an errno on failure. */
function register(port: PortHandle, length: number, access: number): FramePool | number {
  const bytes = alloc(Uint8Array, length);
  const memory = native.register(port, bytes, 0, length, access);
  return memory < 0 ? memory : new FramePool(bytes, memory);
}

export class PortBuffers {
  /** Where a frame is built that the post will copy. */
  readonly inlineBuffer: SendBuffer;
  /** Zeros, which peers' path tests overwrite with zeros. */
  readonly testPage: SendBuffer;
  /** Opens the test page. */
  readonly testKey: Buffer = Buffer.alloc(KEY_BYTES);
  /** By Size. */
  readonly sendBuffers: readonly SendBuffers[];

  /** The pool holds the shared receive buffers if there are any, the send buffers, and the inline one. Gives an errno on failure. */
  static open(port: PortHandle, plan: Plan, shared: boolean, budget: PinBudget): PortBuffers | number {
    const [small, large] = plan.sizes;
    const largeAt = small.bytes * small.receiveCount;
    const receiveBytes = largeAt + large.bytes * large.receiveCount;
    const pool = register(port, plan.poolBytes - (shared ? 0 : receiveBytes), Access.LocalWrite);
    if (typeof pool === 'number') return pool;
    const page = register(port, TEST_PAGE_BYTES, Access.LocalWrite | Access.RemoteWrite);
    const receives = Int32Array.of(
      0,
      small.bytes,
      small.receiveCount,
      largeAt,
      large.bytes,
      large.receiveCount,
    );
    const result =
      typeof page === 'number' ? page : shared ? native.shareReceives(port, pool.memory, receives) : 0;
    if (typeof page !== 'number' && result === 0) {
      if (!shared) budget.charge(-receiveBytes);
      return new PortBuffers(port, plan, budget, pool, page, shared ? receiveBytes : 0);
    }
    for (const made of [pool, page]) if (typeof made !== 'number') native.deregister(made.memory);
    return result;
  }

  private constructor(
    private readonly port: PortHandle,
    private readonly plan: Plan,
    private readonly budget: PinBudget,
    readonly pool: FramePool,
    page: FramePool,
    start: number,
  ) {
    this.sendBuffers = plan.sizes.map(({ bytes, sendCount }) => {
      const buffers = new SendBuffers(bytes);
      buffers.add(pool, start, sendCount);
      start += bytes * sendCount;
      return buffers;
    });
    this.inlineBuffer = { pool, start };
    this.testPage = { pool: page, start: 0 };
    native.writeKey(page.memory, 0, TEST_PAGE_BYTES, this.testKey);
  }

  /** Adds a few, if the limit allows. */
  grow(buffers: SendBuffers): void {
    const pool = this.add(ADDED_BUFFERS * buffers.bytes);
    if (typeof pool !== 'number') buffers.add(pool, 0, ADDED_BUFFERS);
  }

  /** Gives an errno on failure. */
  add(length: number): FramePool | number {
    const cost = roundUp(length, this.plan.pageBytes);
    this.budget.charge(cost);
    const pool = register(this.port, length, Access.LocalWrite);
    if (typeof pool === 'number') this.budget.charge(-cost);
    return pool;
  }

  remove({ memory, bytes }: FramePool): void {
    native.deregister(memory);
    this.budget.charge(-roundUp(bytes.length, this.plan.pageBytes));
  }
}
