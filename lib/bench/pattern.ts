// Data for validation. It differs with the position and the seed, so stale or misplaced bytes show.
const PERIOD = 251;
const BLOCK_BYTES = PERIOD * 256;
const cycle = new Uint8Array(BLOCK_BYTES + PERIOD).map((_, i) => i % PERIOD);

function blockAt(bytes: Uint8Array, at: number, seed: number): Uint8Array {
  const start = seed % PERIOD;
  return cycle.subarray(start, start + Math.min(BLOCK_BYTES, bytes.length - at));
}

export function fillPattern(bytes: Uint8Array, seed: number): void {
  for (let at = 0; at < bytes.length; at += BLOCK_BYTES) bytes.set(blockAt(bytes, at, seed), at);
}

export function hasPattern(bytes: Uint8Array, seed: number): boolean {
  for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
    if (Buffer.compare(bytes.subarray(at, at + BLOCK_BYTES), blockAt(bytes, at, seed)) !== 0) return false;
  }
  return true;
}

/** Written to once, since untouched pages all share one page of zeros and would flatter the cache. */
export function touched(length: number): Uint8Array {
  return new Uint8Array(length).fill(255);
}
