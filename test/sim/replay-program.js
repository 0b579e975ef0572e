// A random program in which every timing choice changes all that the rank sends and prints afterwards.
import assert from 'node:assert/strict';
import { Random } from '../../dist/btl/faults/random.js';
import { NO_RANK } from '../../dist/lib/comm/checks.js';
import { testAll, testAny, testSome, waitAll, waitAny, waitSome } from '../../dist/lib/api/wait.js';
import { ANY_SOURCE } from '../../dist/lib/pml/pml.js';
import { mix } from '../../dist/lib/base/hash.js';
import { someMemory } from './buffers.js';

const SETUP_TAG = 100;
/** Sent in set-up and probed there, but received only at the end, after every checkpoint. */
const LATE_TAG = 101;
const WORD = 4;
const TYPES = [Uint8Array, Int16Array, Int32Array, Float32Array];

export const WAYS = [
  ...['recv', 'named', 'probe', 'iprobe', 'test', 'cancel', 'timeout', 'abort'],
  ...['patient', 'persistent', 'waitAny', 'testAny', 'waitSome', 'testSome', 'race'],
  ...['array', 'arrayTest', 'arraySync', 'arrayTimeout', 'waitAll'],
];

export class ReplayProgram {
  /** All that a checkpoint saves. `seen` is the hash after each thing observed. */
  state = { phase: 0, hash: 0, seen: [], sent: [], received: [] };

  constructor(world, self, plan) {
    Object.assign(this, { world, self, plan });
  }

  async run() {
    const { world, self, plan } = this;
    this.comms = [world, await world.dup(), await world.split(0, 0)];
    await this.setUp();
    if (plan.checkpointChance > 0) this.state = self.restore() ?? this.state;
    while (this.state.phase < plan.phases) {
      const tasks = Array.from({ length: plan.tasks }, (_, index) =>
        new Task(this, index, plan.rounds).run(),
      );
      await Promise.all([...tasks, plan.collectives && this.collectives()]);
      this.state.phase++;
      // By the clock, as it were: a replay chooses other times.
      if (self.sim.random.chance(plan.checkpointChance)) self.checkpoint(this.state);
    }
    const late = new Int32Array(plan.longest);
    this.take(late, await world.recv(late, ANY_SOURCE, LATE_TAG));
    return this.state;
  }

  async setUp() {
    const { world } = this;
    const dest = (world.rank + 1) % world.size;
    await world.send(this.compose(dest, LATE_TAG), dest, LATE_TAG, { mode: 'buffered' });
    this.observe((await world.probe(ANY_SOURCE, LATE_TAG)).bytes);
    await new Task(this, 0, 1, SETUP_TAG).run();
    this.observe((await world.bcastValue({ hash: this.state.hash })).hash);
  }

  /** Several at once, on one communicator and on others. Every rank makes the calls in the same order. */
  async collectives() {
    const [world, copy] = this.comms;
    const sums = [world, world, copy].map(async (comm, index) => {
      const sum = new Int32Array(this.plan.collectiveLength).fill(this.state.hash);
      await new Task(this, -1, 0, LATE_TAG + index + this.state.phase).finish(
        comm.allreduce(sum, sum, 'bxor'),
      );
      this.observe(sum[0]);
    });
    const brief = await copy.dup();
    // The same text, which V8 writes in one byte a letter or in two.
    const text = `${this.self.sim.random.pick(['-', '\u2014'])}${'letters '.repeat(40)}`.slice(1);
    const hashes = await brief.allgatherValue({ hash: this.state.hash, text });
    brief.free();
    await Promise.all(sums);
    this.state.gathered = mix(
      this.state.gathered ?? 0,
      hashes.reduce((sum, { hash }) => mix(sum, hash), 0),
    );
  }

  observe(number) {
    const { state, self } = this;
    state.hash = mix(state.hash + 1, number);
    state.seen.push(state.hash);
    if ((state.hash & 7) === 0) self.print([state.seen.length - 1, state.hash]);
  }

  /** A replay may be given other memory, and send it as another type, since only the bytes count. */
  words(count) {
    const { buffer, byteOffset } = someMemory(this.self.sim.random, count * WORD);
    return new Int32Array(buffer, byteOffset, count);
  }

  compose(dest, tag) {
    const { state, plan, world } = this;
    this.observe(dest);
    const length = plan.lengths[(state.hash >>> 8) % plan.lengths.length];
    const message = this.words(length);
    for (let index = 0; index < length; index++) message[index] = state.hash + index;
    state.sent.push({ source: world.rank, dest, tag, first: message[0], length });
    return message;
  }

  take(buffer, { source, tag, count }) {
    const first = buffer[0];
    for (let index = 1; index < count; index++)
      if (buffer[index] !== ((first + index) | 0)) assert.fail('wrong bytes');
    this.state.received.push({ source, dest: this.world.rank, tag, first, length: count });
    this.observe(first ^ source);
  }
}

/** In each round, a task starts its sends and then takes as many messages as it is sent, so it cannot deadlock. */
class Task {
  sends = [];
  promises = [];

