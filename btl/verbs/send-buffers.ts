import type { FramePool } from './frames.js';

export interface SendBuffer {
  readonly pool: FramePool;
  readonly start: number;
}

/** A domain's send buffers of one size, which all its peers share. A buffer is out until its send completes. */
export class SendBuffers {
  private readonly free: SendBuffer[] = [];
  /** Only a peer that holds none may have these, so that stalled peers cannot stop the others. */
  private reserve: number = 0;

  /** @param shared False if there is only one peer. */
  constructor(
    readonly bytes: number,
    private readonly shared: boolean,
  ) {}

  get exhausted(): boolean {
    return this.free.length === 0;
  }

  add(pool: FramePool, start: number, count: number): void {
    for (let index = count - 1; index >= 0; index--)
      this.free.push({ pool, start: start + index * this.bytes });
    if (!this.shared) return;
    // Later ones come only when stalled peers hold all the rest.
    this.reserve = this.reserve === 0 ? Math.max(count >> 2, 1) : this.reserve + count;
  }

  /** The one that `take` will give, if a peer that holds so many may have it. */
  next(held: number): SendBuffer | undefined {
    const { free } = this;
    return free.length > (held === 0 ? 0 : this.reserve) ? free[free.length - 1] : undefined;
  }

  take(): void {
    this.free.pop();
  }

  release(buffer: SendBuffer): void {
    this.free.push(buffer);
  }
}
