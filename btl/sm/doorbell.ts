import { type Poller, READABLE } from '../../lib/base/poller.js';
import { sockets, WOULD_BLOCK } from '../../lib/base/sockets.js';

const SCRATCH = new Uint8Array(256);

/** The socket over which a ring was handed over. From then on it wakes a sleeper, and shows when the peer is gone. */
export class Doorbell {
  private open: boolean = true;

  constructor(
    private readonly fd: number,
    private readonly poller: Poller,
    rung: () => void,
  ) {
    poller.watch(fd, READABLE, () => {
      this.peerIsThere();
      rung();
    });
  }

  /** A full socket is ringing already, and a closed one has nobody to wake. */
  readonly ring = (): void => {
    if (this.open) sockets.write(this.fd, SCRATCH, 0, 1);
  };

  /** Asks the kernel. It may swallow a wake-up, so only a caller that is awake may ask. */
  peerIsThere(): boolean {
    if (!this.open) return false;
    const count = sockets.read(this.fd, SCRATCH, 0, SCRATCH.length);
    if (count <= 0 && count !== WOULD_BLOCK) this.close();
    return this.open;
  }

  close(): void {
    if (!this.open) return;
    this.open = false;
    this.poller.unwatch(this.fd);
    sockets.close(this.fd);
  }
}
