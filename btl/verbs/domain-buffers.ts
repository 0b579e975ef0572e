// The buffers that a domain registers for itself.
import { constants } from 'node:os';
import { alloc } from '../../lib/base/alloc.js';
import type { Account } from './account.js';
import { FramePool } from './frames.js';
import { Access, KEY_BYTES, native } from './native.js';
import { type Plan, roundUp } from './plan.js';
import { type SendBuffer, SendBuffers } from './send-buffers.js';

/** The longest packet. */
const TEST_PAGE_BYTES = 4096;
const ADDED_BUFFERS = 4;

/** Gives an errno on failure. */
function register({ handle }: Account, length: number, access: number): FramePool | number {
  const bytes = alloc(Uint8Array, length);
  const memory = native.register(handle, bytes, 0, length, access);
  return memory < 0 ? memory : new FramePool(bytes, memory);
}

export class DomainBuffers {
  /** Where a frame is built that the post will copy. */
  readonly inlineBuffer: SendBuffer;
  /** Zeros, which peers' path tests overwrite with zeros. */
  readonly testPage: SendBuffer;
  /** Opens the test page. */
  readonly testKey: Buffer = Buffer.alloc(KEY_BYTES);
  /** By Size. */
  readonly sendBuffers: readonly SendBuffers[];

  /** The pool holds the shared receive buffers if there are any, the send buffers, and the inline one. After an errno, close the domain. */
  static open(account: Account, plan: Plan, shared: boolean): DomainBuffers | number {
    const [small, large] = plan.sizes;
    const largeAt = small.bytes * small.receiveCount;
    const receiveBytes = largeAt + large.bytes * large.receiveCount;
    const pool = register(account, plan.poolBytes - (shared ? 0 : receiveBytes), Access.LocalWrite);
    if (typeof pool === 'number') return pool;
    const page = register(account, TEST_PAGE_BYTES, Access.LocalWrite | Access.RemoteWrite);
    if (typeof page === 'number') return page;
    const receives = Int32Array.of(
      0,
      small.bytes,
      small.receiveCount,
      largeAt,
      large.bytes,
      large.receiveCount,
    );
    const result = shared ? native.shareReceives(account.handle, pool.memory, receives) : 0;
    if (result < 0) return result;
    if (!shared) account.charge(-receiveBytes);
    return new DomainBuffers(account, plan, pool, page, shared ? receiveBytes : 0);
  }

  private constructor(
    private readonly account: Account,
    private readonly plan: Plan,
    readonly pool: FramePool,
    page: FramePool,
    start: number,
  ) {
    this.sendBuffers = plan.sizes.map(({ bytes, sendCount }) => {
      const buffers = new SendBuffers(bytes, !account.guarded);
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
    if (!this.account.charge(cost)) return -constants.errno.ENOMEM;
    const pool = register(this.account, length, Access.LocalWrite);
    if (typeof pool === 'number') this.account.charge(-cost);
    return pool;
  }

  remove({ memory, bytes }: FramePool): void {
    native.deregister(memory);
    this.account.charge(-roundUp(bytes.length, this.plan.pageBytes));
  }
}
