// Random epochs on a window. Each part has a zone for every task, which changes hands in each phase, and one that its
// lock guards. A task flushes before accesses that would race, so the model says what each of them finds and leaves.
import assert from 'node:assert/strict';
import { Random } from '../../dist/btl/faults/random.js';
import { strided } from '../../dist/lib/data/section.js';
import { assertElements, someValues, update, updatesFor } from '../osc/reference.js';
import { Limit } from '../osc/wire.js';
import { bytesOf } from '../support/pattern.js';
import { Zone } from './zone.js';

const SCRIBBLE = 0xa5;

/** What the ranks of a job share, unknown to Hawser. */
export class WindowLedger {
  /** By rank. The last of each is the one under the lock. */
  zones = [];
  /** What a counter on rank 0 has given out, and how often it was asked. */
  tickets = new Set();
  asked = 0;
  someoneLeft = false;

  /** Once a job whose ranks all stayed has ended. */
  check() {
    for (const zone of this.zones.flat()) zone.check('at the end');
  }
}

export class WindowProgram {
  flushFailed = false;

  constructor(comm, self, { ledger, plan }) {
    Object.assign(this, { comm, self, ledger, plan });
  }

  async run() {
    const { comm, self, ledger, plan } = this;
    const { Type, longest, tasks, phases } = plan;
    const zones = comm.size * tasks + 1;
    // Parts differ in length, and zones in alignment.
    this.window = await comm.window(Type, comm.rank + zones * longest);
    const { local } = this.window;
    ledger.zones[comm.rank] = Array.from({ length: zones }, (_, index) => {
      const start = comm.rank + index * longest;
      return new Zone(comm.rank, start, local.subarray(start, start + longest));
    });
    this.counter = await comm.window(Int32Array, comm.rank === 0 ? 1 : 0);

    for (let phase = 0; phase < phases; phase++) await this.runPhase(phase);
    if (plan.leaves) return this.leaveAnyhow();
    await Promise.all([this.window.free(), this.counter.free()]);
    ledger.check();
    if (comm.rank === 0) assert.equal(this.counter.local[0], ledger.asked, 'the counter');
    await self.sleep(plan.lingerMs);
  }

  tasksOf(phase) {
    return Array.from({ length: this.plan.tasks }, (_, index) => new Task(this, phase, index));
  }

  async runPhase(phase) {
    const tasks = this.tasksOf(phase);
    await Promise.all(tasks.map((task) => task.run()));
    if (new Random(this.plan.seed, 'ending', phase).chance(0.6)) {
      this.self.sim.count('fences');
      await this.window.fence();
    } else {
      await this.window.flush();
      await this.comm.barrier();
    }
    // Their zones may already have new owners, who check them.
    await Promise.all(tasks.map((task) => task.settle(task.unflushed.splice(0))));
  }

  /** Each rank ends when it likes, with whatever it holds, awaits or has started. */
  async leaveAnyhow() {
    const { ledger, self } = this;
    const endings = this.tasksOf(this.plan.phases).map((task) =>
      task.runAndLeave().catch((error) => task.excuse(error)),
    );
    await Promise.all(endings);
    ledger.someoneLeft = true;
    self.sim.count('departures');
  }
}

class Task {
  /** Each has a zone, a kind, a range, and `settle`, which checks its buffer and then reuses it. */
  unflushed = [];

  constructor(program, phase, index) {
    const { comm, self, ledger, plan, window, counter } = program;
    Object.assign(this, { program, comm, self, ledger, plan, window, counter, index, sim: self.sim });
    this.random = new Random(plan.seed, comm.rank, phase, index);
    const place = (comm.rank * plan.tasks + index + phase) % (comm.size * plan.tasks);
    this.zones = ledger.zones.map((zones) => zones[place]);
    this.actions = Object.entries(plan.weights).flatMap(([name, weight]) => new Array(weight).fill(name));
  }

  async run() {
    for (const zone of this.zones) zone.check('at the start of a phase');
    for (let left = this.random.below(this.plan.actions + 1); left > 0; left--)
      await this[this.random.pick(this.actions)](this.random.pick(this.zones));
  }

