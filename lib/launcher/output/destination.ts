import type { Writable } from 'node:stream';

export const NEWLINE = 10;
/** With this much waiting for a slow reader, the ranks are held back. */
const BACKLOG_BYTES = 2 ** 20;

/** The launcher's stdout or stderr. No two sources ever share a line. */
export class Destination {
  private midLine: object | undefined = undefined;
  private broken: boolean = false;

  constructor(
    readonly stream: Writable & { isTTY?: boolean },
    onDrain: () => void,
    onError: (error: NodeJS.ErrnoException) => void,
  ) {
    stream.on('drain', onDrain).on('error', (error) => {
      if (this.broken) return;
      this.broken = true;
      onError(error);
      onDrain();
    });
  }

  get congested(): boolean {
    return !this.broken && this.stream.writableLength > BACKLOG_BYTES;
  }

  /** `tag` goes before each line. */
  write(source: object, bytes: Buffer, tag: string = ''): void {
    if (this.broken || bytes.length === 0) return;
    const continuing = this.midLine === source;
    if (this.midLine !== undefined && !continuing) this.stream.write('\n');
    this.midLine = bytes[bytes.length - 1] === NEWLINE ? undefined : source;
    if (tag === '') return void this.stream.write(bytes);
    const tagged = bytes.toString('latin1').replace(/\n(?!$)/g, `\n${tag}`);
    this.stream.write(Buffer.from(continuing ? tagged : tag + tagged, 'latin1'));
  }
}
