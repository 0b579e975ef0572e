import { NEWLINE } from './destination.js';

/**
 * Drops the lines that a restarted rank prints again. It counts lines, since "took 9 ms" may come back as "took 12 ms".
 * With several classes, lines are counted by their wording, digits aside, so that what only one incarnation
 * says, such as a stack trace, is neither dropped nor taken for a later line.
 */
export class RepeatFilter {
  private readonly printed: Float64Array;
  private reached: Float64Array;

  constructor(private readonly classes: number) {
    this.printed = new Float64Array(classes);
    this.reached = new Float64Array(classes);
  }

  /** How far this incarnation has got. */
  get position(): Float64Array {
    return this.reached.slice();
  }

  /** Without a position, goes back to the start. */
  seek(position?: Float64Array): void {
    this.reached = position?.slice() ?? new Float64Array(this.classes);
  }

  /** The lines that are new. */
  filter(lines: Buffer): Buffer {
    const kept: Buffer[] = [];
    let keptFrom = 0;
    for (let start = 0, end; start < lines.length; start = end) {
      end = lines.indexOf(NEWLINE, start) + 1 || lines.length;
      const kind = this.classify(lines, start, end);
      if (++this.reached[kind] > this.printed[kind]) {
        this.printed[kind]++;
      } else {
        if (start > keptFrom) kept.push(lines.subarray(keptFrom, start));
        keptFrom = end;
      }
    }
    return keptFrom === 0 ? lines : Buffer.concat([...kept, lines.subarray(keptFrom)]);
  }

  private classify(bytes: Buffer, start: number, end: number): number {
    if (this.classes === 1) return 0;
    let hash = 0x811c9dc5;
    for (let at = start; at < end; at++) {
      const isNumeric = bytes[at] >= 0x2e && bytes[at] <= 0x39;
      if (!isNumeric) hash = Math.imul(hash ^ bytes[at], 0x01000193);
    }
    return (hash >>> 8) % this.classes;
  }
}