  constructor(program, index, rounds, tag = program.state.phase * program.plan.tasks + index) {
    const { plan, world, self } = program;
    Object.assign(this, { program, plan, self, index, tag, rounds });
    this.comm = program.comms[((tag * 7) % 5) % program.comms.length];
    this.random = new Random(plan.seed, world.rank, tag);
    /** How many messages of the rounds so far each rank has yet to deliver. Negative when it is ahead. */
    this.due = new Array(world.size).fill(0);
  }

  async run() {
    const { comm, program, random, tag } = this;
    await this.takeTurn();
    for (let round = 0; round < this.rounds; round++) {
      const traffic = new Random(this.plan.seed, 'traffic', tag, round);
      for (let left = this.plan.messages; left > 0; left--) {
        const [source, dest] = [traffic.below(comm.size), traffic.below(traffic.pick([1, comm.size]))];
        if (dest === comm.rank) this.due[source]++;
        if (source !== comm.rank) continue;
        const mode = random.pick([undefined, 'standard', 'synchronous', 'buffered', 'awaited', 'awaited']);
        const Type = this.self.sim.random.pick(TYPES);
        const { buffer, byteOffset, byteLength } = program.compose(dest, tag);
        const message = new Type(buffer, byteOffset, byteLength / Type.BYTES_PER_ELEMENT);
        if (mode === 'awaited')
          this.promises.push(comm.send(message, dest, tag).then(() => program.observe(dest)));
        else this.sends.push(comm.isend(message, dest, tag, mode && { mode }));
      }
      while (this.owed > 0) await this[random.pick(this.plan.ways)]();
      for (const { index } of await this.self.blocking(() => testSome(this.sends))) program.observe(index);
    }
    if (random.chance(0.3)) await this.until(() => testAll(this.sends));
    else await waitAll(this.sends);
    await Promise.all(this.promises);
  }

  /** From here on no two tasks are ever ready to run at once, so one that blocks holds up the whole rank. */
  takeTurn() {
    return this.comm.send(new Uint8Array(0), NO_RANK);
  }

  /** Sees a Pending to its end in one of the ways that there are. Its place among the promises shows in the hash. */
  async finish(pending, way = this.random.pick(['await', 'test', 'testAll', 'waitAll', 'waitAny'])) {
    if (way === 'await') return pending;
    if (this.random.chance(0.5)) void pending.then(() => this.program.observe(-3));
    if (way === 'waitAll') await waitAll([null, pending]);
    else if (way === 'waitAny') this.program.observe((await waitAny([null, pending]))?.index ?? -4);
    else {
      await this.takeTurn();
      await this.until(() => (way === 'test' ? pending.test() || undefined : testAll([pending, undefined])));
    }
    return pending.waitSync();
  }

  get owed() {
    return this.due.reduce((sum, count) => sum + count);
  }

  buffer() {
    return this.program.words(this.plan.longest);
  }

  /** A rank that is sure to send another message, or any. */
  source(named = this.random.chance(0.4)) {
    return named ? this.random.pick([...this.due.keys()].filter((rank) => this.due[rank] > 0)) : ANY_SOURCE;
  }

  take(buffer, status) {
    this.due[status.source]--;
    this.program.take(buffer, status);
  }

  async pause() {
    const { self } = this;
    this.pauseMs = Math.min(2 * (this.pauseMs ?? this.random.pick([0.001, 0.1])), 500);
    const sleep = () => self.sleep(this.pauseMs * (0.5 + self.sim.random.fraction()));
    // One chain of timers may go unlogged, provided that each leads straight to a call.
    if (this.index === 0 && this.plan.bareTimers) await sleep();
    else this.program.observe(await self.logged(() => sleep().then(() => self.sim.random.below(100))));
  }

  async until(test) {
    this.pauseMs = undefined;
    for (;;) {
      // A replay does this at other times.
      if (this.self.sim.random.chance(0.3)) this.self.stack.engine.advance();
      const result = await this.self.blocking(test);
      this.program.observe(Number(result === undefined));
      if (result !== undefined) return result;
      await this.pause();
    }
  }

  async recv(source = this.source(false), options = undefined) {
    const buffer = this.buffer();
    this.take(buffer, await this.comm.recv(buffer, source, this.tag, options));
  }

  named() {
    return this.recv(this.source(true));
  }

  async probe() {
    await this.probed(await this.comm.probe(this.source(), this.tag));
  }

  async iprobe() {
    const source = this.source();
    await this.probed(await this.until(() => this.comm.iprobe(source, this.tag)));
  }

  async probed({ source, bytes }) {
    assert(
      await this.self.blocking(() => this.comm.iprobe(source, this.tag)),
      'a probed message has vanished',
    );
    await this.recv(source);
    assert.equal(this.program.state.received.at(-1).length * WORD, bytes);
  }

  post(source = this.source()) {
    const buffer = this.buffer();
    return [buffer, this.comm.irecv(buffer, source, this.tag)];
  }

