import { appendFileSync, closeSync, openSync } from 'node:fs';
import { HawserError, messageOf } from '../base/errors.js';
import { workerThreads } from '../base/threads.js';
import type { RecoveryLink } from './bootstrap.js';
import type { Link } from './link.js';
import { decodeBatches, encodeBatch } from './link-frames.js';
import { InputWatch } from './link-input.js';
import type { EventFiles, FromRank, RecoveryPaths } from './link-messages.js';

// A program may start reading before it calls init().
const earlyWatch =
  process.env.HAWSER_RECOVER && process.env.HAWSER_RANK === '0' && workerThreads().isMainThread
    ? new InputWatch()
    : undefined;

/** A rank's side of the launcher's event logger and checkpoint record. */
export class LinkRecovery implements RecoveryLink {
  readonly scratchDirectory: string;
  readonly checkpointDirectory: string;
  checkpoint: string | undefined = undefined;
  setupEvents: readonly Uint8Array[] = [];
  laterEvents: readonly Uint8Array[] = [];
  private readonly eventFiles: EventFiles | undefined;
  private readonly input: InputWatch | undefined;
  private eventFd: number | undefined;
  private unacknowledged: boolean = false;

  constructor(
    private readonly link: Link,
    private readonly rank: number,
    paths: RecoveryPaths,
  ) {
    this.scratchDirectory = paths.scratchDirectory;
    this.checkpointDirectory = paths.checkpointDirectory;
    this.input = rank === 0 ? (earlyWatch ?? new InputWatch()) : undefined;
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
    this.input?.endSetup();
    this.store({ type: 'restored', inputBuffered: this.input?.buffered ?? 0 });
    if (this.eventFiles === undefined) return;
    closeSync(this.eventFd!);
    this.eventFd = openSync(this.eventFiles.later, 'a', 0o600);
  }

  commit(name: string): void {
    const obstacle = this.input?.obstacle;
    if (obstacle !== undefined) {
      const message =
        `rank ${this.rank}: checkpoint() is refused, because ${obstacle}, and a restart could not tell how much ` +
        'of it the program has used. Read stdin to its end before restore(), or take its bytes with fs.readSync(0), ' +
        'process.stdin.read() or "for await (const chunk of process.stdin)"';
      throw new HawserError('HAWSER_INVALID_STATE', message);
    }
    this.store({ type: 'commit', name, inputBuffered: this.input?.buffered ?? 0 });
    this.checkpoint = name;
    this.laterEvents = [];
  }

  private store(request: FromRank): void {
    this.link.ask(request, 'stored');
    this.unacknowledged = false;
  }
}
