import { closeSync, readSync } from 'node:fs';
import type { MessagePort } from 'node:worker_threads';
import { packagePath } from '../../base/package.js';
import { type Poller, READABLE } from '../../base/poller.js';
import { sockets } from '../../base/sockets.js';
import { workerThreads } from '../../base/threads.js';
import { launchNative } from '../link-native.js';
import type { ProcessManager } from '../pmi-bootstrap.js';
import type { News, Order, WatchData } from './orders.js';
import type { Place } from './place.js';
import type { Entries, Patience } from './protocol.js';

/** Only the status depends on this: the root learns of the death itself as the channel closes. */
const ABORT_MS = 250;

interface Watch {
  readonly port: MessagePort;
  readonly doorbell: readonly [read: number, write: number];
}

/** A rank's side of its watch thread. It has two fences: to join, and to leave. */
export class RootClient implements ProcessManager {
  readonly name: string = 'HAWSER_ROOT';
  readonly rank: number;
  readonly size: number;
  readonly singleHost: boolean;
  readonly key: Uint8Array;
  onFenced: (failure?: string) => void = () => {};
  onLost: () => void = () => {};
  private readonly own: Record<string, string> = {};
  private all: readonly Entries[] = [];
  private watch: Watch | undefined = undefined;

  constructor(
    private readonly place: Place,
    private readonly patience: Patience,
    private readonly poller: Poller,
  ) {
    this.rank = place.rank;
    this.size = place.size;
    this.singleHost = place.loopback;
    this.key = place.secret;
  }

  put(key: string, text: string): void {
    this.own[key] = text;
  }

  fence(): void {
    if (this.watch === undefined) this.watch = this.startWatch();
    else this.order({ type: 'leave' });
  }

  get(rank: number, key: string): string {
    return this.all[rank][key];
  }

  hosts(): undefined {
    return undefined;
  }

  abort(code: number): void {
    this.order({ type: 'abort', code });
    if (this.watch !== undefined) sockets.waitFor(this.watch.doorbell[0], READABLE, ABORT_MS);
  }

  /** The thread has ended with its last news. */
  close(): void {}

  private order(order: Order): void {
    this.watch?.port.postMessage(order);
  }

  private startWatch(): Watch {
    const { MessageChannel, Worker } = workerThreads();
    const { port1, port2 } = new MessageChannel();
    const watch: Watch = { port: port1, doorbell: launchNative.pipe() };
    const { place, patience, own: entries } = this;
    const workerData: WatchData = { place, patience, entries, port: port2, doorbell: watch.doorbell[1] };
    // The program's preloads, from its flags or NODE_OPTIONS, are not for this thread.
    const options = { workerData, transferList: [port2], execArgv: [], env: {} };
    new Worker(packagePath('dist/bundle/root/watch.js'), options).unref();
    this.poller.watch(watch.doorbell[0], READABLE, () => this.hear(watch));
    return watch;
  }

  private hear({ port, doorbell }: Watch): void {
    readSync(doorbell[0], Buffer.alloc(1));
    const news: News = workerThreads().receiveMessageOnPort(port)!.message;
    if (news.type === 'formed') this.all = news.entries;
    else {
      this.watch = undefined;
      this.poller.unwatch(doorbell[0]);
      doorbell.forEach((fd) => closeSync(fd));
    }
    this.onFenced(news.type === 'failed' ? news.reason : undefined);
  }
}
