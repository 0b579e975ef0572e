/** The receiving end of a wire. Where the rail `places`, it reads a payload straight to where it belongs, a part at a time. */
export class StreamReader {
  #rail;
  /** In order. The first may be half read. */
  #arrivals = [];

  constructor(rail) {
    this.#rail = rail;
  }

  /** @param arrival Has `frame`, `soundHeader`, `free()` for its room on the wire, and `survives()` for the rest of it. */
  add(arrival) {
    if (this.#arrivals.push({ ...arrival, readBytes: 0 }) === 1) this.#readSoon();
  }

  #readSoon() {
    this.#rail.report((sink) => {
      const arrivals = this.#arrivals;
      for (; arrivals.length > 0 && this.#rail.state !== 'closed'; arrivals.shift().free())
        if (!this.#read(sink, arrivals[0])) return;
    });
  }

  /** False if more of the frame is to come. */
  #read(sink, arrival) {
    const rail = this.#rail;
    const { counts, random } = rail.network;
    const { frame, soundHeader, readBytes } = arrival;
    const { header, payload } = frame;
    if (readBytes > 0 && !arrival.survives()) return true;
    const mayPlace = rail.spec.places && soundHeader && payload.length > 0;
    const span = mayPlace ? sink.placeOf(rail, header, 0, payload.length) : undefined;
    if (span === undefined) {
      if (readBytes === 0) rail.deliver(sink, frame);
      else counts.placesWithdrawn++;
      return true;
    }
    const end = random.chance(0.5)
      ? payload.length
      : readBytes + 1 + random.below(payload.length - readBytes);
    span.bytes.set(payload.subarray(readBytes, end), span.offset + readBytes);
    arrival.readBytes = end;
    if (end < payload.length) {
      rail.clock.after(this.#gapMs(payload, end), () => this.#readSoon());
      return false;
    }
    if (readBytes > 0) counts.placedInParts++;
    sink.receive(rail, header, 0, span.bytes, span.offset, payload.length);
    return true;
  }

  /** The rest of a stalled frame is damaged too, so that it shows if it is written over its resend. */
  #gapMs(payload, readBytes) {
    const { stalls, random } = this.#rail.network;
    if (stalls === undefined || !random.chance(stalls.chance)) return 0;
    payload[readBytes + random.below(payload.length - readBytes)] ^= 1 << random.below(8);
    return random.fraction() * stalls.longestMs;
  }
}
