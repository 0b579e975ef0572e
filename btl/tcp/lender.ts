import { sockets } from '../../lib/base/sockets.js';
import { tcpSocket } from '../net/native.js';

/** Writes payloads by reference, for all of a rank's connections. Where the system forbids that, it copies. */
export class Lender {
  private readonly pipe: Int32Array = new Int32Array(2);
  private state: 'unopened' | 'open' | 'unavailable' = 'unopened';

  /** As `sockets.writePair`, but the kernel may go on reading the payload until the peer has it. */
  write(
    fd: number,
    head: Uint8Array,
    headOffset: number,
    headLength: number,
    payload: Uint8Array,
    offset: number,
    length: number,
  ): number {
    if (this.state === 'unopened') this.state = tcpSocket.openPipe(this.pipe) === 0 ? 'open' : 'unavailable';
    return this.state === 'open'
      ? tcpSocket.lend(this.pipe, fd, head, headOffset, headLength, payload, offset, length)
      : sockets.writePair(fd, head, headOffset, headLength, payload, offset, length);
  }

  close(): void {
    if (this.state === 'open') for (const fd of this.pipe) sockets.close(fd);
    this.state = 'unavailable';
  }
}
