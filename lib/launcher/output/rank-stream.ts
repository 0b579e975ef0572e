import { LineBuffer } from './lines.js';
import type { RepeatFilter } from './repeats.js';

/** How long a prompt or a progress bar waits for the rest of its line. */
const PROMPT_MS = 200;

/** When to print a line that has no end yet: at once, after a moment, or not until the rank ends. */
export type PartialLines = 'now' | 'soon' | 'never';

/** One rank's stdout or stderr, over all its incarnations. */
export class RankStream {
  private readonly lines: LineBuffer;
  /** The unfinished line at the last checkpoint. */
  private saved: Buffer | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;

  constructor(
    print: (bytes: Buffer) => void,
    private readonly partialLines: PartialLines,
    private readonly repeats?: RepeatFilter,
  ) {
    this.lines = new LineBuffer((bytes) => print(repeats?.filter(bytes) ?? bytes));
  }

  write(chunk: Buffer): void {
    this.lines.write(chunk);
    if (this.partialLines === 'now') this.lines.flushCharacters();
    if (this.partialLines !== 'soon') return;
    if (this.lines.isEmpty || chunk.includes('\n')) this.stopTimer();
    if (this.lines.isEmpty) return;
    this.timer ??= setTimeout(() => {
      this.stopTimer();
      this.lines.flushCharacters();
    }, PROMPT_MS);
  }

  end(): void {
    this.stopTimer();
    this.lines.flush();
  }

  /** The next incarnation will print the unfinished line again. */
  restart(): void {
    this.lines.discard();
    this.repeats!.restart();
  }

  checkpoint(): void {
    this.repeats!.checkpoint();
    this.saved = this.lines.partial;
  }

  /** Skips to the last checkpoint. */
  restore(): void {
    this.repeats!.endSetup();
    if (this.saved === undefined) return;
    this.lines.discard();
    this.lines.write(this.saved);
  }

  private stopTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }
}
