/**
 * Works out what to add to each host's clock to put a whole job on the launcher's, in nanoseconds.
 * It trusts no wall clock, and costs the job no messages.
 */
export class Clocks {
  /** The least seen of arrival here minus departure there. It is late by the link's latency, at best. */
  private readonly estimates: Map<string, number> = new Map();
  /** By sending and receiving host, the least seen of a receive's end minus its send's start. */
  private readonly flights: Map<string, Map<string, number>> = new Map();

  heard(host: string, sentAt: number, arrivedAt: number): void {
    keepLeast(this.estimates, host, arrivedAt - sentAt);
  }

  sawMessage(from: string, sentAt: number, to: string, receivedAt: number): void {
    if (!this.flights.has(from)) this.flights.set(from, new Map());
    keepLeast(this.flights.get(from)!, to, receivedAt - sentAt);
  }

  /** The estimates, moved as little as it takes for no message to arrive within `gap` of being sent. */
  offsets(gap: number): Map<string, number> {
    const offsets = new Map(this.estimates);
    // Bellman-Ford. Clocks that drift can make the constraints contradict, so the rounds are counted.
    for (let round = 0, moved = true; moved && round < offsets.size; round++) {
      moved = false;
      for (const [from, flights] of this.flights) {
        for (const [to, flight] of flights) {
          const earliest = offsets.get(from)! - flight + gap;
          if (offsets.get(to)! >= earliest) continue;
          offsets.set(to, earliest);
          moved = true;
        }
      }
    }
    return offsets;
  }
}

function keepLeast(map: Map<string, number>, key: string, value: number): void {
  map.set(key, Math.min(map.get(key) ?? Infinity, value));
}
