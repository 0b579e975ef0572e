import { closeSync } from 'node:fs';
import { Socket } from 'node:net';
import { launchNative } from '../../bootstrap/link-native.js';

/** A write of this size is taken whole or not at all, which keeps the count of bytes exact. */
const PIPE_BUF = 4096;

/** Rank 0's stdin, when the launcher feeds it. */
export class InputPipe {
  /** The agent keeps this end too, to see how much is unread after the other is closed. */
  readonly readFd: number;
  private readonly writer: Socket;
  private written: number = 0;

  constructor() {
    const [readFd, writeFd] = launchNative.pipe();
    this.readFd = readFd;
    this.writer = new Socket({ fd: writeFd, readable: false, writable: true }).on('error', () => {});
  }

  /** How much the rank has taken from the pipe. */
  get bytesRead(): number {
    return this.written - launchNative.unread(this.readFd);
  }

  /** One write at a time. No bytes mean the end. */
  write(bytes: Buffer, taken: () => void): void {
    if (bytes.length === 0) return void this.writer.destroy();
    const piece = bytes.subarray(0, PIPE_BUF);
    this.writer.write(piece, (error) => {
      if (error || this.writer.destroyed) return;
      this.written += piece.length;
      if (piece.length < bytes.length) this.write(bytes.subarray(PIPE_BUF), taken);
      else taken();
    });
  }

  close(): void {
    this.writer.destroy();
    closeSync(this.readFd);
  }
}
