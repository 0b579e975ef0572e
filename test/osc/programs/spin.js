const PATIENCE_MS = 100_000;

/** Computes, with no call to Hawser, until the condition holds. */
export function spinUntil(condition) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!condition()) if (Date.now() > deadline) throw new Error(`never came true: ${condition}`);
}

/** Keeps the rank from making progress, and leaves the CPU to others. */
export function stall(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}
