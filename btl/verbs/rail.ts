// The path from one port to one port of a peer.
import type { Timer } from '../../lib/base/timers.js';
import type { BtlContext, BtlRecord, Outlet, Rail, RailSink, Region, Span, Transfer } from '../btl.js';
import type { Exchanges } from '../net/exchange.js';
import { Connector, type Owner } from './connector.js';
import type { Join } from './gids.js';
import { native } from './native.js';
import { recordOf } from './plan.js';
import type { Port } from './port.js';
import type { QueuePair } from './queue-pair.js';
import { RdmaTransfer } from './transfer.js';

/** What a rail needs to know of its peer. */
export interface RemoteEnd {
  readonly host: string;
  readonly device: string;
  /** The port was down when the peer started. */
  readonly down: boolean;
  readonly maxSendSize: number;
  readonly credits: number;
  /** Whether any rail to the peer serves, tcp's included. */
  served(): boolean;
}

const LAST_RESORT = 0;

type Done = (ok: boolean) => void;

export class VerbsRail implements Rail, Owner, Outlet {
  readonly outlet: Outlet = this;
  readonly btl: string = 'verbs';
  readonly device: string;
  record: BtlRecord;
  readonly connector: Connector;
  failure: string | undefined = undefined;

  /** The newest pair, and the same once it has passed its path test. */
  private opened: QueuePair | undefined = undefined;
  private pair: QueuePair | undefined = undefined;
  /**
   * Set from the start if one of the ports was down, until the rail first works. Meanwhile it ranks below every
   * other rail, and its failures are no news unless it is needed, as the last rail left.
   */
  private late: { readonly reason: string; readonly record: BtlRecord; needed: boolean } | undefined =
    undefined;
  private refused: boolean = false;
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
    private readonly port: Port,
    readonly peer: number,
    readonly join: Join,
    private readonly remote: RemoteEnd,
  ) {
    this.device = port.name;
    const maxSendSize = Math.min(port.plan.maxSendSize, remote.maxSendSize);
    this.record = recordOf(context.settings, port.plan, port.found.state, maxSendSize);
    this.connector = new Connector(this, context, exchanges, remote.credits);
    this.reporter = context.timers.create(() => this.report());
    if (!port.found.state.active) this.awaitPort(port.name, context.host);
    else if (remote.down) this.awaitPort(remote.device, remote.host);
  }

  get serves(): boolean {
    return this.late === undefined && this.failure === undefined;
  }

  get words(): Int32Array {
    return this.port.pool.words;
  }

  reserve(payload: Uint8Array, offset: number, length: number): number {
    const { pair } = this;
    if (pair?.takesFrame) return pair.reserve(payload, offset, length);
    this.refuse();
    return -1;
  }

  nextPayload(length: number): Span | undefined {
    return this.pair?.takesFrame ? this.port.pool.payloadAt(this.port.nextBuffer, length) : this.refuse();
  }

  commit(): boolean {
    this.pair!.commit();
    return false;
  }

  flush(): void {}

  expose(span: Span, access: 'read' | 'write'): Region | undefined {
    return this.takesRdma(span) ? this.port.pins.expose(span, access === 'write') : undefined;
  }

  put(span: Span, key: Uint8Array, keyOffset: number, done: Done): Transfer | undefined {
    return this.transfer(true, span, key, keyOffset, done);
  }

  get(span: Span, key: Uint8Array, keyOffset: number, done: Done): Transfer | undefined {
    return this.transfer(false, span, key, keyOffset, done);
  }

  close(): void {
    this.closed = true;
    this.connector.drop();
    this.reporter.stop();
    for (const transfer of [...this.waiting.splice(0), ...this.cutShort.splice(0)]) transfer.cancel();
    this.port.rails.delete(this);
    this.port.starved.delete(this);
  }

  openPair(): QueuePair | string {
    this.port.rails.add(this);
    const pair = this.port.openPair(this, this.join.localGid);
    if (typeof pair === 'string') return `${pair} on ${this.context.host}`;
    return (this.opened = pair);
  }

  closePair(pair: QueuePair): void {
    this.opened = this.pair = undefined;
    this.cutOff(pair.close());
  }

  markDown(reason: string): void {
    this.failure = reason;
    this.cutOff(this.waiting.splice(0));
    this.reporter.start(0);
  }

  portChanged(whyDown: string | undefined): void {
    if (whyDown !== undefined) return this.connector.fail(`${whyDown} on ${this.context.host}`);
    if (this.late !== undefined && !this.port.found.state.active) this.connector.want();
    this.connector.hurry();
  }

  pathTestPassed(): void {
    this.pair = this.opened;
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
    this.refused = true;
    this.sink.railUp(this);
  }

  /** Uses whatever room there is now. */
  resume(): void {
    if (this.waiting.length > 0) this.startWaiting();
    if (!this.refused || this.pair === undefined) return;
    if (!this.pair.takesFrame) return void this.port.starved.add(this);
    this.refused = false;
    this.sink.railReady(this);
  }

  /** The end whose port was down connects when that is up, so the other has nothing to poll. */
  private awaitPort(device: string, host: string): void {
    this.late = { reason: `${device} was down on ${host} at the start`, record: this.record, needed: false };
    this.record = { ...this.record, exclusivity: LAST_RESORT };
    this.port.rails.add(this);
    if (this.port.whyDown() === undefined) this.portChanged(undefined);
  }

  private refuse(): undefined {
    this.refused = true;
    if (this.pair !== undefined) this.port.starved.add(this);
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
    return usable && this.port.activate() === undefined;
  }

  private transfer(
    write: boolean,
    span: Span,
    key: Uint8Array,
    keyOffset: number,
    done: Done,
  ): Transfer | undefined {
    const { pins, found } = this.port;
    const { length } = span;
    if (!this.takesRdma(span) || length > found.state.maxMessage) return undefined;
    if (!Number.isSafeInteger(keyOffset) || native.keyCovers(key, keyOffset, length) === 0) return undefined;
    const lease = pins.lease(span, !write);
    if (lease === undefined) return undefined;
    const transfer = new RdmaTransfer(
      write,
      lease,
      length,
      new Uint8Array(key),
      keyOffset,
      pins,
      this.abort,
      done,
    );
    this.waiting.push(transfer);
    if (this.pair === undefined) this.want();
    else this.startWaiting();
    return transfer;
  }

  private startWaiting(): void {
    while (this.waiting.length > 0 && this.pair?.takesTransfer) {
      const transfer = this.waiting.shift()!;
      if (!transfer.cancelled) this.pair.start(transfer);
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
