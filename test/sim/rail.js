import assert from 'node:assert/strict';
import { HEADER_BYTES, HEADER_WORDS } from '../../dist/btl/btl.js';
import { Commit } from '../support/frames.js';
import { expose, startTransfer } from './rdma.js';
import { scratch } from './slab.js';

const REDIAL_MS = 50;
const COALESCING_MS = 0.5;

/** One end of a simulated link. It asserts that its caller keeps the contract of `Rail`. */
export class SimRail {
  /** idle, connecting, up, down or closed. */
  state;
  bytesSent = 0;
  regions = new Set();
  /** Changes when the link is cut, which loses whatever was in flight. */
  epoch = 0;
  outlet = this;
  words = undefined;
  #reserved = undefined;
  #transport;
  #far = undefined;
  #outage = undefined;
  #unsent = [];
  #queuedBytes = 0;
  #wireFreeAt = 0;
  #owesReady = false;

  constructor(transport, spec, peer) {
    const { network, owner } = transport;
    Object.assign(this, { network, owner, spec, peer, btl: spec.btl, device: spec.device, record: spec });
    this.#transport = transport;
    this.clock = network.clock;
    this.latencyMs = (spec.actualLatencyUs ?? spec.latencyUs) / 1000;
    this.state = spec.connectMs === 0 ? 'up' : 'idle';
    this.checkLink();
  }

  reserve(payload, offset, length) {
    assert.notEqual(this.state, 'closed', 'a forgotten rail was used');
    assert.equal(this.#reserved, undefined, 'a frame was reserved and not committed');
    assert(length <= this.spec.maxSendSize, 'a frame is over the max send size');
    assert(length === 0 || offset + length <= payload.length, 'a payload runs past its array');
    if (this.state === 'idle') this.#connect();
    const batched = this.#unsent.reduce((sum, frame) => sum + frame.bytes, 0);
    const needed = this.spec.backlog ? 0 : HEADER_BYTES + length;
    const used = this.#queuedBytes + batched;
    if (this.state !== 'up' || (used > 0 && used + needed > this.spec.queueBytes)) {
      this.#owesReady = true;
      this.#push();
      return -1;
    }
    const room = scratch.take(HEADER_BYTES);
    this.words = new Int32Array(room.buffer, room.byteOffset, HEADER_WORDS).fill(-1);
    this.#reserved = { payload, offset, length };
    return 0;
  }

  commit(how) {
    const { payload, offset, length } = this.#reserved;
    this.#reserved = undefined;
    this.#unsent.push({
      header: this.words,
      payload: scratch.copy(payload, offset, length),
      bytes: HEADER_BYTES + length,
      loan: how === Commit.Lent && this.spec.backlog ? payload.subarray(offset, offset + length) : undefined,
    });
    const coalesces = how === Commit.Soon && this.spec.backlog;
    if (coalesces) this.clock.after(COALESCING_MS, () => this.#push());
    else this.#push();
    return coalesces;
  }

  flush() {
    this.#push();
  }

  expose(span, access) {
    return expose(this, span, access);
  }

  put(span, key, keyOffset, done) {
    return startTransfer(this, 'put', span, key, keyOffset, done);
  }

  get(span, key, keyOffset, done) {
    return startTransfer(this, 'get', span, key, keyOffset, done);
  }

  /** Hands a frame straight to the other end. */
  inject({ header, payload }) {
    this.far?.report((sink) => {
      sink.receive(this.far, header, 0, payload, 0, payload.length);
      // Both are valid during the call only.
      header.fill(-1);
      payload.fill(0xdd);
    });
  }