  async test() {
    const [buffer, request] = this.post();
    this.take(buffer, await this.until(() => request.test()));
  }

  async cancel() {
    const [buffer, request] = this.post();
    await this.self.logged(() => this.self.sleep(this.self.sim.random.pick([0.01, 1, 30])));
    if (request.cancel()) this.program.observe(-1);
    else this.take(buffer, await this.self.blocking(() => request.waitSync()));
  }

  async orGiveUp(work) {
    try {
      await work;
      return true;
    } catch (error) {
      if (error !== 'aborted' && error.code !== 'HAWSER_TIMEOUT') throw error;
      this.program.observe(-2);
      return false;
    }
  }

  timeout() {
    return this.orGiveUp(
      this.recv(this.source(), { timeoutMs: this.self.sim.random.pick([0, 0.01, 1, 30]) }),
    );
  }

  abort() {
    const controller = new AbortController();
    void this.self.sleep(this.self.sim.random.pick([0.01, 1, 30])).then(() => controller.abort('aborted'));
    return this.orGiveUp(this.recv(this.source(), { signal: controller.signal }));
  }

  async patient() {
    const [buffer, request] = this.post();
    for (let timeoutMs = 0.01; !(await this.orGiveUp(request.wait({ timeoutMs }))); timeoutMs *= 8);
    this.take(buffer, await request);
  }

  async persistent() {
    this.standing ??= this.comm.recvInit((this.standingBuffer = this.buffer()), ANY_SOURCE, this.tag);
    this.standing.start();
    this.take(this.standingBuffer, await this.standing);
  }

  postArray(source = this.source(), options = undefined) {
    return this.comm.recvArray(Int32Array, source, this.tag, options);
  }

  takeArray({ array, source, tag }) {
    this.take(array, { source, tag, count: array.length });
  }

  async array() {
    this.takeArray(await this.finish(this.postArray()));
  }

  async arrayTest() {
    const pending = this.postArray();
    void pending.then(() => this.program.observe(-5));
    await this.until(() => pending.test() || undefined);
    this.takeArray(await pending);
  }

  /** It blocks only for a message that has been sent, since its sender may be waiting for another task of this rank. */
  async arraySync() {
    const { source } = await this.comm.probe(this.source(), this.tag);
    const pending = this.postArray(source);
    void pending.then(() => this.program.observe(-6));
    this.pauseMs = undefined;
    if (this.random.chance(0.5)) await this.pause();
    this.takeArray(await this.self.blocking(() => pending.waitSync()));
  }

  async arrayTimeout() {
    const pending = this.postArray(this.source(), { timeoutMs: this.self.sim.random.pick([0, 0.01, 1, 30]) });
    if (await this.orGiveUp(waitAll([pending]))) this.takeArray(pending.waitSync());
  }

  waitAll() {
    return this.several(async (requests) =>
      (await waitAll(requests)).map((status, index) => ({ index, status })),
    );
  }

  /** Posts several receives, some of them Pendings, and takes them in the order in which `next` reports them. */
  async several(next) {
    const posted = Array.from({ length: Math.min(this.owed, 3) }, () =>
      this.random.chance(0.4) ? [undefined, this.postArray(ANY_SOURCE)] : this.post(ANY_SOURCE),
    );
    const requests = posted.map(([, request]) => request);
    const statuses = [];
    for (let left = posted.length; left > 0;) {
      for (const { index, status } of [await next(requests, statuses)].flat()) {
        this.program.observe(index);
        statuses[index] = status;
        left--;
      }
    }
    for (const [index, [buffer, request]] of posted.entries()) {
      if (buffer === undefined) this.takeArray(await request);
      else this.take(buffer, statuses[index]);
    }
  }

  waitAny() {
    return this.several(waitAny);
  }

  waitSome() {
    return this.several(waitSome);
  }

  testAny() {
    return this.several((requests) => this.until(() => testAny(requests)));
  }

  testSome() {
    const some = (requests) => [testSome(requests)].find(({ length }) => length > 0);
    return this.several((requests) => this.until(() => some(requests)));
  }

  race() {
    return this.several((requests, statuses) => {
      const racing = [...requests.keys()].filter((index) => statuses[index] === undefined);
      return Promise.race(racing.map(async (index) => ({ index, status: await requests[index] })));
    });
  }
}

/** The surviving histories must be those of one run without failures. */
export function checkHistories(states, storages) {
  const byRoute = (list) => {
    const routes = {};
    for (const { source, dest, tag, first, length } of states.flatMap((state) => state[list])) {
      (routes[`${source} to ${dest}, tag ${tag}`] ??= []).push(`${first} x ${length}`);
    }
    return routes;
  };
  assert.deepEqual(byRoute('received'), byRoute('sent'), 'a rank holds what its sender never sent');
  for (const [rank, { seen, gathered }] of states.entries()) {
    assert.equal(gathered, states[0].gathered, 'ranks disagree on a collective');
    for (const [index, hash] of storages[rank].printed) {
      assert.equal(hash, seen[index], `rank ${rank} printed what its history does not hold`);
    }
  }
}
