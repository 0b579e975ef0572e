import { READABLE, type Poller } from '../base/poller.js';
import { sockets } from '../base/sockets.js';
import type { ProcessManager } from './pmi-bootstrap.js';
import { nativePmix, type NativePmix } from './pmi-native.js';

/** A client of PMIx, as Open MPI's mpirun and Slurm's pmix plug-in serve it. */
export class PmixClient implements ProcessManager {
  readonly name: ProcessManager['name'] = 'pmix';
  readonly rank: number;
  readonly size: number;
  readonly singleHost: boolean;
  onFenced: (failure?: string) => void = () => {};
  onLost: () => void = () => {};
  private readonly native: NativePmix = nativePmix();
  private readonly eventFd: number;

  constructor(private readonly poller: Poller) {
    const obstacle = this.native.whyUnavailable();
    if (obstacle !== undefined) throw new Error(obstacle);
    const job = this.native.open();
    this.rank = job.rank;
    this.size = job.size;
    this.singleHost = job.localSize === job.size;
    this.eventFd = job.eventFd;
    poller.watch(this.eventFd, READABLE, () => this.onEvent());
  }

  put(key: string, text: string): void {
    this.native.put(`hawser.${key}`, text);
  }

  get(rank: number, key: string): string {
    return this.native.get(rank, `hawser.${key}`);
  }

  fence(): void {
    this.native.fence();
  }

  hosts(): readonly number[] | undefined {
    const hosts = Array.from({ length: this.size }, (_, rank) => this.native.host(rank));
    return hosts.includes(-1) ? undefined : hosts;
  }

  abort(code: number): void {
    this.native.abortAtExit(code);
  }

  close(): void {
    this.poller.unwatch(this.eventFd);
    this.native.close();
  }

  private onEvent(): void {
    const event = new Int32Array(1);
    if (sockets.read(this.eventFd, new Uint8Array(event.buffer), 0, event.byteLength) <= 0) return;
    if (event[0] === this.native.SERVER_LOST) this.onLost();
    else this.onFenced(event[0] === this.native.FENCED ? undefined : this.native.describe(event[0]));
  }
}
