import { appendFileSync, closeSync, openSync } from 'node:fs';
import { HawserError, messageOf } from '../base/errors.js';
import type { RecoveryLink } from './bootstrap.js';
import type { Link } from './link.js';
import { decodeBatches, encodeBatch } from './link-frames.js';
import type { EventFiles, FromRank, RecoveryPaths } from './link-messages.js';
import { launchNative } from './link-native.js';

/** A rank's side of the launcher's event logger and checkpoint record. */
export class LinkRecovery implements RecoveryLink {
  readonly scratchDirectory: string;
  readonly checkpointDirectory: string;
  checkpoint: string | undefined = undefined;
  setupEvents: readonly Uint8Array[] = [];
  laterEvents: readonly Uint8Array[] = [];
  private readonly eventFiles: EventFiles | undefined;
  private eventFd: number | undefined;
  private unacknowledged: boolean = false;

  constructor(
    private readonly link: Link,
    private readonly rank: number,
    paths: RecoveryPaths,
  ) {
    this.scratchDirectory = paths.scratchDirectory;
    this.checkpointDirectory = paths.checkpointDirectory;
    this.eventFiles = paths.eventFiles;
    this.eventFd = this.eventFiles && openSync(this.eventFiles.setup, 'a', 0o600);
    link.on('history', ({ checkpoint, setupBytes }, data) => {
      this.checkpoint = checkpoint;
      this.setupEvents = decodeBatches(data.subarray(0, setupBytes)).batches;
      this.laterEvents = decodeBatches(data.subarray(setupBytes)).batches;
    });
  }

  append(batch: Uint8Array): void {
    if (this.eventFd === undefined) {
      this.link.send({ type: 'events' }, encodeBatch(batch));
      this.unacknowledged = true;
      return;
    }
    try {
      appendFileSync(this.eventFd, encodeBatch(batch));
    } catch (cause) {
      const message = `rank ${this.rank} cannot log events in ${this.scratchDirectory}: ${messageOf(cause)}`;
      throw new HawserError('HAWSER_STORAGE', message, { cause });
    }
  }

  flush(): void {
    if (this.unacknowledged) this.store({ type: 'flush' });
  }

  restored(): void {
    this.store({ type: 'restored', inputBuffered: this.inputBuffered() });
    if (this.eventFiles === undefined) return;
    closeSync(this.eventFd!);
    this.eventFd = openSync(this.eventFiles.later, 'a', 0o600);
  }

  commit(name: string): void {
    this.store({ type: 'commit', name, inputBuffered: this.inputBuffered() });
    this.checkpoint = name;
    this.laterEvents = [];
  }

  private store(request: FromRank): void {
    this.link.ask(request, 'stored');
    this.unacknowledged = false;
  }

  /** Bytes that process.stdin has read ahead of the program. */
  private inputBuffered(): number {
    // Making that stream turns the pipe non-blocking, which would break a program that uses readSync(0).
    if (this.rank !== 0 || launchNative.isBlocking(0)) return 0;
    const { readableBuffer, readableEncoding } = process.stdin as typeof process.stdin & {
      readableBuffer: Iterable<Buffer | string | null>;
    };
    let bytes = 0;
    for (const chunk of readableBuffer)
      bytes += Buffer.byteLength(chunk ?? '', readableEncoding ?? undefined);
    return bytes;
  }
}
