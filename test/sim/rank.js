import { withFaults } from '../../dist/btl/faults/index.js';
import { createWorld, familyOf } from '../../dist/lib/api/communicator.js';
import { Timers } from '../../dist/lib/base/timers.js';
import { decodeCopy, encode } from '../../dist/lib/values/codec.js';
import { Boards } from '../../dist/lib/board/boards.js';
import { Sharing } from '../../dist/lib/comm/stack.js';
import { windowsOf } from '../../dist/lib/osc/windows.js';
import { buildStack } from '../../dist/lib/runtime/build-stack.js';
import { SimEngine } from './engine.js';
import { EventLoop } from './event-loop.js';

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
  killed = false;
  computing = false;
  /** The ranks that it has sent frames to. */
  peers = new Set();
  warnings = [];
  /** When its program returned. */
  finishedMs = undefined;
  /** When the last frame that it has sent will arrive. */
  lastArrivalMs = 0;
  loop = new EventLoop(this);
  #wakeAt = Infinity;
  #incarnations;
  #waitCheck;

  constructor(sim, rank, incarnation) {
    Object.assign(this, { sim, rank, incarnation, clock: sim.clock });
    this.#incarnations = new Map(sim.incarnations);
    const { size, credit, giveUpMs, firstSequence, faults, synchronousSends } = sim;
    const timers = (this.timers = new WakingTimers(this));
    const context = { rank, incarnation, timers, settings: { faults } };
    const btls = (this.btls = sim.network.open(this).map((btl) => withFaults(btl, context)));
    const { stack, pml, engine, protocol } = buildStack({
      ...{ rank, size, btls, timers, credit, giveUpMs, firstSequence, synchronousSends },
      boards: sim.boards ? new Boards({ cpuIsFree: false }, () => true) : undefined,
      hostMap: () => sim.hostMap,
      sharingWith: (peer) =>
        sim.sharedMemory && sim.hostMap[peer] === sim.hostMap[rank] ? Sharing.Access : Sharing.None,
      warn: (message) => this.warnings.push(message),
      incarnationOf: (peer) => this.incarnationOf(peer),
      isRestarting: () => false,
      engineFor: () => new SimEngine(this),
      recovery: sim.recovery?.lodge(this),
    });
    Object.assign(this, { stack, pml, engine, protocol, comm: createWorld(stack) });
    const { options } = pml.core;
    options.pin = sim.network.memory.watch(options.pin);
    this.#waitCheck = timers.create(() => {
      pml.checkWaits(false);
      this.#waitCheck.start(WAIT_CHECK_MS);
    });
    protocol?.start();
    this.wake();
  }

  /** As last heard from the launcher. */
  incarnationOf(peer) {
    return this.#incarnations.get(peer) ?? 0;
  }

  /** The rank answers nothing for this long. Its other tasks stop too. */
  compute(ms) {
    this.computing = true;
    const subscribe = (resume) =>
      this.clock.after(ms, () => {
        this.computing = false;
        resume();
        this.wake();
      });
    return new Promise((resolve) => this.loop.suspend(subscribe, resolve));
  }

  /** The program waits in its event loop, so progress goes on. */
  sleep(ms) {
    return new Promise((resolve) => this.loop.after(ms, resolve));
  }

  /** As `sleep`, until the function given to `subscribe` is called. */
  until(subscribe) {
    return new Promise((resolve) => subscribe(() => this.loop.after(0, resolve)));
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

  /** Gives an array's buffer away, as `postMessage` may. */
  transfer({ buffer }) {
    this.sim.network.memory.transfer(buffer);
  }

  /** Makes a call that may block under recovery, and that has no effect until it can finish. */
  async blocking(call) {
    for (;;) {
      try {
        return call();
      } catch (thrown) {
        await new Promise((resolve) => this.loop.block(thrown, resolve));
      }
    }
  }

  logged(source) {
    return this.protocol.logged(source);
  }

  restore() {
    const arrays = this.protocol.restore();
    if (arrays === undefined) return undefined;
    const [communicators, windows, state] = decodeCopy(arrays);
    familyOf(this.comm).load(communicators);
    windowsOf(this.stack).load(windows);
    this.sim.count('restores');
    return state;
  }

  checkpoint(state) {
    const windows = windowsOf(this.stack);
    windows.checkBetweenEpochs('checkpoint()');
    this.protocol.checkpoint(encode([familyOf(this.comm).save(), windows.save(), state]));
    this.wake();
  }

  /** Shows the world something, as output does. */
  print(line) {
    this.protocol.beforeOutput();
    if (this.alive) this.sim.recovery.storages[this.rank].print(line);
  }

  /** One pass over the rails, the timers and the PML. */
  progress() {
    const { boards } = this.stack;
    for (const btl of this.btls) btl.poll();
    boards?.poll();
    this.pml.progress();
    this.timers.run(this.clock.now);
    this.pml.progress();
    this.wake(this.pml.busy || boards?.arm() === false ? this.clock.now : this.timers.nextDeadline);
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
    const { stack, pml, engine, protocol } = this;
    stack.finalized = true;
    if (protocol !== undefined) {
      await stack.engine.promise(protocol.finish(), () => {});
      await engine.promise(protocol.ended(), () => {});
      return this.sim.recovery.leave(this);
    }
    this.progress();
    windowsOf(stack).leave();
    familyOf(this.comm).leave();
    pml.stopReceiving();
    const drained = await engine.promise(pml.drained(), (operation) => operation);
    const error = drained.error ?? familyOf(this.comm).disagreement();
    if (error) throw error;
    pml.close();
  }

  /** Acts on the launcher's news, once the rank is not computing. */
  hear(act) {
    this.timers.create(act).start(0);
  }

  peerLeft(peer) {
    // All that the peer sent has arrived, and is read first.
    while (this.btls.reduce((events, btl) => events + btl.poll(), 0) > 0);
    this.pml.peerLeft(peer);
    if (!this.#waitCheck.pending) this.#waitCheck.start(WAIT_CHECK_MS);
  }

  peerRestarted(peer, incarnation) {
    if (incarnation <= this.incarnationOf(peer)) return;
    this.#incarnations.set(peer, incarnation);
    this.protocol.peerRestarted(peer, () =>
      this.pml.peerRestarted(peer, new Error(`rank ${peer} was restarted`)),
    );
  }

  /** Under recovery, a rank that has ended its program stays until all have. */
  peerLeaving({ rank, incarnation }) {
    // The launcher's news is in order, so word of a restart comes before this or takes it back.
    if (incarnation < this.incarnationOf(rank)) return;
    this.peerRestarted(rank, incarnation);
    this.protocol.peerLeaving(rank);
  }

  exit() {
    this.alive = false;
    for (const btl of this.btls) btl.close();
  }

  /** Its promises never settle. It may be in the middle of a call, which runs on unheard until the rails close. */
  kill() {
    this.alive = false;
    this.killed = true;
    this.clock.after(0, () => this.exit());
  }
}
