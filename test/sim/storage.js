/** What the launcher keeps for one rank. As from another host, events that were not flushed may be lost. */
export class Storage {
  printed = [];
  #setup = [];
  #later = [];
  /** In flight: each batch, with the list that it is bound for. */
  #unflushed = [];
  #checkpoint = undefined;

  constructor(sim) {
    this.sim = sim;
  }

  open(self) {
    const { sim } = this;
    this.#store(sim.random.below(this.#unflushed.length + 1));
    let inSetup = true;
    /** The rank may die just before the step, or just after it. */
    const step = (moment, work) => (argument) => {
      sim.recovery.mayKill(self, moment);
      if (self.alive) work(argument);
      sim.recovery.mayKill(self, moment);
    };
    return {
      events: {
        setupEvents: [...this.#setup],
        laterEvents: [...this.#later],
        append: step('logging', (batch) =>
          this.#unflushed.push([inSetup ? this.#setup : this.#later, batch.slice()]),
        ),
        flush: step('logging', () => this.#store()),
        restored: step('logging', () => {
          this.#store();
          inSetup = false;
        }),
      },
      checkpoints: {
        load: () => this.#checkpoint?.map((record) => new Uint8Array(record)),
        save: step('checkpoint', (records) => {
          this.#store();
          this.#checkpoint = Array.from(records, (record) => new Uint8Array(record));
          this.#later = [];
        }),
      },
    };
  }

  /** Output is held until the events before it are stored. */
  print(line) {
    this.#store();
    this.printed.push(line);
  }

  #store(count = Infinity) {
    for (const [list, batch] of this.#unflushed.splice(0).slice(0, count)) list.push(batch);
  }
}
