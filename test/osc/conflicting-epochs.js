import { Random } from '../../dist/btl/faults/random.js';
import { assertElements, someValues, update, updatesFor } from './reference.js';

/** Random epochs for a job under recovery, where accesses may conflict because they apply in the order of their ranks. */
export class ConflictingEpochs {
  /** Every part, after `#epochs` epochs. */
  #parts;
  #epochs = 0;

  /** @param accesses The most that a rank makes in an epoch. Each has one of `lengths`. */
  constructor({ seed, size, Type, lengths, accesses }) {
    Object.assign(this, { seed, size, Type, lengths, accesses });
    this.#parts = Array.from({ length: size }, (_, rank) => new Type(this.lengthOf(rank)));
  }

  lengthOf(rank) {
    return Math.max(...this.lengths) + 2 + rank;
  }

  /** Makes one rank's accesses of an epoch, and checks what it has after `fence`. Earlier epochs may have been skipped. */
  async run(window, rank, epoch, fence) {
    let accesses;
    while (this.#epochs <= epoch) accesses = this.#advance().filter(({ origin }) => origin === rank);
    const gets = [];
    for (const { kind, target, offset, op, data } of accesses) {
      if (kind === 'put') window.put(data, target, offset);
      else if (kind === 'accumulate') window.accumulate(data, target, offset, op);
      else {
        gets.push([new this.Type(data.length), data]);
        window.get(gets.at(-1)[0], target, offset);
      }
    }
    await fence();
    for (const [into, data] of gets) assertElements(into, data, `a get of rank ${rank} in epoch ${epoch}`);
    assertElements(window.local, this.#parts[rank], `the part of rank ${rank} after epoch ${epoch}`);
  }

  /** Applies the next epoch to the model, and gives its accesses. A get's `data` is what it should find. */
  #advance() {
    const { Type, size } = this;
    const random = new Random(this.seed, 'epoch', this.#epochs++);
    const origins = this.#parts.flatMap((_, origin) =>
      new Array(random.below(this.accesses + 1)).fill(origin),
    );
    return origins.map((origin) => {
      const kind = random.pick(['put', 'get', 'accumulate', 'accumulate']);
      const [target, offset] = [random.pick([0, random.below(size)]), random.below(3)];
      const [part, length] = [this.#parts[target], random.pick(this.lengths)];
      if (kind === 'get') return { origin, kind, target, offset, data: part.slice(offset, offset + length) };
      const [data, op] = [someValues(random, Type, length), random.pick(updatesFor(Type))];
      update(part, data, offset, kind === 'put' ? 'replace' : op);
      return { origin, kind, target, offset, op, data };
    });
  }
}
