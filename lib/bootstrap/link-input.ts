import { fstatSync, ReadStream, type Stats } from 'node:fs';
import type { Readable } from 'node:stream';
import { launchNative } from './link-native.js';

type Stdin = typeof process.stdin & {
  readableBuffer: Iterable<Buffer | string | null>;
  _readableState: { decoder: { lastNeed: number; lastTotal: number } | null };
};

const LISTENER = "readline, pipe() or a 'data' listener has taken input from process.stdin";
const FILE_STREAM = 'a file stream has read from stdin';

/**
 * Tells how much of what has left the stdin pipe has yet to reach the program, or why that cannot be known.
 * Node shows no trace of a reader once it has closed, though its lines may still be queued, so they are watched.
 */
export class InputWatch {
  private stdin: Stdin | undefined = undefined;
  private readonly fileStreams: Set<Readable> = new Set();
  /** Who has read ahead into a buffer of their own, since set-up ended. */
  private hiddenBy: string | undefined = undefined;

  constructor() {
    const pipe = fstatSync(0);
    // A wrapper has put something else in the launcher's place.
    if (!pipe.isFIFO()) return;
    this.watchFileStreams(pipe);
    // Making process.stdin turns the pipe non-blocking, which would break a program that uses readSync(0).
    if (!launchNative.isBlocking(0)) this.watchStdin(process.stdin as Stdin);
    else this.awaitStdin();
  }

  /** Why a checkpoint could not tell where the program is in its input. */
  get obstacle(): string | undefined {
    if (this.hiddenBy !== undefined) return this.hiddenBy;
    const garbled = this.chunks().some((chunk) => typeof chunk === 'string' && chunk.includes('\ufffd'));
    return garbled ? 'process.stdin has decoded bytes that are not valid in its encoding' : undefined;
  }

  /** Bytes that process.stdin has read ahead of the program. */
  get buffered(): number {
    if (this.stdin === undefined) return 0;
    const { readableEncoding, _readableState } = this.stdin;
    const { lastNeed = 0, lastTotal = 0 } = _readableState.decoder ?? {};
    return this.chunks().reduce(
      (bytes, chunk) => bytes + Buffer.byteLength(chunk, readableEncoding ?? undefined),
      lastTotal - lastNeed,
    );
  }

  /** Set-up gets its input again, so a reader that has finished by now does no harm. */
  endSetup(): void {
    const { stdin } = this;
    const isOpen = (stream: Readable): boolean => !stream.readableEnded && !stream.destroyed;
    const listening = stdin?.readableDidRead && isOpen(stdin) && stdin.listenerCount('data') > 0;
    this.hiddenBy = listening ? LISTENER : [...this.fileStreams].some(isOpen) ? FILE_STREAM : undefined;
  }

  private chunks(): (Buffer | string)[] {
    return Array.from(this.stdin?.readableBuffer ?? [], (chunk) => chunk ?? '');
  }

  private awaitStdin(): void {
    const original = Object.getOwnPropertyDescriptor(process, 'stdin')!;
    const get = (): Stdin => {
      Object.defineProperty(process, 'stdin', original);
      return this.watchStdin(process.stdin as Stdin);
    };
    Object.defineProperty(process, 'stdin', { configurable: true, get });
  }

  /** A listener of our own would set the stream flowing. */
  private watchStdin(stdin: Stdin): Stdin {
    const emit = stdin.emit.bind(stdin) as (event: string, ...args: unknown[]) => boolean;
    stdin.emit = (event: string, ...args: unknown[]): boolean => {
      if (event === 'data' && stdin.listenerCount('data') > 0) this.hiddenBy = LISTENER;
      return emit(event, ...args);
    };
    return (this.stdin = stdin);
  }

  /** By whatever name they open it: /dev/stdin, /dev/fd/0 or the descriptor. */
  private watchFileStreams(pipe: Stats): void {
    const otherFiles = new WeakSet<Readable>();
    const note = (stream: ReadStream & { fd?: number }): void => {
      if (otherFiles.has(stream)) return;
      if (!isFile(stream.fd!, pipe)) return void otherFiles.add(stream);
      this.fileStreams.add(stream);
      this.hiddenBy = FILE_STREAM;
    };
    const read = ReadStream.prototype._read;
    ReadStream.prototype._read = function (size: number): void {
      note(this);
      read.call(this, size);
    };
  }
}

function isFile(fd: number, file: Stats): boolean {
  try {
    const { dev, ino } = fstatSync(fd);
    return dev === file.dev && ino === file.ino;
  } catch {
    // The stream reports a bad descriptor in its own way.
    return false;
  }
}