  async runAndLeave() {
    await this.run();
    if (this.index > 0 || this.random.chance(0.3)) return;
    const locking = this.lock(this.random.pick(this.zones), this.random.chance(0.3));
    if (this.random.chance(0.5)) await locking;
    else locking.catch((error) => this.excuse(error));
  }

  excuse(error) {
    const expected = this.self.stack.finalized ? /^HAWSER_(FINALIZED|PEER_LEFT)$/ : /^HAWSER_PEER_LEFT$/;
    if (!this.ledger.someoneLeft || !expected.test(error.code)) return this.sim.noteFailure(this.self, error);
    this.sim.count(/held the lock/.test(error.message) ? 'brokenLocks' : 'lostTargets');
  }

  isDirect({ rank }) {
    const { sharedMemory, hostMap } = this.sim;
    return rank === this.comm.rank || (sharedMemory && hostMap[rank] === hostMap[this.comm.rank]);
  }

  /** Picks a range of a zone, and flushes if an access of that kind to it would race with an earlier one. */
  async claim(zone, kind, length = this.random.pick(this.plan.lengths)) {
    const { random, sim } = this;
    const room = zone.model.length - length;
    const start = random.pick([0, room, random.below(room + 1)]);
    const access = { zone, kind, start, end: start + length };
    const overlapping = this.unflushed.filter(
      (each) => each.zone === zone && each.start < access.end && start < each.end,
    );
    if (overlapping.some((each) => each.kind !== kind || kind === 'put')) await this.flush(zone);
    else if (kind === 'update' && overlapping.length > 0) sim.count('orderedUpdates');
    this.unflushed.push(access);
    const bytes = length * zone.model.BYTES_PER_ELEMENT;
    const size = bytes > Limit.PieceBytes ? 'inPieces' : bytes > Limit.InlineBytes ? 'long' : 'batched';
    sim.count(this.isDirect(zone) ? (zone.rank === this.comm.rank ? 'own' : 'direct') : size);
    return access;
  }

  /** Gives an access's `data`, the `whole` array around it, and `holding`, which stores values where `data` lies. */
  buffer({ start, end }) {
    const { random, plan, sim } = this;
    const [length, step] = [end - start, random.chance(0.15) ? 2 : 1];
    const bytes = (length * step + 2) * plan.Type.BYTES_PER_ELEMENT;
    const whole = new plan.Type(
      new ArrayBuffer(bytes, random.chance(0.1) ? { maxByteLength: bytes } : undefined),
    );
    bytesOf(whole).fill(SCRIBBLE);
    if (step > 1) sim.count('sections');
    const data =
      step > 1
        ? strided(whole, { offset: 1, blocks: length, blockLength: 1, stride: step })
        : whole.subarray(1, -1);
    const holding = (values, array = whole) => {
      if (step === 1) array.set(values, 1);
      else for (const [at, value] of values.entries()) array[1 + at * step] = value;
      return array;
    };
    return { whole, data, holding };
  }

  async write(zone, op) {
    const access = await this.claim(zone, op === undefined ? 'put' : 'update');
    const values = someValues(this.random, this.plan.Type, access.end - access.start);
    const { whole, data, holding } = this.buffer(access);
    holding(values);
    if (op === undefined) this.window.put(data, zone.rank, zone.start + access.start);
    else this.window.accumulate(data, zone.rank, zone.start + access.start, op);
    update(zone.model, values, access.start, op ?? 'replace');
    access.settle = () => bytesOf(whole).fill(SCRIBBLE);
  }

  put(zone) {
    return this.write(zone, undefined);
  }

  accumulate(zone) {
    return this.write(zone, this.random.pick(updatesFor(this.plan.Type)));
  }

  async get(zone) {
    const access = await this.claim(zone, 'get');
    const { whole, data, holding } = this.buffer(access);
    const expected = holding(zone.model.subarray(access.start, access.end), whole.slice());
    this.window.get(data, zone.rank, zone.start + access.start);
    access.settle = () => assertElements(whole, expected, `a get from rank ${zone.rank}`);
  }

