import { withFaults } from '../../dist/btl/faults/index.js';
import { createWorld } from '../../dist/lib/api/communicator.js';
import { Timers } from '../../dist/lib/base/timers.js';
import { buildStack } from '../../dist/lib/runtime/build-stack.js';
import { SimEngine } from './engine.js';

const WAIT_CHECK_MS = 250;

class WakingTimers extends Timers {
  constructor(self) {
    super(() => self.clock.now);
    this.self = self;
  }

  add(timer) {
    super.add(timer);
    this.self.wake(timer.deadline);
  }
}

/** One process: the real layers of a rank, on simulated rails and virtual time. */
export class SimRank {
  /** False once it has exited or been killed. */
  alive = true;
  computing = false;
  /** The ranks that it has sent frames to. */
  peers = new Set();
  warnings = [];
  /** When its program returned. */
  finishedMs = undefined;
  /** When the last frame that it has sent will arrive. */
  lastArrivalMs = 0;
  #wakeAt = Infinity;
  #incarnations;
  #waitCheck;

  constructor(sim, rank, incarnation) {
    Object.assign(this, { sim, rank, incarnation, clock: sim.clock });
    this.#incarnations = new Map(sim.incarnations);
  }

  /** Builds the layers. It is apart from the constructor so that a subclass's fields exist by then. */
  boot() {
    const { sim, rank, incarnation } = this;
    const { size, credit, giveUpMs, firstSequence, faults } = sim;
    const timers = (this.timers = new WakingTimers(this));
    const context = { rank, incarnation, timers, settings: { faults } };
    const btls = (this.btls = sim.network.open(this).map((btl) => withFaults(btl, context)));
    const layers = buildStack({
      ...{ rank, size, btls, timers, credit, giveUpMs, firstSequence, synchronousSends: false },
      hostMap: () => sim.hostMap,
      warn: (message) => this.warnings.push(message),
      incarnationOf: (peer) => (peer === rank ? incarnation : this.incarnationOf(peer)),
      isRestarting: () => false,
      engineFor: () => (this.engine = new SimEngine(this)),
      ...this.extras(),
    });
    Object.assign(this, {
      stack: layers.stack,
      pml: layers.pml,
      protocol: layers.protocol,
      comm: createWorld(layers.stack),
    });
    this.#waitCheck = timers.create(() => {
      this.pml.checkWaits(false);
      this.#waitCheck.start(WAIT_CHECK_MS);
    });
  }

  /** What a subclass adds to the stack's environment. */
  extras() {
    return {};
  }

  /** As last heard from the launcher. */
  incarnationOf(peer) {
    return this.#incarnations.get(peer) ?? 0;
  }

  /** The rank answers nothing for this long. Its other tasks stop too. */
  compute(ms) {
    this.computing = true;
    return new Promise((resolve) => {
      this.clock.after(ms, () => {
        this.computing = false;
        this.#resume(resolve);
        this.wake();
      });
    });
  }

  /** The program waits in its event loop, so progress goes on. */
  sleep(ms) {
    return new Promise((resolve) => this.timers.create(() => this.#resume(resolve)).start(ms));
  }

  /** As `sleep`, until the function given to `subscribe` is called. */
  until(subscribe) {
    return new Promise((resolve) => subscribe(() => this.afterMicrotasks(resolve)));
  }

  afterMicrotasks(action) {
    this.timers.create(() => this.#resume(action)).start(0);
  }

  /** Makes a promise-form call that holds its buffer, or that of `handle`, as the Sync form would. */
  holding(call, handle) {
    const request = (handle?.current ?? handle)?.request;
    if (request) request.held = true;
    this.engine.holding = true;
    try {
      return call();
    } finally {
      this.engine.holding = false;
    }
  }

  /** One pass over the rails, the timers and the PML. */
  progress() {
    for (const btl of this.btls) btl.poll();
    this.pml.progress();
    this.timers.run(this.clock.now);
    this.pml.progress();
    this.wake(this.pml.busy ? this.clock.now : this.timers.nextDeadline);
  }

  wake(time = this.clock.now) {
    if (time >= this.#wakeAt) return;
    this.#wakeAt = time;
    this.clock.at(time, () => {
      if (this.#wakeAt !== time) return;
      this.#wakeAt = Infinity;
      if (!this.alive || this.computing) return;
      this.progress();
      if (this.engine.settle() > 0) this.sim.resumed = true;
    });
  }

  async finalize() {
    this.stack.finalized = true;
    this.pml.stopReceiving();
    const { error } = await this.engine.promise(this.pml.drained(), (drained) => drained);
    if (error) throw error;
    this.pml.close();
  }

  /** The launcher's news, which waits until the rank is not computing. */
  peerLeft(peer) {
    this.pml.peerLeft(peer);
    if (!this.#waitCheck.pending) this.#waitCheck.start(WAIT_CHECK_MS);
  }

  /** `incarnationOf` gives the new one by now. */
  peerRestarted(peer) {
    this.pml.peerRestarted(peer, new Error(`rank ${peer} was restarted`));
  }

  hearOfRestart(peer, incarnation) {
    if (incarnation <= this.incarnationOf(peer)) return;
    this.#incarnations.set(peer, incarnation);
    this.peerRestarted(peer);
  }

  /** The process is gone, with no word to anyone. */
  end() {
    this.alive = false;
    for (const btl of this.btls) btl.close();
  }

  #resume(action) {
    if (!this.alive) return;
    this.sim.resumed = true;
    action();
  }
}
