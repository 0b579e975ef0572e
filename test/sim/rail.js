import assert from 'node:assert/strict';
import { expose, startTransfer } from './rdma.js';

const REDIAL_MS = 50;

/**
 * One end of a simulated link: its connection, its timing and its RDMA. It asserts that its caller keeps the
 * contract of `Rail`. A subclass carries the frames, with `words`, `makeRoom`, `send`, `flush` and `connected`.
 */
export class SimRail {
  /** idle, connecting, up, down or closed. */
  state;
  bytesSent = 0;
  regions = new Set();
  /** Changes when the link is cut, which loses whatever was in flight. */
  epoch = 0;
  outlet = this;
  #reserved = undefined;
  #transport;
  #far = undefined;
  #outage = undefined;
  #wireFreeAt = 0;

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
    const at = this.makeRoom(payload, offset, length);
    if (at >= 0) this.#reserved = { at, payload, offset, length };
    return at;
  }

  commit(how) {
    const reserved = this.#reserved;
    this.#reserved = undefined;
    return this.send(reserved, how);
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
  inject(frame) {
    this.far?.report((sink) => this.far.deliver(sink, frame));
  }

  deliver(sink, { header, payload }) {
    sink.receive(this, header, 0, payload, 0, payload.length);
    // Both are valid during the call only.
    header.fill(-1);
    payload.fill(0xdd);
  }

  /** Shows a frame to the network's hooks, and takes the link for it. Gives when it arrives, and whether it is lost. */
  depart(frame, bytes) {
    const { network, owner } = this;
    network.counts.frames++;
    owner.peers?.add(this.peer);
    Object.assign(frame, { rail: this, from: owner.rank, to: this.peer });
    network.trace?.(frame);
    const verdict = owner.killed ? 'drop' : network.onFrame?.(frame);
    const arrival = this.occupy(bytes)[1] + (typeof verdict === 'number' ? verdict : 0);
    owner.lastArrivalMs = Math.max(owner.lastArrivalMs ?? 0, arrival);
    return { arrival, dropped: verdict === 'drop' };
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
    if (far && this.spec.needsAck) this.clock.at(this.occupy(0)[1], () => far.fail('the peer hung up'));
  }

  fail(reason) {
    if (this.state === 'closed' || this.state === 'down') return;
    this.state = 'down';
    this.report((sink) => sink.railDown(this, reason));
  }

  #detect(outage) {
    this.clock.after(outage.detectMs, () => this.#outage === outage && this.fail('the link is cut'));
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
    this.connected();
  }
}
