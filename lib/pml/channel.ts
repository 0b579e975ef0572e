import { Commit } from '../../btl/btl.js';
import { NO_BYTES } from '../base/bytes.js';
import { Chain, type Linked } from '../base/chain.js';
import type { Endpoint } from '../bml/endpoint.js';
import type { Lane } from '../bml/lane.js';
import type { Core } from './core.js';
import type { Reliability } from './dr/reliability.js';
import { Credit } from './eager/credit.js';
import { type Body, type FragmentSource, NO_ROOM } from './fragments.js';
import { Quota } from './quotas.js';
import { highWord, Kind, writeHeader } from './wire.js';

/** Short, so that the receiver copies one out while the sender copies the next in. */
const DIRECT_FRAGMENT_BYTES = 2 ** 15;

/** A frame without a payload, waiting for room. */
interface Control extends Linked<Control> {
  readonly kind: number;
  readonly id: number;
  readonly offset: number;
  readonly length: number;
}

/** Carries frames to one peer. Each frame that it takes arrives once and undamaged, though not always in order. */
export class Channel {
  readonly credit: Credit;
  /** Why nothing more can be exchanged, once that is so. */
  gone: Error | undefined = undefined;
  private readonly controls: Chain<Control> = new Chain();
  private readonly bodies: Chain<Body> = new Chain();
  /** In those two. */
  private waiting: number = 0;

  /**
   * @param dr Undefined over a rail that is a memory copy, which loses and damages nothing.
   * @param wake Has `service` and `sendBodies` called, and the rails flushed, at the end of this pass.
   */
  constructor(
    readonly core: Core,
    readonly rank: number,
    readonly endpoint: Endpoint,
    readonly dr: Reliability | undefined,
    readonly wake: () => void,
  ) {
    this.credit = new Credit(core.options.credit);
  }

  /** All that it took has arrived, or will without this process. */
  get idle(): boolean {
    return this.controls.first === undefined && (this.dr === undefined || this.dr.idle);
  }

  get backlogged(): boolean {
    return this.controls.first !== undefined || this.bodies.first !== undefined;
  }

  /**
   * Every frame is built here, in its rail's own memory. False, with nothing taken, if there is no room.
   * @param keyLane For a frame that holds a key, the one lane on which that is good.
   */
  send(
    kind: number,
    id: number,
    w7: number,
    w8: number,
    w9: number,
    w10: number,
    bytes: Uint8Array,
    offset: number,
    length: number,
    commit: Commit,
    keyLane: Lane | undefined,
  ): boolean {
    const { dr } = this;
    if (dr !== undefined && !dr.hasRoom) return false;
    const lane = this.endpoint.reserve(bytes, offset, length, keyLane);
    if (lane === undefined) return false;
    writeHeader(lane.outlet.words, lane.at, kind, this.credit.report(), id, w7, w8, w9, w10);
    if (
      dr === undefined ? lane.outlet.commit(commit) : dr.commit(lane, bytes, offset, length, commit, keyLane)
    )
      this.wake();
    return true;
  }

  /** A frame about a range of a message. */
  sendRange(
    kind: number,
    id: number,
    offset: number,
    length: number,
    key: Uint8Array,
    keyLane: Lane | undefined,
  ): boolean {
    return this.send(
      kind,
      id,
      offset,
      highWord(offset),
      length,
      highWord(length),
      key,
      0,
      key.length,
      Commit.Now,
      keyLane,
    );
  }

  sendControl(kind: number, id: number, offset: number, length: number): void {
    if (this.gone !== undefined) return;
    if (this.controls.first === undefined && this.sendRange(kind, id, offset, length, NO_BYTES, undefined))
      return;
    this.controls.push({ kind, id, offset, length, previous: undefined, next: undefined });
    this.queued();
  }

  sendBody(source: FragmentSource, offset: number, end: number): void {
    this.bodies.push({ source, offset, end, previous: undefined, next: undefined });
    this.queued();
  }

  /** Lets go of an eager message's credit. */
  giveBack(length: number): void {
    if (this.credit.giveBack(length)) this.sendControl(Kind.Credit, 0, 0, 0);
  }

  /** Sends the acknowledgements, resends and control frames that are due. */
  service(): void {
    const { controls } = this;
    this.dr?.service();
    for (let control = controls.first; control !== undefined; control = controls.first) {
      if (!this.sendRange(control.kind, control.id, control.offset, control.length, NO_BYTES, undefined))
        return;
      controls.remove(control);
      this.waiting--;
    }
  }

  sendBodies(): void {
    const { bodies, dr } = this;
    for (let body = bodies.first; body !== undefined; body = bodies.first) {
      if (dr === undefined) this.sendFragments(body);
      else dr.sendBody(body);
      if (body.offset < body.end) return;
      bodies.remove(body);
      this.waiting--;
    }
  }

  private queued(): void {
    this.core.ration(++this.waiting, Quota.Records, 'requests, without reading the answers,');
    this.wake();
  }

  private sendFragments(body: Body): void {
    const { source, end } = body;
    for (let { offset } = body; offset < end; offset = body.offset) {
      const length = Math.min(DIRECT_FRAGMENT_BYTES, this.endpoint.maxSendSize, end - offset);
      const span = source.read(offset, length);
      if (span === NO_ROOM) return;
      if (
        span !== undefined &&
        !this.send(
          Kind.Fragment,
          source.id,
          offset,
          highWord(offset),
          0,
          0,
          span.bytes,
          span.offset,
          length,
          Commit.Now,
          undefined,
        )
      )
        return;
      body.offset = span === undefined ? end : offset + length;
    }
  }
}
