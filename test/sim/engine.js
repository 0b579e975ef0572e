import { Pledge } from '../../dist/lib/engine/pledge.js';
import { DONE } from '../../dist/lib/pml/operation.js';
import { WouldBlock } from './event-loop.js';

/** The `Engine` of a simulated rank. */
export class SimEngine {
  /** While set, an awaited request is held, as by a Sync call. */
  holding = false;
  #self;
  #ready = [];

  constructor(self) {
    this.#self = self;
  }

  poll() {
    this.#self.progress();
  }

  advance() {
    this.poll();
  }

  /** Other ranks make progress meanwhile, but their programs cannot run. A replay needs them to, so it throws instead. */
  block(operation, timeoutMs = Infinity) {
    const { sim, clock } = this.#self;
    if (sim.recovery !== undefined) {
      this.started();
      if (operation.done) return true;
      throw new WouldBlock(operation);
    }
    const deadline = clock.now + timeoutMs;
    this.poll();
    clock.at(deadline, () => {});
    while (!operation.done && clock.now < deadline) sim.step();
    return operation.done;
  }

  promise(operation, finish) {
    const pledge = new Pledge(operation, finish);
    this.follow(pledge);
    return pledge.promise;
  }

  follow(pledge) {
    const { operation } = pledge;
    if (this.holding && 'held' in operation) operation.held = true;
    this.#self.wake();
    if (operation.done && this.#ready.length === 0) {
      this.#self.pml.progress();
      return pledge.settle();
    }
    operation.whenDone(() => {
      this.#ready.push(pledge);
      this.#self.wake();
    });
  }

  settleEarly(pledge) {
    pledge.settle();
  }

  resolved(value) {
    return this.promise(DONE, () => value);
  }

  foundNothing() {}

  linger() {
    return false;
  }

  started() {
    this.#self.wake();
  }

  /** Settles the promises whose operations are done, and counts them. */
  settle() {
    const { length } = this.#ready;
    if (length > 0) for (const pledge of this.#ready.splice(0)) pledge.settle();
    return length;
  }
}
