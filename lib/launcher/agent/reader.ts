import { readSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';
import { launchNative } from '../../bootstrap/link-native.js';

const sharedBuffer = Buffer.allocUnsafe(2 ** 16);

/** Reads a pipe or socket with no buffer of its own, so that `drain` can put its bytes in order with another's. */
export class Reader {
  private readonly socket: Socket;

  /** Takes over `fd`. */
  constructor(
    private readonly fd: number,
    private readonly onData: (chunk: Buffer) => void,
    onClose: () => void,
  ) {
    const onread = { buffer: sharedBuffer, callback: (count: number) => this.deliver(count) };
    this.socket = new Socket({ fd, readable: true, writable: false, onread } as SocketConstructorOpts);
    this.socket.on('error', () => {}).on('close', onClose);
    this.socket.resume();
  }

  get closed(): boolean {
    return this.socket.destroyed;
  }

  throttle(paused: boolean): void {
    if (paused) this.socket.pause();
    else this.socket.resume();
  }

  /** Delivers what has been written so far, even while throttled. */
  drain(): void {
    let left = this.closed ? 0 : launchNative.unread(this.fd);
    while (left > 0 && !this.closed) {
      const count = readSync(this.fd, sharedBuffer);
      left -= count;
      this.deliver(count);
    }
  }

  close(): void {
    this.socket.destroy();
  }

  private deliver(count: number): void {
    this.onData(Buffer.from(sharedBuffer.subarray(0, count)));
  }
}
