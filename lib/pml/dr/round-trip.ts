// A peer that computes makes samples of any length, and those say nothing of the network.
const MAX_SAMPLE_MS = 200;
const MIN_ACK_DELAY_MS = 1;
const MAX_ACK_DELAY_MS = 10;

/** A smoothed round-trip time and its variation, as in RFC 6298, and the timers that follow from them. */
export class RoundTrip {
  private smoothedMs: number = 2;
  private variationMs: number = 1;

  sample(ms: number): void {
    const error = Math.min(ms, MAX_SAMPLE_MS) - this.smoothedMs;
    this.smoothedMs += error / 8;
    this.variationMs += (Math.abs(error) - this.variationMs) / 4;
  }

  /** How long an acknowledgement waits for a frame to ride on. */
  get ackDelayMs(): number {
    return Math.min(Math.max(this.smoothedMs / 4, MIN_ACK_DELAY_MS), MAX_ACK_DELAY_MS);
  }

  /** When an acknowledgement is overdue. */
  get timeoutMs(): number {
    return Math.min(this.smoothedMs + 4 * this.variationMs + 2 * this.ackDelayMs, MAX_SAMPLE_MS);
  }
}