  async fetch(zone) {
    const { random, window, plan } = this;
    const access = await this.claim(zone, 'update', 1);
    const { start } = access;
    const [before, values] = [zone.model[start], someValues(random, plan.Type, 2)];
    const place = [zone.rank, zone.start + start];
    let pending;
    // Which NaN an element holds is not specified.
    if (random.chance(0.3) && !Number.isNaN(before)) {
      const expected = random.pick([before, values[1]]);
      pending = window.compareAndSwap(expected, values[0], ...place);
      if (Object.is(before, expected)) zone.model[start] = values[0];
      this.sim.count('swaps');
    } else {
      const op = random.pick(updatesFor(plan.Type));
      pending = window.fetchAndOp(values[0], ...place, op);
      update(zone.model, values.subarray(0, 1), start, op);
    }
    const checked = pending.then((value) => assert.equal(value, before, 'a fetch'));
    access.settle = () => checked;
    if (random.chance(0.5)) await checked;
    else checked.catch((error) => this.excuse(error));
  }

  async ticket() {
    const { ledger } = this;
    const least = ledger.tickets.size;
    ledger.asked++;
    const ticket = await this.counter.fetchAndOp(1, 0, 0, 'sum');
    assert(
      ticket >= least && ticket < ledger.asked && !ledger.tickets.has(ticket),
      `ticket ${ticket} is wrong`,
    );
    ledger.tickets.add(ticket);
    this.sim.count('tickets');
  }

  /** Awaits a call that completes the accesses to a rank, or to all, and gives the zones that they touched. */
  async complete(rank, pending) {
    const covered = this.unflushed.filter(({ zone }) => rank === undefined || zone.rank === rank);
    this.unflushed = this.unflushed.filter((access) => !covered.includes(access));
    await pending.catch((error) => {
      this.program.flushFailed = true;
      throw error;
    });
    // A failure goes to the first flush that covers the access, which may have been another task's.
    if (this.program.flushFailed) return [];
    await this.settle(covered);
    return new Set(covered.map(({ zone }) => zone));
  }

  settle(accesses) {
    return Promise.all(accesses.map((access) => access.settle?.()));
  }

  async flush(zone) {
    const rank = this.random.pick([zone.rank, zone.rank, undefined]);
    const flushed = await this.complete(rank, this.window.flush(rank));
    for (const each of flushed) each.check('after a flush');
    this.sim.count('flushes');
  }

  async lock({ rank }, shared) {
    const guarded = this.ledger.zones[rank].at(-1);
    if (guarded.excludes(shared)) {
      const routes = new Set([this, ...guarded.holders.keys()].map((task) => task.isDirect(guarded)));
      this.sim.count(routes.size > 1 ? 'lockWaitsAcrossRoutes' : 'lockWaits');
    }
    await this.window.lock(rank, { shared });
    guarded.grant(this, shared);
    if (guarded.holders.size > 1) this.sim.count('sharedLocks');
    return guarded;
  }

  // A rank asks for one lock at a time, so no two deadlock.
  async lockEpoch(zone) {
    const { random } = this;
    if (this.index > 0) return;
    const shared = random.chance(0.4);
    const guarded = await this.lock(random.pick([zone, this.zones[0]]), shared);
    for (let left = random.below(5); left > 0; left--)
      await this[random.pick(shared ? ['get', 'sleep'] : ['put', 'get', 'accumulate', 'fetch', 'sleep'])](
        guarded,
      );
    guarded.holders.delete(this);
    await this.complete(guarded.rank, this.window.unlock(guarded.rank));
  }

  sleep() {
    return this.self.sleep(this.random.pick([0, 0.01, 1]));
  }

  async compute() {
    if (this.index > 0) return;
    const ms = this.random.pick(this.plan.computeMs);
    this.sim.limitMs += ms;
    await this.self.compute(ms);
  }
}