  get far() {
    return (this.#far ??= this.network.farEnd(this));
  }

  /** Whether something that left in `epoch` gets through. */
  carries(epoch) {
    if (epoch === this.epoch && this.network.outageOf(this) === undefined) return true;
    this.network.counts.lostToCuts++;
    return false;
  }

  /** Takes the wire for `bytes`, and returns when their first and last reach the other end. */
  occupy(bytes) {
    const start = Math.max(this.clock.now, this.#wireFreeAt);
    this.#wireFreeAt = start + bytes / ((this.spec.actualBandwidthMBps ?? this.spec.bandwidthMBps) * 1000);
    this.bytesSent += bytes;
    return [start + this.latencyMs, this.#wireFreeAt + this.latencyMs];
  }

  /** Runs `action` with the sink when the rank next polls, unless the rail has closed by then. */
  report(action) {
    this.#transport.report(() => this.state === 'closed' || action(this.#transport.sink));
  }

  checkLink() {
    const outage = this.network.outageOf(this);
    if (outage === this.#outage) return;
    this.#outage = outage;
    this.epoch++;
    if (outage === undefined) {
      if (this.state === 'down') this.#dial();
    } else if (this.state === 'up' || this.state === 'connecting') {
      this.#detect(outage);
    }
  }

  close() {
    const far = this.#far;
    this.state = 'closed';
    for (const id of this.regions) this.network.regions.delete(id);
    // What is on the wire still arrives, and the hang-up follows it.
    if (far && this.spec.needsAck) this.clock.at(this.occupy(0)[1], () => far.#fail('the peer hung up'));
  }

  #detect(outage) {
    this.clock.after(outage.detectMs, () => this.#outage === outage && this.#fail('the link is cut'));
  }

  #fail(reason) {
    if (this.state === 'closed' || this.state === 'down') return;
    this.state = 'down';
    this.#unsent = [];
    this.report((sink) => sink.railDown(this, reason));
  }

  #connect() {
    this.state = 'connecting';
    if (this.#outage) this.#detect(this.#outage);
    this.#dial();
  }

  #dial() {
    this.clock.after(this.spec.connectMs, () => {
      if (this.state === 'closed' || this.state === 'up') return;
      const { far } = this;
      if (far === undefined || this.#outage) {
        if (this.state === 'connecting') this.clock.after(REDIAL_MS, () => this.#dial());
        return;
      }
      // The kernel shows that the path is back, but the handshake needs the peer's process to run.
      if (this.state === 'down') this.report((sink) => sink.railUp(this));
      this.state = 'connecting';
      far.report(() => {
        if (this.#outage) return this.#dial();
        far.#far = this;
        far.#establish();
        this.#establish();
      });
    });
  }

  #establish() {
    if (this.state === 'closed' || this.state === 'up') return;
    if (this.state === 'down') this.report((sink) => sink.railUp(this));
    this.state = 'up';
    this.#ready();
  }

  #ready() {
    if (!this.#owesReady && this.#unsent.length === 0) return;
    this.report((sink) => {
      if (this.spec.backlog) this.#push();
      if (!this.#owesReady || this.state !== 'up') return;
      this.#owesReady = false;
      sink.railReady(this);
      // The promise to report holds until the backlog has gone.
      if (this.spec.backlog && this.#unsent.length > 0) this.#owesReady = true;
    });
  }

  #push() {
    const unsent = this.#unsent;
    while (unsent.length > 0) {
      const fits = this.#queuedBytes === 0 || this.#queuedBytes + unsent[0].bytes <= this.spec.queueBytes;
      if (!fits) return;
      this.#transmit(unsent.shift());
    }
  }

  #transmit({ header, payload, bytes, loan }) {
    const { network, clock, epoch, far, owner } = this;
    network.counts.frames++;
    owner.peers?.add(this.peer);
    const frame = { rail: this, from: owner.rank, to: this.peer, header, payload };
    network.trace?.(frame);
    const verdict = network.onFrame?.(frame);
    const arrival = this.occupy(bytes)[1] + (typeof verdict === 'number' ? verdict : 0);
    const free = () => {
      this.#queuedBytes -= bytes;
      this.#ready();
    };
    this.#queuedBytes += bytes;
    owner.lastArrivalMs = Math.max(owner.lastArrivalMs ?? 0, arrival);
    clock.at(arrival, () => {
      if (verdict === 'drop' || far === undefined || !this.carries(epoch)) return free();
      // A kernel reads lent pages as late as this. A test that tampers with frames keeps its own bytes.
      if (loan?.length > 0 && !network.onFrame) payload.set(loan);
      far.report(free);
      this.inject(frame);
    });
  }
}
