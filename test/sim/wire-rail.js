import { HEADER_BYTES, HEADER_WORDS } from '../../dist/btl/btl.js';
import { Commit } from '../support/frames.js';
import { SimRail } from './rail.js';
import { scratch } from './slab.js';
import { StreamReader } from './stream-reader.js';

const COALESCING_MS = 0.5;

/** A network rail, as tcp and verbs are: frames are copied out, queue for the wire, and may be lost on it. */
export class WireRail extends SimRail {
  words = undefined;
  #reader = new StreamReader(this);
  #unsent = [];
  #queuedBytes = 0;
  #owesReady = false;

  makeRoom(payload, offset, length) {
    const batched = this.#unsent.reduce((sum, frame) => sum + frame.bytes, 0);
    const needed = this.spec.backlog ? 0 : HEADER_BYTES + length;
    const used = this.#queuedBytes + batched;
    if (this.state !== 'up' || (used > 0 && used + needed > this.spec.queueBytes)) {
      this.#owesReady = true;
      this.flush();
      return -1;
    }
    const room = scratch.take(HEADER_BYTES);
    this.words = new Int32Array(room.buffer, room.byteOffset, HEADER_WORDS).fill(-1);
    return 0;
  }

  send({ payload, offset, length }, how) {
    this.#unsent.push({
      header: this.words,
      payload: scratch.copy(payload, offset, length),
      bytes: HEADER_BYTES + length,
      loan: how === Commit.Lent && this.spec.backlog ? payload.subarray(offset, offset + length) : undefined,
    });
    const coalesces = how === Commit.Soon && this.spec.backlog;
    if (coalesces) this.clock.after(COALESCING_MS, () => this.flush());
    else this.flush();
    return coalesces;
  }

  flush() {
    const unsent = this.#unsent;
    while (unsent.length > 0) {
      const fits = this.#queuedBytes === 0 || this.#queuedBytes + unsent[0].bytes <= this.spec.queueBytes;
      if (!fits) return;
      this.#transmit(unsent.shift());
    }
  }

  connected() {
    this.#ready();
  }

  fail(reason) {
    if (this.state !== 'closed') this.#unsent = [];
    super.fail(reason);
  }

  #ready() {
    if (!this.#owesReady && this.#unsent.length === 0) return;
    this.report((sink) => {
      if (this.spec.backlog) this.flush();
      if (!this.#owesReady || this.state !== 'up') return;
      this.#owesReady = false;
      sink.railReady(this);
      // The promise to report holds until the backlog has gone.
      if (this.spec.backlog && this.#unsent.length > 0) this.#owesReady = true;
    });
  }

  #transmit({ header, payload, bytes, loan }) {
    const { network, epoch, far } = this;
    const frame = { header, payload };
    const original = network.onFrame && header.slice();
    const { arrival, dropped } = this.depart(frame, bytes);
    const soundHeader = !original || frame.sealed || original.every((word, at) => word === header[at]);
    const free = () => {
      this.#queuedBytes -= bytes;
      this.#ready();
    };
    this.#queuedBytes += bytes;
    this.clock.at(arrival, () => {
      if (dropped || far === undefined || !this.carries(epoch)) return free();
      // A kernel reads lent pages as late as this. A test that tampers with frames keeps its own bytes.
      if (loan?.length > 0 && !network.onFrame) payload.set(loan);
      far.#reader.add({ frame, soundHeader, free, survives: () => this.carries(epoch) });
    });
  }
}
