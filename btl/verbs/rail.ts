// The path from one port to one port of a peer.
import { copyBytes } from '../../lib/base/bytes.js';
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext, BtlRecord, Outlet, Rail, RailSink, Region, Span, Transfer } from '../btl.js';
import type { Exchanges } from '../net/exchange.js';
import { Connector, type Owner } from './connector.js';
import type { Join } from './joins.js';
import type { Ends } from './offer.js';
import { keyOpens } from './pins.js';
import type { Domain } from './domain.js';
import type { Connection } from './connection.js';
import { recordOf, type Terms } from './record.js';
import type { SendBuffers } from './send-buffers.js';
import { RdmaTransfer } from './transfer.js';

/** What a rail needs to know of its peer. */
export interface RemoteEnd {
  readonly host: string;
  readonly device: string;
  /** The port was down when the peer started. */
  readonly down: boolean;
  readonly terms: Terms;
  /** Whether any rail to the peer serves, tcp's included. */
  served(): boolean;
}

const LAST_RESORT = 0;
const NONE_REFUSED = 2 ** 30 - 1;

type Done = (ok: boolean) => void;

export class VerbsRail implements Rail, Owner, Outlet {
  readonly outlet: Outlet = this;
  readonly btl: string = 'verbs';
  readonly device: string;
  readonly peerDevice: string;
  record: BtlRecord;
  readonly connector: Connector;
  failure: string | undefined = undefined;
  resets: number = 0;

  /** The newest connection, and the same once it has passed its path test. */
  private opened: Connection | undefined = undefined;
  private connection: Connection | undefined = undefined;
  /**
   * Set from the start if one of the ports was down, until the rail first works. Meanwhile it ranks below every
   * other rail, and its failures are no news unless it is needed, as the last rail left.
   */
  private late: { readonly reason: string; readonly record: BtlRecord; needed: boolean } | undefined =
    undefined;
  /** The shortest payload for which there was no room. */
  private refused: number = NONE_REFUSED;
  private closed: boolean = false;
  private readonly waiting: RdmaTransfer[] = [];
  private readonly abort: () => void = () => this.connector.restart();

  // A failure can be found inside a method of the rail, so a timer reports it.
  private readonly reporter: Timer;
  private reportedDown: boolean = false;
  private readonly cutShort: RdmaTransfer[] = [];

  constructor(
    private readonly context: BtlContext,
    readonly sink: RailSink,
    exchanges: Exchanges,
    private readonly domain: Domain,
    readonly peer: number,
    readonly place: number,
    readonly join: Join,
    private readonly remote: RemoteEnd,
  ) {
    this.device = domain.name;
    this.peerDevice = remote.device;
    this.record = recordOf(context.settings, domain.plan, domain.found.state, remote.terms);
    this.connector = new Connector(this, context, exchanges);
    this.reporter = context.timers.create(() => this.report());
    if (!domain.found.state.active) this.awaitPort(domain.name, context.host);
    else if (remote.down) this.awaitPort(remote.device, remote.host);
  }

  get serves(): boolean {
    return this.late === undefined && this.failure === undefined;
  }

  get words(): Int32Array {
    return this.connection!.buffer.pool.words;
  }

  get spare(): boolean {
    return this.remote.served();
  }

  reserve(payload: Uint8Array, offset: number, length: number): number {
    const at = this.connection === undefined ? -1 : this.connection.reserve(payload, offset, length);
    if (at < 0) this.refuse(length);
    return at;
  }

  nextPayload(length: number): Span | undefined {
    return this.connection?.nextPayload(length) ?? this.refuse(length);
  }

  commit(): boolean {
    this.connection!.commit();
    return false;
  }

  flush(): void {}

  registrationPays(span: Span): boolean {
    return this.domain.registrationPays(span);
  }

  expose(span: Span, access: 'read' | 'write'): Region | undefined {
    return this.takesRdma(span) ? this.domain.pins.expose(span, access === 'write', this.abort) : undefined;
  }

  put(span: Span, key: Uint8Array, keyOffset: number, done: Done): Transfer | undefined {
    return this.transfer(true, span, key, keyOffset, done);
  }

  get(span: Span, key: Uint8Array, keyOffset: number, done: Done): Transfer | undefined {
    return this.transfer(false, span, key, keyOffset, done);
  }

  close(): void {
    this.closed = true;
    this.connector.close();
    this.reporter.stop();
    for (const transfer of [...this.waiting.splice(0), ...this.cutShort.splice(0)]) transfer.cancel();
    this.domain.port.rails.delete(this);
    this.domain.starved.delete(this);
  }

  openConnection(): Connection | string {
    this.domain.port.rails.add(this);
    const connection = this.domain.openConnection(this, this.join.localGid, this.join.partition);
    if (typeof connection === 'string') return `${connection} on ${this.context.host}`;
    return (this.opened = connection);
  }

