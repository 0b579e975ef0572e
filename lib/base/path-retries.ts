// How rails and windows alike give up on an RDMA path, and try it again.

/** Traffic does not wait for the adapter to give up on a path test. */
export const SILENT_TEST_MS = 1500;
const FIRST_RETRY_MS = 50;
export const SLOWEST_RETRY_MS = 400;
/** For a path that has never worked and is not needed, whose ports may be on different fabrics. */
const SLOWEST_IDLE_RETRY_MS = 60_000;

export class PathRetries {
  private hasWorked: boolean = false;
  private waitMs: number = 0;

  succeeded(): void {
    this.hasWorked = true;
    this.waitMs = 0;
  }

  /**
   * Gives the wait before the next try.
   * @param spare Whether the peer is reached some other way.
   */
  failed(spare: boolean): number {
    const slowest = spare && !this.hasWorked ? SLOWEST_IDLE_RETRY_MS : SLOWEST_RETRY_MS;
    return (this.waitMs = Math.min(Math.max(2 * this.waitMs, FIRST_RETRY_MS), slowest));
  }
}
