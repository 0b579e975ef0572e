const NONE = -1;

/** A sequence of lines, each kept as a 64-bit hash of its bytes. */
export class Fingerprints {
  length: number = 0;
  /** Two for each line. */
  private words: Int32Array = new Int32Array(0);

  add(bytes: Buffer, start: number, end: number): void {
    let low = 0x811c9dc5 | 0;
    let high = 0x27d4eb2f;
    for (let at = start; at < end; at++) {
      low = Math.imul(low ^ bytes[at], 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high + low, 0x85ebca6b);
      high ^= high >>> 13;
    }
    this.push(low, high);
  }

  copy(from: Fingerprints, line: number): void {
    this.push(from.words[2 * line], from.words[2 * line + 1]);
  }

  equals(line: number, other: Fingerprints, otherLine: number): boolean {
    const [at, otherAt] = [2 * line, 2 * otherLine];
    return this.words[at] === other.words[otherAt] && this.words[at + 1] === other.words[otherAt + 1];
  }

  bucketOf(line: number, buckets: number): number {
    return (this.words[2 * line + 1] >>> 0) % buckets;
  }

  private push(low: number, high: number): void {
    if (2 * this.length === this.words.length) {
      const grown = new Int32Array(Math.max(16, 2 * this.words.length));
      grown.set(this.words);
      this.words = grown;
    }
    this.words[2 * this.length] = low;
    this.words[2 * this.length++ + 1] = high;
  }
}

/** Lines that a replay may print again, each once. A Map would stop at 2 ** 24 of them. */
export class ExpectedLines {
  /** Just past the furthest line that has come again. */
  private reached: number = 0;
  /** Lines before this are no longer expected. */
  private first: number = 0;
  /** Hash chains of the lines that are still expected, earliest first. */
  private readonly heads: Int32Array;
  private readonly next: Int32Array;
  private readonly taken: Uint8Array;

  constructor(private readonly lines: Fingerprints) {
    this.heads = new Int32Array(lines.length).fill(NONE);
    this.next = new Int32Array(lines.length);
    this.taken = new Uint8Array(lines.length);
    for (let line = lines.length - 1; line >= 0; line--) {
      const bucket = lines.bucketOf(line, lines.length);
      this.next[line] = this.heads[bucket];
      this.heads[bucket] = line;
    }
  }

  /** Strikes off the earliest line that equals the last one of `seen`. False if there is none. */
  take(seen: Fingerprints): boolean {
    const { lines, heads, next } = this;
    const last = seen.length - 1;
    const bucket = seen.bucketOf(last, lines.length);
    while (heads[bucket] !== NONE && heads[bucket] < this.first) heads[bucket] = next[heads[bucket]];
    for (let before = NONE, line = heads[bucket]; line !== NONE; before = line, line = next[line]) {
      if (!lines.equals(line, seen, last)) continue;
      if (before === NONE) heads[bucket] = next[line];
      else next[before] = next[line];
      this.taken[line] = 1;
      this.reached = Math.max(this.reached, line + 1);
      return true;
    }
    return false;
  }

  /** Stops expecting the lines that the replay has gone past. False if none is left. */
  forgetPassed(): boolean {
    this.first = this.reached;
    return this.first < this.lines.length;
  }

  /** The lines that were passed over, then `seen`, then those not yet reached. */
  around(seen: Fingerprints): Fingerprints {
    const { lines, reached } = this;
    const all = new Fingerprints();
    for (let line = this.first; line < reached; line++) if (!this.taken[line]) all.copy(lines, line);
    for (let line = 0; line < seen.length; line++) all.copy(seen, line);
    for (let line = reached; line < lines.length; line++) all.copy(lines, line);
    return all;
  }
}
