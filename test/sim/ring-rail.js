import assert from 'node:assert/strict';
import { HEADER_BYTES, HEADER_WORDS } from '../../dist/btl/btl.js';
import { DAMAGED, ringFootprint, RingReader, RingWriter } from '../../dist/btl/memory/ring.js';
import { SimRail } from './rail.js';

const MAX_RING_BYTES = 2 ** 20;

function shapeOf({ queueBytes, maxSendSize }) {
  const least = Math.max(Math.min(queueBytes, MAX_RING_BYTES), 4 * maxSendSize);
  return { ringBytes: 2 ** Math.ceil(Math.log2(least)), maxPayload: maxSendSize };
}

/** The real ring, as sm and self use it. Only time is simulated: the reader sees a record once its latency has passed. */
export class RingRail extends SimRail {
  #writer = new RingWriter(() => this.#attach());
  #buffer = undefined;
  /** The other end of `#writer`, until the first frame arrives and the peer takes it over. */
  #farReader = undefined;
  #lastArrival = 0;
  #owesReady = false;
  #reader = undefined;
  #visible = 0;
  #readDue = false;

  get words() {
    return this.#writer.words;
  }

  makeRoom(payload, offset, length) {
    const writer = this.#writer;
    const at = writer.reserve(payload, offset, length);
    if (at >= 0) {
      writer.words.fill(-1, at, at + HEADER_WORDS);
    } else if (writer.attached) {
      this.network.counts.fullRings++;
      assert(writer.arm(), 'a ring refused a frame that fits');
    } else {
      this.#owesReady = true;
    }
    return at;
  }

  send({ at, length }) {
    const writer = this.#writer;
    const header = writer.words.subarray(at, at + HEADER_WORDS);
    const payload = new Uint8Array(this.#buffer, 4 * at + HEADER_BYTES, length);
    const frame = { header, payload };
    const { arrival, dropped } = this.depart(frame, HEADER_BYTES + length);
    if (dropped) return false;
    // A hook may have given it another payload.
    if (frame.payload !== payload && writer.reserve(frame.payload, 0, frame.payload.length) < 0) return false;
    const coalesces = writer.commit();
    this.#lastArrival = Math.max(this.#lastArrival, arrival);
    const { far } = this;
    this.clock.at(this.#lastArrival, () => far && far.#arrive(this.#farReader));
    return coalesces;
  }

  flush() {}

  connected() {
    if (this.#owesReady) this.report((sink) => sink.railReady(this));
    this.#owesReady = false;
  }

  close() {
    super.close();
    this.#reader?.stop();
  }

  #attach() {
    if (this.state !== 'up') return false;
    const shape = shapeOf(this.spec);
    this.#buffer = new ArrayBuffer(ringFootprint(shape));
    this.#writer.attach(this.#buffer, shape, () => assert.fail('the reader never said that it sleeps'));
    this.#farReader = new RingReader(this.#buffer, shape, () =>
      this.report((sink) => this.#lookForRoom(sink)),
    );
    return true;
  }

  #lookForRoom(sink) {
    if (this.#writer.unblocked()) sink.railReady(this);
    else this.#writer.arm();
  }

  #arrive(reader) {
    this.#reader = reader;
    this.#visible++;
    this.#readSoon();
  }

  #readSoon() {
    if (this.#readDue || this.#visible === 0) return;
    this.#readDue = true;
    this.report((sink) => this.#read(sink));
  }

  #read(sink) {
    const receive = (...frame) => {
      this.#visible--;
      const wanted = sink.receive(...frame) !== false;
      if (!wanted && this.#visible > 0) this.network.counts.earlyStops++;
      return wanted && this.#visible > 0;
    };
    assert(this.#reader.peek(), 'a committed record does not show');
    assert.notEqual(this.#reader.deliver({ receive }, this), DAMAGED);
    this.#readDue = false;
    this.#readSoon();
  }
}
