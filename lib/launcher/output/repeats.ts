import { NEWLINE } from './destination.js';
import { ExpectedLines, Fingerprints } from './fingerprints.js';

/** A part of the program that a restart runs again from its beginning. */
class Stretch {
  /** What this incarnation has written. */
  private seen: Fingerprints = new Fingerprints();
  /** What earlier ones wrote. */
  private expected: ExpectedLines | undefined = undefined;

  /** Records a line, and tells whether it is a repeat. */
  repeats(bytes: Buffer, start: number, end: number): boolean {
    this.seen.add(bytes, start, end);
    return this.expected?.take(this.seen) ?? false;
  }

  rewind(): void {
    const lines = this.expected?.around(this.seen) ?? this.seen;
    this.expected = lines.length > 0 ? new ExpectedLines(lines) : undefined;
    this.seen = new Fingerprints();
  }

  /** A replay may checkpoint before it has caught up, so the lines ahead of it stay. */
  beginHere(): void {
    this.seen = new Fingerprints();
    if (!this.expected?.forgetPassed()) this.expected = undefined;
  }
}

/**
 * Drops the lines that a restarted rank prints again: each text, as often as it was printed before.
 * Position cannot tell, since the clock or the restart itself may add lines and leave others out.
 */
export class RepeatFilter {
  private readonly setup: Stretch = new Stretch();
  private readonly sinceCheckpoint: Stretch = new Stretch();
  private current: Stretch = this.setup;

  restart(): void {
    this.setup.rewind();
    this.sinceCheckpoint.rewind();
    this.current = this.setup;
  }

  endSetup(): void {
    this.current = this.sinceCheckpoint;
  }

  checkpoint(): void {
    this.sinceCheckpoint.beginHere();
  }

  /** The lines that are new. */
  filter(lines: Buffer): Buffer {
    const kept: Buffer[] = [];
    let keptFrom = 0;
    for (let start = 0, end; start < lines.length; start = end) {
      end = lines.indexOf(NEWLINE, start) + 1 || lines.length;
      if (!this.current.repeats(lines, start, end)) continue;
      if (start > keptFrom) kept.push(lines.subarray(keptFrom, start));
      keptFrom = end;
    }
    return keptFrom === 0 ? lines : Buffer.concat([...kept, lines.subarray(keptFrom)]);
  }
}
