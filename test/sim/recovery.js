import { Pessimist } from '../../dist/lib/vprotocol/pessimist.js';
import { MemorySpill } from './spill.js';
import { Storage } from './storage.js';

/** The launcher of a job under `--recover`: it keeps each rank's storage, restarts the dead, and kills at random. */
export class Recovery {
  #sim;
  #logMemory;
  #kills;
  #killsLeft;
  /** The processes that have ended their programs. */
  #leaving = new Set();
  #release;
  #released = new Promise((resolve) => (this.#release = resolve));

  constructor(sim, { logMemory = Infinity }, kills = {}) {
    this.#sim = sim;
    this.#logMemory = logMemory;
    this.#kills = kills;
    this.#killsLeft = kills.most ?? 0;
    this.storages = Array.from({ length: sim.size }, () => new Storage(sim));
  }

  /** What `buildStack` needs for a new process. */
  lodge(self) {
    for (const other of this.#leaving) self.hear(() => self.peerLeaving(other));
    return {
      ...{ Protocol: Pessimist, logMemory: this.#logMemory, spill: new MemorySpill() },
      ...this.storages[self.rank].open(self),
      afterMicrotasks: (callback) => self.loop.afterMicrotasks(callback),
      fail: (error) => {
        this.#sim.noteFailure(self, error);
        throw error;
      },
    };
  }

  /** Kills a rank, unless the job is over, and restarts it after `delayMs`. */
  crash(self, delayMs) {
    const sim = this.#sim;
    if (!self.alive || this.#leaving.size === sim.size) return false;
    self.kill();
    this.#leaving.delete(self);
    sim.clock.after(delayMs, () => sim.restart(self.rank));
    sim.count('kills');
    return true;
  }

  leave(self) {
    const { ranks, clock, random, size } = this.#sim;
    this.mayKill(self, 'finalize');
    if (!self.alive) return new Promise(() => {});
    this.#leaving.add(self);
    for (const other of ranks) if (other !== self && other.alive) other.hear(() => other.peerLeaving(self));
    clock.after(random.fraction(), () => this.mayKill(self, 'finalize'));
    if (this.#leaving.size === size) this.#release();
    return this.#released;
  }

  mayKill(self, moment) {
    if (this.#killsLeft > 0 && this.#sim.random.chance(this.#kills[moment] ?? 0))
      this.#strike([self], moment);
  }

  /** Runs before each event. */
  step() {
    if (this.#killsLeft <= 0) return;
    const { random, ranks, size } = this.#sim;
    const one = random.pick(ranks);
    if (one.incarnation > 0 && one.protocol.journal.replaying) this.mayKill(one, 'replay');
    if (!random.chance(this.#kills.step ?? 0)) return;
    const victims = random.pick([[one], [one], [one, random.pick(ranks)], ranks]);
    const count = new Set(victims).size;
    this.#strike([...victims], count === 1 ? 'step' : count === size ? 'all' : 'several');
  }

  #strike(victims, moment) {
    const { random } = this.#sim;
    this.#killsLeft--;
    const struck = victims.filter((self) => this.crash(self, random.fraction() * random.pick([0.01, 1, 50])));
    if (struck.length > 0) this.#sim.count(moment);
  }
}
