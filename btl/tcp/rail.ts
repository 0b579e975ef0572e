import type { Poller } from '../../lib/base/poller.js';
import type { BtlRecord, Commit, Outlet, RailSink, Span } from '../btl.js';
import type { Dialer, DialerEvents, Network, Path } from '../net/index.js';
import { tcpSocket } from '../net/native.js';
import type { Activity } from './activity.js';
import { Connection, type ConnectionOwner } from './connection.js';
import { LOOPBACK } from './record.js';

/** Long enough for the launcher's word that the peer has left to come first. */
const REDIAL_AFTER_GOODBYE_MS = 1000;

/** What all of a rank's rails share. */
export interface RailHost {
  readonly poller: Poller;
  readonly network: Pick<Network, 'dialer'>;
  readonly activity: Activity;
  readonly sink: RailSink;
  /** How much a connection keeps of what the kernel has no room for. */
  readonly backlogBytes: number;
}

/** One pair of interfaces, and whichever connection joins them just now. */
export class TcpRail implements ConnectionOwner, DialerEvents, Outlet {
  readonly outlet: Outlet = this;
  readonly btl: string = 'tcp';
  readonly device: string;
  readonly dialer: Dialer;
  down: boolean = false;
  private connection: Connection | undefined = undefined;
  /** The last dial failed, whether or not that was reported. */
  private failing: boolean = false;
  private redialDelayMs: number = 0;
  private closed: boolean = false;

  /** @param siblings Every rail to this peer, which this one joins. */
  constructor(
    private readonly host: RailHost,
    readonly peer: number,
    readonly record: BtlRecord,
    path: Path,
    private readonly siblings: readonly TcpRail[],
  ) {
    this.device = path.device;
    this.dialer = host.network.dialer(peer, siblings.length, path, this);
  }

  get words(): Int32Array {
    return this.connection!.words;
  }

  reserve(payload: Uint8Array, offset: number, length: number): number {
    if (this.connection !== undefined) return this.connection.reserve(payload, offset, length);
    this.refuse();
    return -1;
  }

  nextPayload(length: number): Span | undefined {
    return this.connection === undefined ? this.refuse() : this.connection.nextPayload(length);
  }

  commit(how: Commit): boolean {
    return this.connection!.commit(how);
  }

  flush(): void {
    this.connection?.flush();
  }

  poll(): number {
    return this.connection?.poll() ?? 0;
  }

  connected(fd: number): void {
    const { poller, activity, sink, backlogBytes } = this.host;
    const old = this.connection;
    if (old !== undefined) {
      activity.remove(old);
      old.discard();
    }
    tcpSocket.tune(fd, this.device === LOOPBACK);
    this.connection = new Connection(fd, poller, this, sink, backlogBytes);
    activity.add(this.connection);
    this.failing = false;
    this.redialDelayMs = 0;
    if (old !== undefined) this.reportDown('the peer lost the connection');
    this.reachable();
    if (!this.closed) sink.railReady(this);
  }

  failed(reason: string): void {
    this.failing = true;
    // A path that has never worked may be a black hole or a container bridge: no news while another serves.
    this.dialer.spare = !this.siblings.every((rail) => rail.failing || rail.down);
    if (this.dialer.serial > 0 || !this.dialer.spare) this.reportDown(reason);
  }

  reachable(): void {
    this.failing = false;
    if (!this.down || this.closed) return;
    this.down = false;
    this.host.sink.railUp(this);
  }

  disconnected(reason: string | undefined): void {
    this.dropConnection();
    this.dialer.lost();
    if (reason === undefined) {
      this.redialDelayMs = REDIAL_AFTER_GOODBYE_MS;
      // A sender that found the rail full would otherwise never try again.
      return this.host.sink.railReady(this);
    }
    for (const rail of this.siblings) rail.dialer.connect();
    this.reportDown(reason);
  }

  woken(connection: Connection): void {
    this.host.activity.warm(connection);
  }

  close(): void {
    this.closed = true;
    this.dialer.close();
    this.connection?.close();
    this.dropConnection();
  }

  private dropConnection(): void {
    if (this.connection !== undefined) this.host.activity.remove(this.connection);
    this.connection = undefined;
  }

  private reportDown(reason: string): void {
    this.down = true;
    this.host.sink.railDown(this, reason);
  }

  private refuse(): undefined {
    if (!this.closed) this.dialer.connect(this.redialDelayMs);
  }
}
