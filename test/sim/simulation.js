import { setImmediate as drainMicrotasks } from 'node:timers/promises';
import { injectedFaults } from '../../dist/btl/faults/index.js';
import { Random } from '../../dist/btl/faults/random.js';
import { parseFaults } from '../../dist/lib/settings/faults.js';
import { Clock } from './clock.js';
import { Network } from './network.js';
import { smRail, tcpRail } from './rails.js';
import { SimRank } from './rank.js';
import { Recovery } from './recovery.js';

const DUMPED_RANKS = 8;
const MAX_STEPS_AT_ONE_TIME = 2_000_000;

/** A whole job in one process, on virtual time. The same options and program give the same run. */
export class Simulation {
  clock = new Clock();
  steps = 0;
  /** Runs before each event, with `steps`. */
  onStep = undefined;
  /** The newest process of each rank. */
  ranks = [];
  /** Of the ranks that have been restarted. */
  incarnations = new Map();
  /** A promise has been settled, so programs run before the next event. */
  resumed = false;
  /** Kills, by their moment, and restores. */
  counts = {};
  #program;
  #results = new Map();
  #failures = [];
  #stepsAtThisTime = 0;

  /**
   * @param rails From rails.js. A self rail is added.
   * @param faults As for `--faults`.
   * @param boards Whether the ranks of a host run their collectives through real shared memory, which takes no virtual time.
   * @param sharedMemory Whether the ranks of a host map each other's parts of a window.
   * @param limitMs The virtual time after which the job counts as hung.
   * @param recovery As `--recover`: `{}`, or `{ logMemory }`.
   * @param kills Under recovery, `most` kills in all, and the chance of one at each `step`, at each step of a rank's
   * `replay`, on either side of `logging` or of a `checkpoint`, and on its `finalize`.
   */
  constructor({
    size,
    seed = 1,
    rails = [smRail(), tcpRail()],
    hostOf = () => 0,
    faults,
    credit = 2 ** 21,
    giveUpMs = 60_000,
    firstSequence = 0,
    boards = false,
    sharedMemory = false,
    synchronousSends = false,
    limitMs = 600_000,
    recovery,
    kills,
  }) {
    Object.assign(this, {
      size,
      credit,
      giveUpMs,
      firstSequence,
      boards,
      sharedMemory,
      synchronousSends,
      limitMs,
    });
    this.faults = faults && parseFaults(faults);
    this.random = new Random(seed, 'simulation');
    this.hostMap = Array.from({ length: size }, (_, rank) => hostOf(rank));
    this.network = new Network({ clock: this.clock, random: this.random, rails, hostOf });
    this.recovery = recovery && new Recovery(this, recovery, kills);
  }

  /** Runs `program(comm, self)` on every rank, finalizes each, and gives what they returned. */
  async run(program) {
    this.#program = program;
    for (let rank = 0; rank < this.size; rank++) this.#launch(rank);
    for (;;) {
      while (this.resumed) {
        this.resumed = false;
        await drainMicrotasks();
      }
      if (this.#failures.length > 0) throw this.#failures[0];
      if (this.#results.size === this.size) return this.ranks.map(({ rank }) => this.#results.get(rank));
      this.step();
    }
  }

  step() {
    const { clock } = this;
    this.onStep?.(this.steps);
    this.recovery?.step();
    this.steps++;
    this.#stepsAtThisTime = clock.nextTime === clock.now ? this.#stepsAtThisTime + 1 : 0;
    if (clock.nextTime === Infinity) throw this.#hang('is deadlocked');
    if (clock.nextTime > this.limitMs) throw this.#hang('has not finished');
    if (this.#stepsAtThisTime > MAX_STEPS_AT_ONE_TIME) throw this.#hang('is spinning');
    clock.step();
  }

  noteFailure(self, error) {
    if (self.alive) this.#failures.push(error);
  }

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  /** Runs a killed rank's program again as its next incarnation. The others hear of it a little later. */
  restart(rank) {
    const incarnation = this.ranks[rank].incarnation + 1;
    this.incarnations.set(rank, incarnation);
    this.#results.delete(rank);
    this.#announce(this.ranks[rank], this.clock.now, (other) => other.peerRestarted(rank, incarnation));
    this.#launch(rank);
  }

  /** A counter of the PML, summed over the ranks. */
  total(counter) {
    return this.ranks.reduce((sum, { pml }) => sum + pml.counters[counter], 0);
  }

  get injected() {
    return injectedFaults(this.ranks.flatMap(({ btls }) => btls));
  }

  #launch(rank) {
    const self = (this.ranks[rank] = new SimRank(this, rank, this.incarnations.get(rank) ?? 0));
    this.resumed = true;
    this.#live(self).catch((error) => this.noteFailure(self, error));
  }

  async #live(self) {
    // Every rank exists before the first program runs.
    await undefined;
    const result = await this.#program(self.comm, self);
    self.finishedMs = this.clock.now;
    await self.finalize();
    if (!self.alive) return;
    self.exit();
    this.#results.set(self.rank, result);
    if (this.recovery === undefined)
      this.#announce(self, self.lastArrivalMs, (other) => other.peerLeft(self.rank));
  }

  /** The launcher tells each other rank, a little later. */
  #announce(subject, earliestMs, tell) {
    const time = Math.max(earliestMs, this.clock.now) + this.random.fraction() * this.random.pick([0.1, 5]);
    this.clock.at(time, () => {
      for (const other of this.ranks) {
        if (other.alive && other.rank !== subject.rank) other.hear(() => tell(other));
      }
    });
  }

  #hang(how) {
    const stuck = this.ranks.filter(({ alive }) => alive).slice(0, DUMPED_RANKS);
    const dumps = stuck.map(({ stack }) => `${stack.pml.dump()}${stack.finalized ? '\n  finalizing' : ''}`);
    return new Error(`the job ${how} at ${this.clock.now} ms\n${dumps.join('\n')}`);
  }
}
