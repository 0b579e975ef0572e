// A simulated rank under recovery, with storage that outlives it and a launcher that restarts it.
import { familyOf } from '../../../dist/lib/api/communicator.js';
import { decode, encode } from '../../../dist/lib/coll/values/codec.js';
import { Pessimist } from '../../../dist/lib/vprotocol/pessimist.js';
import { SimEngine } from '../../sim/engine.js';
import { SimRank } from '../../sim/rank.js';
import { MemorySpill } from '../spill.js';

/** One thread cannot block one rank and run the rest. So a call that would block throws this, and is made again. */
class WouldBlock {
  constructor(operation) {
    this.operation = operation;
  }
}

export class LoggingRank extends SimRank {
  /** While the rank is blocked: what its event loop has put off. */
  #postponed = undefined;

  boot() {
    super.boot();
    const { departures } = this.protocol.pml;
    const isDue = departures.ownMessageIsDue.bind(departures);
    departures.ownMessageIsDue = () => isDue() && (this.sim.count('ownMessageDue'), true);
    this.protocol.start();
    this.engine.started();
    for (const rank of this.sim.leaving) this.hearOfLeaving(this.sim.ranks[rank]);
  }

  extras() {
    const { sim, rank } = this;
    const engine = (this.engine = new SimEngine(this));
    engine.block = (operation) => {
      engine.started();
      if (operation.done) return true;
      throw new WouldBlock(operation);
    };
    const recovery = {
      ...{ Protocol: Pessimist, logMemory: sim.logMemory, spill: new MemorySpill() },
      ...sim.storages[rank].open(this),
      afterMicrotasks: (callback) => this.afterMicrotasks(callback),
      fail: (error) => sim.fail(this, error),
    };
    return { engineFor: () => engine, recovery };
  }

  afterMicrotasks(callback) {
    this.sim.resumed = true;
    queueMicrotask(() => process.nextTick(() => this.#run(callback)));
  }

  /** A timer of the program's own. */
  sleep(ms) {
    return new Promise((resolve) => this.clock.after(ms, () => this.#run(resolve)));
  }

  /** Makes a call that may block, and that has no effect until it can finish. */
  async blocking(call) {
    for (;;) {
      try {
        return call();
      } catch (thrown) {
        await new Promise((resolve) => this.#block(thrown, resolve));
      }
    }
  }

  logged(source) {
    return this.protocol.logged(source);
  }

  restore() {
    const arrays = this.protocol.restore();
    if (arrays === undefined) return undefined;
    const [communicators, state] = decode(arrays);
    familyOf(this.comm).load(communicators);
    this.sim.count('restores');
    return state;
  }

  checkpoint(state) {
    this.protocol.checkpoint(encode([familyOf(this.comm).save(), state]));
    this.engine.started();
  }

  /** Shows the world something, as output does. */
  print(line) {
    this.protocol.beforeOutput();
    if (this.alive) this.sim.storages[this.rank].print(line);
  }

  async finalize() {
    this.stack.finalized = true;
    await this.stack.engine.promise(this.protocol.finish(), () => {});
    await this.engine.promise(this.protocol.ended(), () => {});
    await this.sim.leave(this);
  }

  hearOfLeaving(other) {
    const hear = () => {
      // The launcher's news is in order, so word of a restart comes before this or takes it back.
      if (other.incarnation >= this.incarnationOf(other.rank)) {
        this.hearOfRestart(other.rank, other.incarnation);
        this.protocol.peerLeaving(other.rank);
      }
    };
    this.timers.create(hear).start(0);
  }

  peerRestarted(peer) {
    this.protocol.peerRestarted(peer, () => super.peerRestarted(peer));
  }

  peerLeft() {}

  /** It may be in the middle of a call, which runs on unheard until the rails close. */
  end() {
    this.alive = false;
    this.clock.after(0, () => super.end());
  }

  #run(callback) {
    if (!this.alive) return;
    if (this.#postponed !== undefined) return void this.#postponed.push(callback);
    this.sim.resumed = true;
    try {
      callback();
    } catch (thrown) {
      if (thrown instanceof WouldBlock) this.#block(thrown, callback);
      else this.sim.noteFailure(this, thrown);
    }
  }

  #block(thrown, retry) {
    if (!(thrown instanceof WouldBlock)) throw thrown;
    this.#postponed = [];
    const resume = () => {
      const postponed = this.#postponed;
      this.#postponed = undefined;
      this.#run(retry);
      this.#catchUp(postponed);
    };
    thrown.operation.watch(() => this.clock.after(0, resume));
  }

  /** Each callback gets a turn of its own, as it would from the event loop. */
  #catchUp(callbacks) {
    for (const callback of callbacks) this.clock.after(0, () => this.#run(callback));
  }
}
