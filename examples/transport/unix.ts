// A whole transport, over Unix sockets. Each rank writes to a peer on a connection that it dialed, and reads from one that it accepted.
//   hawser run -n 4 --btl ./examples/transport/unix.ts examples/heat.ts
import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import type { Btl, BtlContext, BtlModule, BtlRecord, Outlet, Rail, RailSink, Timer } from 'hawser/btl';
import { bytes, describeErrno, HEADER_BYTES, HEADER_WORDS, MIN_SEND_SIZE, NO_RDMA } from 'hawser/btl';
import { orThrow, READABLE, sockets, WOULD_BLOCK, WRITABLE } from 'hawser/btl';

/** Linux calls a Unix socket writable only when three quarters of its 208 KiB are free, so it then takes such a frame whole. */
const LONGEST_PAYLOAD = 64 * 1024;
/** A frame on the wire is its payload's length, its header, and its payload. */
const PREFIX_BYTES = 4 + HEADER_BYTES;
/** A connection begins with the rank that dialed it, and a proof. */
const HELLO_BYTES = 4 + 32;
const REDIAL_MS = 50;

const settings = {
  unixMaxSendSize: {
    argument: 'BYTES',
    help: 'longest fragment on a Unix socket',
    default: '32K',
    parse: bytes(MIN_SEND_SIZE, LONGEST_PAYLOAD),
  },
};
type Context = BtlContext<typeof settings>;

function recordOf({ unixMaxSendSize }: Context['settings']): BtlRecord {
  return {
    ...NO_RDMA,
    eagerLimit: unixMaxSendSize,
    maxSendSize: unixMaxSendSize,
    latencyUs: 5,
    bandwidthMBps: 2000,
    // Before tcp, and after verbs and sm.
    exclusivity: 200,
    // Frames go down with their connection, and Hawser then sends them again.
    needsAck: true,
    needsChecksum: false,
  };
}

/** Only a rank of this job can make it, and it holds for one process at each end. */
function helloOf(context: Context, from: number, to: number): Buffer {
  const ends = [from, to].map((rank) => context.cardOf(rank).addresses.unix);
  const proof = createHmac('sha256', context.secret()).update(JSON.stringify(ends)).digest();
  return Buffer.concat([new Uint8Array(Int32Array.of(from).buffer), proof]);
}

/** The way to one peer. */
class UnixRail implements Rail, Outlet {
  readonly btl: string = 'unix';
  readonly device: string = 'socket';
  readonly outlet: Outlet = this;
  readonly words: Int32Array = new Int32Array(1 + HEADER_WORDS);
  private readonly prefix: Uint8Array = new Uint8Array(this.words.buffer);
  private payload: Uint8Array = new Uint8Array(0);
  private fd: number | undefined;
  /** Why the connection was lost, until one is made again. */
  private failure: string | undefined;
  /** The sink may not be called from inside a rail's methods, so those leave dialing and reporting to this. */
  private readonly dialer: Timer;

  constructor(
    private readonly context: Context,
    private readonly sink: RailSink,
    readonly peer: number,
    readonly record: BtlRecord,
    private readonly address: string,
  ) {
    this.dialer = context.timers.create(() => this.dial());
  }

  reserve(payload: Uint8Array, offset: number, length: number): number {
    if (this.fd === undefined) {
      if (!this.dialer.pending) this.dialer.start(0);
      return -1;
    }
    if (sockets.waitFor(this.fd, WRITABLE, 0) <= 0) {
      this.watch(READABLE | WRITABLE);
      return -1;
    }
    this.payload = payload.subarray(offset, offset + length);
    this.words[0] = length;
    return 1;
  }

  commit(): boolean {
    const { fd, prefix, payload } = this;
    const written = sockets.writePair(fd!, prefix, 0, PREFIX_BYTES, payload, 0, payload.length);
    if (written < 0) this.lose(describeErrno(written));
    else if (written < PREFIX_BYTES + payload.length)
      this.lose('a frame did not fit: lower --unix-max-send-size');
    return false;
  }

  /** Nothing is held back. */
  flush(): void {}

  close(): void {
    this.dialer.stop();
    if (this.fd === undefined) return;
    this.context.poller.unwatch(this.fd);
    sockets.close(this.fd);
    this.fd = undefined;
  }

  private dial(): void {
    const { context, sink, failure } = this;
    const fd = sockets.connectUnix(this.address);
    if (fd < 0) {
      this.dialer.start(REDIAL_MS);
      // A full queue means a busy peer, which is no failure.
      if (fd !== WOULD_BLOCK) sink.railDown(this, (this.failure = `cannot connect (${describeErrno(fd)})`));
      return;
    }
    sockets.write(fd, helloOf(context, context.rank, this.peer), 0, HELLO_BYTES);
    this.fd = fd;
    this.failure = undefined;
    this.watch(READABLE);
    if (failure !== undefined) {
      // This has Hawser send again what the last connection may have lost.
      sink.railDown(this, failure);
      sink.railUp(this);
    }
    sink.railReady(this);
  }

