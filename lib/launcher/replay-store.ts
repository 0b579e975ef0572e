import type { EventFiles, FromRank, ToRank } from '../bootstrap/link-messages.js';
import { EventLog } from './event-log.js';
import type { InputFeed } from './input.js';
import type { JobOutput } from './output/job-output.js';

/** Keeps each rank's events, output and input in step with its checkpoint. */
export class ReplayStore {
  private readonly logs: EventLog[] = [];
  private readonly unanswered: Set<number> = new Set();
  private readonly owedHistory: Set<number> = new Set();

  constructor(
    private readonly directory: string,
    private readonly output: JobOutput,
    private readonly input: InputFeed,
    private readonly tell: (rank: number, message: ToRank, data?: Buffer) => void,
  ) {}

  /** Throws if they cannot be made. */
  eventFiles(rank: number): EventFiles {
    return this.logOf(rank).files;
  }

  restarting(rank: number): void {
    this.unanswered.delete(rank);
    this.owedHistory.add(rank);
    this.output.each(rank, 'restart');
  }

  /** Acts on the messages that concern replay. Throws if a file cannot be written. */
  hear(rank: number, message: FromRank, data: Buffer): void {
    const log = this.logOf(rank);
    switch (message.type) {
      case 'fence': {
        if (!this.owedHistory.delete(rank)) return;
        const history = log.reopen();
        return this.tell(rank, history.message, history.data);
      }
      case 'events':
        return log.append(data);
      case 'flush':
        return this.tell(rank, { type: 'stored' });
      case 'restored':
        log.endSetup();
        this.output.each(rank, 'restore');
        if (rank === 0) this.input.restored(Math.max(0, message.inputRead! - message.inputBuffered));
        return this.tell(rank, { type: 'stored' });
      case 'commit':
        log.commit(message.name);
        this.output.each(rank, 'checkpoint');
        if (rank === 0) this.input.checkpoint(message.inputRead! - message.inputBuffered);
        // A checkpoint empties the rank's pipes, so answering at once would get round a slow reader's brake.
        this.unanswered.add(rank);
        if (!this.output.congested) this.answer();
    }
  }

  /** Lets the ranks that wait in a checkpoint go on. */
  answer(): void {
    for (const rank of this.unanswered) this.tell(rank, { type: 'stored' });
    this.unanswered.clear();
  }

  private logOf(rank: number): EventLog {
    return (this.logs[rank] ??= new EventLog(this.directory, rank));
  }
}
