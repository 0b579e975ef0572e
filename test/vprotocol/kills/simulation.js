import { Simulation } from '../../sim/simulation.js';
import { LoggingRank } from './rank.js';
import { Storage } from './storage.js';

/** A simulated job under `--recover`. */
export class KillSimulation extends Simulation {
  /** The ranks whose present incarnation has ended its program. */
  leaving = new Set();
  counts = {};
  #release;
  #released = new Promise((resolve) => (this.#release = resolve));
  #failure = undefined;

  /**
   * @param kills `most` kills in all, and the chance of one at each `step`, at each step of a rank's `replay`,
   * on either side of `logging` or of a `checkpoint`, and on its `finalize`.
   */
  constructor({ logMemory = Infinity, kills = {}, ...options }) {
    super({ ...options, Rank: LoggingRank });
    Object.assign(this, { logMemory, kills, killsLeft: kills.most ?? 0 });
    this.storages = Array.from({ length: this.size }, () => new Storage(this));
    this.network.onFrame = this.network.onTransfer = ({ rail }) => (rail.owner.alive ? undefined : 'drop');
  }

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  step() {
    if (this.#failure !== undefined) throw this.#failure;
    if (this.killsLeft > 0) this.#killAtRandom();
    super.step();
  }

  mayKill(self, moment) {
    if (this.killsLeft > 0 && this.random.chance(this.kills[moment] ?? 0)) this.#strike([self], moment);
  }

  /** Kills a rank, unless the job is over, and restarts it a little later. */
  crash(self, delayMs = this.random.fraction() * this.random.pick([0.01, 1, 50])) {
    if (!self.alive || this.leaving.size === this.size) return false;
    this.kill(self.rank);
    this.leaving.delete(self.rank);
    this.clock.after(delayMs, () => this.restart(self.rank));
    this.count('kills');
    return true;
  }

  leave(self) {
    this.mayKill(self, 'finalize');
    if (!self.alive) return new Promise(() => {});
    this.leaving.add(self.rank);
    for (const other of this.ranks) if (other !== self && other.alive) other.hearOfLeaving(self);
    this.clock.after(this.random.fraction(), () => this.mayKill(self, 'finalize'));
    if (this.leaving.size === this.size) this.#release();
    return this.#released;
  }

  noteFailure(self, error) {
    if (self.alive) this.#failure ??= error;
  }

  fail(self, error) {
    this.noteFailure(self, error);
    throw error;
  }

  #killAtRandom() {
    const { random, ranks } = this;
    const one = random.pick(ranks);
    if (one.incarnation > 0 && one.protocol.journal.replaying) this.mayKill(one, 'replay');
    if (!random.chance(this.kills.step ?? 0)) return;
    const victims = random.pick([[one], [one], [one, random.pick(ranks)], ranks]);
    const count = new Set(victims).size;
    this.#strike([...victims], count === 1 ? 'step' : count === this.size ? 'all' : 'several');
  }

  #strike(victims, moment) {
    this.killsLeft--;
    if (victims.filter((self) => this.crash(self)).length > 0) this.count(moment);
  }
}
