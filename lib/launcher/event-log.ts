import { appendFileSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeBatches } from '../bootstrap/link-frames.js';
import type { EventFiles, ToRank } from '../bootstrap/link-messages.js';

/**
 * What a rank needs in order to replay: its events, and the name of its checkpoint.
 * The files need only outlive the rank, so nothing is synced to disk.
 */
export class EventLog {
  readonly files: EventFiles;
  private current: string;
  private checkpoint: string | undefined = undefined;

  constructor(directory: string, rank: number) {
    const file = (part: string): string => join(directory, `events-${rank}.${part}`);
    this.files = { setup: file('setup'), later: file('later') };
    this.current = this.files.setup;
    for (const path of Object.values(this.files)) writeFileSync(path, '', { mode: 0o600 });
  }

  append(record: Buffer): void {
    appendFileSync(this.current, record);
  }

  endSetup(): void {
    this.current = this.files.later;
  }

  commit(checkpoint: string): void {
    truncateSync(this.files.later);
    this.checkpoint = checkpoint;
  }

  /** Everything for a new incarnation, which starts in set-up. */
  reopen(): { message: ToRank; data: Buffer } {
    this.current = this.files.setup;
    const [setup, later] = [this.files.setup, this.files.later].map((file) => {
      const log = readFileSync(file);
      const { bytes } = decodeBatches(log);
      truncateSync(file, bytes);
      return log.subarray(0, bytes);
    });
    const message: ToRank = { type: 'history', checkpoint: this.checkpoint, setupBytes: setup.length };
    return { message, data: Buffer.concat([setup, later]) };
  }
}