  private watch(events: number): void {
    this.context.poller.watch(this.fd!, events, (ready) => {
      // The peer writes nothing here, so anything but room is its hanging up.
      if (ready !== WRITABLE) return this.lose('the peer closed the connection');
      this.watch(READABLE);
      this.sink.railReady(this);
    });
  }

  private lose(reason: string): void {
    this.close();
    this.failure = reason;
    this.dialer.start(REDIAL_MS);
  }
}

/** A connection that was accepted. It has a rail once its hello has been checked. */
interface Inlet {
  readonly fd: number;
  rail?: UnixRail;
  buffer: Buffer;
  filled: number;
}

class UnixBtl implements Btl {
  readonly name: string = 'unix';
  /** New for each process, so nothing that was meant for a rank's last incarnation reaches this one. */
  readonly address: string = `hawser-unix-${randomUUID()}`;
  private readonly listener: number = orThrow(sockets.listenUnix(this.address), 'listen on a Unix socket');
  private readonly rails: Map<number, UnixRail> = new Map();
  private readonly inlets: Set<Inlet> = new Set();
  private readonly header: Int32Array = new Int32Array(HEADER_WORDS);
  private sink: RailSink | undefined;

  constructor(private readonly context: Context) {}

  start(sink: RailSink): void {
    this.sink = sink;
    this.context.poller.watch(this.listener, READABLE, () => this.accept());
  }

  railsTo(peer: number): UnixRail[] {
    const { context, rails } = this;
    const { hostId, addresses } = context.cardOf(peer);
    if (peer === context.rank || hostId !== context.hostId || typeof addresses.unix !== 'string') return [];
    if (!rails.has(peer))
      rails.set(peer, new UnixRail(context, this.sink!, peer, recordOf(context.settings), addresses.unix));
    return [rails.get(peer)!];
  }

  forget(peer: number): void {
    this.rails.get(peer)?.close();
    this.rails.delete(peer);
    for (const inlet of this.inlets) if (inlet.rail?.peer === peer) this.drop(inlet);
  }

  // Everything happens in the poller's handlers, so there is nothing to poll, and no wake-up to ask for.
  poll(): number {
    return 0;
  }

  arm(): boolean {
    return true;
  }

  disarm(): void {}

  close(): void {
    for (const rail of this.rails.values()) rail.close();
    for (const inlet of this.inlets) this.drop(inlet);
    this.context.poller.unwatch(this.listener);
    sockets.close(this.listener);
  }

  private accept(): void {
    const fd = sockets.accept(this.listener);
    if (fd === WOULD_BLOCK) return;
    const inlet = { fd: orThrow(fd, 'accept a peer'), buffer: Buffer.alloc(HELLO_BYTES), filled: 0 };
    this.inlets.add(inlet);
    this.context.poller.watch(fd, READABLE, () => this.read(inlet));
  }

  private read(inlet: Inlet): void {
    const { fd, buffer, filled } = inlet;
    const count = sockets.read(fd, buffer, filled, buffer.length - filled);
    if (count === WOULD_BLOCK) return;
    if (count <= 0) return this.drop(inlet);
    inlet.filled += count;
    if (inlet.rail !== undefined) this.deliver(inlet, inlet.rail);
    else if (inlet.filled === HELLO_BYTES) this.admit(inlet);
  }

  /** A restarted peer that is here before its card is turned away, and dials again. */
  private admit(inlet: Inlet): void {
    const { context } = this;
    const from = inlet.buffer.readUInt32LE(0);
    if (from >= context.size || !timingSafeEqual(inlet.buffer, helloOf(context, from, context.rank)))
      return this.drop(inlet);
    [inlet.rail] = this.railsTo(from);
    if (inlet.rail === undefined) return this.drop(inlet);
    inlet.buffer = Buffer.alloc(2 * (PREFIX_BYTES + LONGEST_PAYLOAD));
    inlet.filled = 0;
  }

  private deliver(inlet: Inlet, rail: UnixRail): void {
    const { buffer, filled } = inlet;
    let at = 0;
    while (filled - at >= PREFIX_BYTES && this.inlets.has(inlet)) {
      const length = buffer.readUInt32LE(at);
      if (length > LONGEST_PAYLOAD) return this.drop(inlet);
      if (filled - at < PREFIX_BYTES + length) break;
      for (let word = 0; word < HEADER_WORDS; word++)
        this.header[word] = buffer.readInt32LE(at + 4 + 4 * word);
      this.sink!.receive(rail, this.header, 0, buffer, at + PREFIX_BYTES, length);
      at += PREFIX_BYTES + length;
    }
    buffer.copyWithin(0, at, filled);
    inlet.filled -= at;
  }

  private drop(inlet: Inlet): void {
    this.inlets.delete(inlet);
    this.context.poller.unwatch(inlet.fd);
    sockets.close(inlet.fd);
  }
}

export default {
  version: 1,
  name: 'unix',
  settings,
  open: (context) => new UnixBtl(context),
  describe: (values) => ({
    devices: [{ name: 'socket', record: recordOf(values), details: {} }],
    problems: [],
  }),
} satisfies BtlModule<typeof settings>;
