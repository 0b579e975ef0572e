import type { Journal } from './journal.js';

interface Line {
  readonly starts: (() => void)[];
  next: number;
  running: boolean;
  advancing: boolean;
}

/** Runs each communicator's collectives one after another, so that their messages have one order in every run. */
export class Turns {
  private readonly lines: Map<number, Line> = new Map();
  private unfinished: number = 0;

  constructor(private readonly journal: Journal) {}

  get busy(): boolean {
    return this.unfinished > 0;
  }

  take(context: number, start: () => void): void {
    this.journal.count('a collective');
    this.unfinished++;
    let line = this.lines.get(context);
    if (line === undefined)
      this.lines.set(context, (line = { starts: [], next: 0, running: false, advancing: false }));
    line.starts.push(start);
    this.advance(context, line);
  }

  done(context: number): void {
    const line = this.lines.get(context)!;
    this.unfinished--;
    line.running = false;
    this.advance(context, line);
  }

  // A loop, since a collective may finish as it starts and thousands may be queued.
  private advance(context: number, line: Line): void {
    if (line.advancing) return;
    line.advancing = true;
    while (!line.running && line.next < line.starts.length) {
      line.running = true;
      const start = line.starts[line.next++];
      if (2 * line.next >= line.starts.length) {
        line.starts.copyWithin(0, line.next).length -= line.next;
        line.next = 0;
      }
      start();
    }
    line.advancing = false;
    if (!line.running) this.lines.delete(context);
  }
}