  closeConnection(connection: Connection): void {
    this.opened = this.connection = undefined;
    this.resets++;
    this.cutOff(connection.close());
  }

  describe({ endpoint }: Connection): Ends {
    const { buffers, credits } = this.domain;
    return { endpoint: endpoint.toString('base64'), testKey: buffers.testKey.toString('base64'), credits };
  }

  markDown(reason: string): void {
    this.failure = reason;
    this.cutOff(this.waiting.splice(0));
    this.reporter.start(0);
  }

  portChanged(whyDown: string | undefined): void {
    if (whyDown !== undefined) return this.connector.fail(`${whyDown} on ${this.context.host}`);
    if (this.late !== undefined && !this.domain.found.state.active) this.connector.want();
    this.connector.hurry();
  }

  pathTestPassed(): void {
    this.connection = this.opened;
    this.connector.succeeded();
    const { late } = this;
    if (late !== undefined) {
      this.late = undefined;
      this.record = late.record;
      // The sink ranks its rails anew when one returns.
      if (!this.reportedDown) this.reportDown(late.reason);
    }
    this.markUp();
  }

  markUp(): void {
    this.failure = undefined;
    if (!this.reportedDown) return;
    this.reportedDown = false;
    this.refused = 0;
    this.sink.railUp(this);
  }

  /** Uses whatever room there is now. */
  resume(): void {
    if (this.waiting.length > 0) this.startWaiting();
    if (this.refused !== NONE_REFUSED) this.offerRoom();
  }

  holdsNoneOf(buffers: SendBuffers): boolean {
    const queue = this.connection?.queueFor(this.refused);
    return queue?.buffers === buffers && queue.buffersHeld === 0;
  }

  private offerRoom(): void {
    const { connection, refused } = this;
    if (connection === undefined) return;
    if (connection.bufferFor(refused) === undefined) return this.awaitRoom(connection);
    this.refused = NONE_REFUSED;
    this.sink.railReady(this);
  }

  /** Credits and room in the queue come with this connection's own completions. */
  private awaitRoom(connection: Connection): void {
    if (connection.queueFor(this.refused).takesFrame) this.domain.starve(this);
  }

  /** The end whose port was down connects when that is up, so the other has nothing to poll. */
  private awaitPort(device: string, host: string): void {
    this.late = { reason: `${device} was down on ${host} at the start`, record: this.record, needed: false };
    this.record = { ...this.record, exclusivity: LAST_RESORT };
    this.domain.port.rails.add(this);
    if (this.domain.port.whyDown() === undefined) this.portChanged(undefined);
  }

  private refuse(length: number): undefined {
    const { connection } = this;
    this.refused = Math.min(this.refused, length);
    if (connection !== undefined) this.awaitRoom(connection);
    else if (!this.closed) this.want();
  }

  private want(): void {
    if (this.late !== undefined) {
      // A slow peer is asked for its acknowledgement on every rail, which does not make this one needed.
      if (this.remote.served()) return;
      this.late.needed = true;
    }
    this.connector.want();
  }

  private takesRdma({ length }: Span): boolean {
    const usable = !this.closed && this.failure === undefined && length > 0;
    return usable && this.domain.activate() === undefined;
  }

  private transfer(
    write: boolean,
    span: Span,
    lentKey: Uint8Array,
    keyOffset: number,
    done: Done,
  ): Transfer | undefined {
    const key = Buffer.allocUnsafe(lentKey.length);
    copyBytes(lentKey, 0, key, 0, key.length);
    const { domain } = this;
    const { length } = span;
    if (
      !keyOpens(key, this.join.remote, keyOffset, length) ||
      !this.takesRdma(span) ||
      length > domain.found.state.maxMessage
    )
      return undefined;

    const { pins } = domain;
    const lease = pins.lease(span, !write);
    if (lease === undefined) return undefined;
    const transfer = new RdmaTransfer(write, lease, length, key, keyOffset, pins, this.abort, done);
    this.waiting.push(transfer);
    if (this.connection === undefined) this.want();
    else this.startWaiting();
    return transfer;
  }

  private startWaiting(): void {
    while (this.waiting.length > 0 && this.connection?.takesTransfer) {
      const transfer = this.waiting.shift()!;
      if (!transfer.cancelled) this.connection.start(transfer);
    }
  }

  private cutOff(transfers: readonly RdmaTransfer[]): void {
    for (const transfer of transfers) {
      transfer.release();
      this.cutShort.push(transfer);
    }
    if (transfers.length > 0) this.reporter.start(0);
  }

  private report(): void {
    if (this.failure !== undefined && (this.late?.needed ?? true)) this.reportDown(this.failure);
    while (this.cutShort.length > 0) this.cutShort.shift()!.finish(false);
  }

  private reportDown(failure: string): void {
    this.reportedDown = true;
    const path = `${this.device} on ${this.context.host} to ${this.remote.device} on ${this.remote.host}`;
    this.sink.railDown(this, `${path}: ${failure}`);
  }
}
