import { appendFileSync, fstatSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HawserError, messageOf } from '../../base/errors.js';
import type { Stream } from '../messages.js';
import type { JobOptions } from '../options.js';
import { Destination } from './destination.js';
import { RankStream } from './rank-stream.js';
import { RepeatFilter } from './repeats.js';

export interface OutputContext {
  readonly options: JobOptions;
  readonly size: number;
  readonly recover: boolean;
  throttle(paused: boolean): void;
  failed(error: NodeJS.ErrnoException): void;
}

/** Merges the ranks' output, line by line, with the launcher's own words. */
export class JobOutput {
  congested: boolean = false;
  private readonly destinations: Record<Stream, Destination>;
  private readonly ranks: Record<Stream, RankStream>[] = [];

  constructor(private readonly context: OutputContext) {
    const open = (stream: Stream): Destination =>
      new Destination(process[stream], () => this.pace(), context.failed);
    const [out, err] = [fstatSync(1), fstatSync(2)];
    const stdout = open('stdout');
    // After 2>&1, two queues would cut into each other's lines.
    const merged = out.dev === err.dev && out.ino === err.ino;
    this.destinations = { stdout, stderr: merged ? stdout : open('stderr') };
    // A file that cannot be made must show before anything starts.
    if (context.options.outputDirectory === undefined) return;
    for (let rank = 0; rank < context.size; rank++) this.streamsOf(rank);
  }

  write(rank: number, stream: Stream, chunk: Buffer): void {
    this.streamsOf(rank)[stream].write(chunk);
  }

  /** Does the same to both streams of a rank. */
  each(rank: number, action: 'end' | 'restart' | 'checkpoint' | 'restore'): void {
    if (action === 'end' && this.ranks[rank] === undefined) return;
    for (const stream of Object.values(this.streamsOf(rank))) stream[action]();
  }

  /** Prints whole lines on stderr. */
  say(text: string): void {
    if (text !== '') this.destinations.stderr.write(this, Buffer.from(`${text.trimEnd()}\n`));
  }

  private streamsOf(rank: number): Record<Stream, RankStream> {
    return (this.ranks[rank] ??= {
      stdout: this.openStream(rank, 'stdout'),
      stderr: this.openStream(rank, 'stderr'),
    });
  }

  private openStream(rank: number, stream: Stream): RankStream {
    const { options, recover, size } = this.context;
    const destination = this.destinations[stream];
    const tag = options.tagOutput ? `[1,${rank}]<${stream}>:` : '';
    const file = this.createCopy(rank, stream);
    const print = (bytes: Buffer): void => {
      destination.write(print, bytes, tag);
      this.pace();
      try {
        if (file !== undefined) appendFileSync(file, bytes);
      } catch (error) {
        this.context.failed(error as Error);
      }
    };
    if (recover) return new RankStream(print, 'never', new RepeatFilter());
    const alone = size === 1 && this.destinations.stdout !== this.destinations.stderr;
    return new RankStream(print, alone ? 'now' : destination.stream.isTTY ? 'soon' : 'never');
  }

  /** The files are laid out as Open MPI 4 has them. */
  private createCopy(rank: number, stream: Stream): string | undefined {
    const { options, size } = this.context;
    if (options.outputDirectory === undefined) return undefined;
    const folder = join(options.outputDirectory, '1', `rank.${`${rank}`.padStart(`${size}`.length, '0')}`);
    try {
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, stream), '');
    } catch (error) {
      throw new HawserError('HAWSER_LAUNCH', `cannot write to --output-filename: ${messageOf(error)}`);
    }
    return join(folder, stream);
  }

  private pace(): void {
    const congested = this.destinations.stdout.congested || this.destinations.stderr.congested;
    if (congested === this.congested) return;
    this.congested = congested;
    this.context.throttle(congested);
  }
}
