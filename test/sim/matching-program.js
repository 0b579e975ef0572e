import assert from 'node:assert/strict';
import { Communicator, familyOf } from '../../dist/lib/api/communicator.js';
import { testAny, testSome, waitAll, waitAny, waitSome } from '../../dist/lib/api/wait.js';
import { ANY_SOURCE, ANY_TAG } from '../../dist/lib/pml/pml.js';
import { GuardedBuffer } from './buffers.js';
import { matches } from './model.js';

const SECOND_CONTEXT = 1000;
const TAGS = [0, 1, 2, 2 ** 31 - 1];
/** Undefined is a plain send, with no options at all. */
const MODES = [undefined, undefined, undefined, 'standard', 'synchronous', 'buffered'];

/** One rank's random use of every point-to-point call. It writes what it sees in the ledger. */
export class MatchingProgram {
  #sends = [];
  #receives = [];
  /** Persistent requests that can be started again. */
  #idleSends = [];
  #idleReceives = [];
  /** Buffers that have been sent from, by length. Loops reuse their arrays. */
  #usedBuffers = new Map();

  /** @param plan Has `actions`, `weights` by action, `lengths`, `computeMs` and `linger`. */
  constructor(world, self, { ledger, plan, random }) {
    Object.assign(this, { self, ledger, plan, random, rank: world.rank, mine: ledger.ranks[world.rank] });
    this.comms = [world, new Communicator(familyOf(world), { context: SECOND_CONTEXT, label: 'second' })];
  }

  async run() {
    const { plan, random, mine } = this;
    const actions = Object.entries(plan.weights).flatMap(([name, weight]) => Array(weight).fill(name));
    for (let count = plan.actions - random.below(plan.actions) * random.below(2); count > 0; count--) {
      this.#payDebts();
      await this[random.pick(actions)]();
    }
    mine.spent = true;
    this.ledger.changed();
    await this.#drain();
    mine.finalizing = true;
  }

  isend() {
    const message = this.#draft();
    if (message) this.#start(message, this.random.chance(0.15));
  }

  /** Enough at once to fill rails and exhaust credit. */
  burst() {
    const message = this.#draft();
    if (message === undefined) return;
    const count = 2 + this.random.below(Math.min(40, 100_000 / (message.length + 1)));
    for (let index = 0; index < count; index++) this.#start({ ...message }, this.random.chance(0.05));
  }

  async send() {
    const message = this.#draft();
    if (message === undefined || !this.ledger.mayWait(this.rank, message.dest)) return;
    const { dest, tag, mode, context } = message;
    this.#load(message, false);
    await this.#block(dest, () => this.comms[context].send(message.buffer.data, dest, tag, mode && { mode }));
    this.#sent(message);
  }

  restart() {
    const send = this.#idleSends.pop();
    if (send && !this.ledger.ranks[send.dest].closed) {
      const message = { ...send, doubtful: false };
      this.#load(message, false);
      message.request.start();
      this.#sends.push(message);
    }
    const receive = this.#idleReceives.pop();
    if (receive) {
      const { source, context, tag, room, buffer, request } = receive;
      this.#receives.push(this.#note({ source, context, tag, room, buffer, request }));
      request.start();
    }
  }

  irecv(stream = this.#someStream()) {
    const receive = this.#noteReceive(stream);
    const persistent = this.random.chance(0.2);
    const comm = this.comms[receive.context];
    receive.request = comm[persistent ? 'recvInit' : 'irecv'](
      receive.buffer.data,
      receive.source,
      receive.tag,
    );
    if (persistent) receive.request.start();
    this.#receives.push(receive);
  }

  async recv() {
    const stream = this.#certainStream();
    if (stream) await this.#blockingReceive(this.#noteReceive(stream), undefined);
  }

  /** Blocks in a receive before its message is sent. */
  async await() {
    const { ledger, rank } = this;
    const source = this.random.below(ledger.ranks.length);
    const wanted = { ...this.#draft(rank), source, mode: this.random.pick(['ready', ...MODES]) };
    const stream = { ...wanted, lengths: [wanted.length], taken: 0 };
    if (ledger.ranks[source].closed || !ledger.mayWait(rank, source) || this.#contested(stream)) return;
    ledger.ranks[source].owed.push(wanted);
    ledger.streamOf(rank, wanted).doubtful++;
    ledger.changed();
    await this.#blockingReceive(this.#noteReceive(stream), source);
  }

  async giveUp() {
    const receive = this.#noteReceive(this.#someStream());
    await this.#blockingReceive(receive, undefined, { timeoutMs: this.random.pick([0, 0.01, 1, 50]) });
  }

  async probe() {
    const certain = this.random.chance(0.5) && this.#certainStream();
    const probe = this.#note(this.#patternFor(certain || this.#someStream()));
    const comm = this.comms[probe.context];
    const { source, tag } = probe;
    probe.status = certain
      ? await this.#block(undefined, () => comm.probe(source, tag))
      : comm.iprobe(source, tag);
    probe.outcome = 'probed';
    probe.doneAt = this.ledger.tick();
    if (probe.status === undefined) this.mine.receives.pop();
  }

  cancel() {
    this.#cancelDoubtful();
    const receive = this.random.pick(this.#receives);
    if (receive?.request.cancel()) this.#received(receive, 'withdrawn');
  }

  async test() {
    await this.#collect(this.random.pick([testAny, testSome]), [...this.#sends, ...this.#receives]);
  }

  async wait() {
    const { random, ledger } = this;
    const send = random.pick(this.#sends);
    if (ledger.dueTo(this.rank).some((stream) => this.#contested(stream))) {
      this.#cancelDoubtful();
      const entries = random.chance(0.5) ? [...this.#receives] : [...this.#sends, ...this.#receives];
      await this.#collect(random.pick([waitAny, waitSome]), entries);
    } else if (send && !send.doubtful && ledger.mayWait(this.rank, send.dest)) {
      await this.#block(send.dest, () => send.request.wait(), send.request);
      this.#sent(send);
    }
  }

  sleep() {
    return this.self.sleep(this.random.pick([0.001, 0.05, 2]));
  }

  compute() {
    const ms = this.random.fraction() * this.random.pick(this.plan.computeMs);
    this.self.sim.limitMs += ms;
    return this.self.compute(ms);
  }

  /** Takes everything that was sent here, and sees its own sends off. */
  async #drain() {
    const { ledger, mine, rank } = this;
    for (;;) {
      this.#payDebts();
      this.#cancelDoubtful();
      mine.closed ||= !this.plan.linger || ledger.ranks.every(({ spent }) => spent);
      const due = ledger.dueTo(rank);
      if (due.length > 0) {
        const free = due.filter((stream) => !this.#contested(stream));
        if (free.length > 0 && this.random.chance(0.6)) await this.recv();
        else if (free.length > 0) this.irecv(this.random.pick(free));
        else await this.wait();
      } else if (mine.closed && !ledger.doubtfulTo(rank)) {
        break;
      } else {
        await this.self.until((wake) => ledger.onChange(wake));
      }
    }
    for (const receive of [...this.#receives]) {
      if (receive.request.cancel()) this.#received(receive, 'withdrawn');
      else await this.#conclude(receive, () => receive.request.wait());
    }
    await waitAll(this.#sends.map(({ request }) => request));
    for (const message of [...this.#sends]) this.#sent(message);
  }

  #payDebts() {
    for (const message of this.mine.owed.splice(0)) {
      this.#start(message, false);
      this.ledger.streamOf(message.dest, message).doubtful--;
    }
  }

  #cancelDoubtful() {
    for (const message of this.#sends.filter(({ doubtful }) => doubtful)) {
      const withdrawn = message.request.cancel();
      if (withdrawn) this.#sent(message);
      this.#settle(message, withdrawn);
    }
  }

  #settle(message, withdrawn) {
    message.doubtful = false;
    this.ledger.settle(message, withdrawn);
  }

  #draft(dest = this.random.below(this.ledger.ranks.length)) {
    const { random } = this;
    if (this.ledger.ranks[dest].closed) return undefined;
    const [length, mode] = [random.pick(this.plan.lengths), random.pick(MODES)];
    return { source: this.rank, dest, context: random.below(2), tag: random.pick(TAGS), length, mode };
  }

  #buffer(length) {
    const used = this.#usedBuffers.get(length);
    if (used && this.random.chance(0.5) && this.#usedBuffers.delete(length)) return used;
    const buffer = new GuardedBuffer(this.random, length);
    this.ledger.buffers.push(buffer);
    return buffer;
  }

  #load(message, doubtful) {
    Object.assign(message, { id: this.ledger.tick(), doubtful, doneAt: Infinity });
    message.buffer ??= this.#buffer(message.length);
    message.buffer.fill(message.id);
    this.ledger.sent(message, doubtful);
  }

  #start(message, doubtful) {
    const { dest, tag, mode, context } = message;
    const persistent = this.random.chance(0.2);
    this.#load(message, doubtful);
    message.request = this.comms[context][persistent ? 'sendInit' : 'isend'](
      message.buffer.data,
      dest,
      tag,
      mode && { mode },
    );
    if (persistent) message.request.start();
    this.#sends.push(message);
    if (mode !== 'buffered') return;
    assert(message.request.test(), 'a buffered send is done at once');
    if (doubtful) this.#settle(message, false);
    this.#sent(message);
  }

  #sent(message) {
    message.doneAt = this.ledger.tick();
    message.buffer.take()(message.id, 'a send buffer');
    this.#sends = this.#sends.filter((each) => each !== message);
    if (message.request?.start) this.#idleSends.push(message);
    else this.#usedBuffers.set(message.length, message.buffer);
  }

  /** Whether a receive already posted could take a stream's next message. */
  #contested(stream) {
    return this.#receives.some((receive) => matches(receive, stream));
  }

  #certainStream() {
    return this.random.pick(this.ledger.dueTo(this.rank).filter((stream) => !this.#contested(stream)));
  }

  #someStream() {
    const { random, ledger } = this;
    const due = random.chance(0.6) && random.pick(ledger.dueTo(this.rank));
    const source = random.below(ledger.ranks.length);
    return due || { source, context: random.below(2), tag: random.pick(TAGS), lengths: [], taken: 0 };
  }

  #patternFor({ source, context, tag }) {
    const { random } = this;
    return {
      context,
      source: random.chance(0.3) ? ANY_SOURCE : source,
      tag: random.chance(0.3) ? ANY_TAG : tag,
    };
  }

  #note(receive) {
    receive.postedAt = this.ledger.tick();
    this.mine.receives.push(receive);
    return receive;
  }

  #noteReceive(stream) {
    const { random, plan } = this;
    const pattern = this.#patternFor(stream);
    const next = stream.lengths[stream.taken] ?? random.pick(plan.lengths);
    // A failed receive gives no status, so only one without wildcards may be too short.
    const exact = pattern.source !== ANY_SOURCE && pattern.tag !== ANY_TAG;
    const rooms = [next, next, next, next + 1000, Math.max(0, next - 1), next >> 1];
    const room = exact ? random.pick(rooms) : Math.max(...plan.lengths);
    return this.#note({ ...pattern, room, buffer: this.#buffer(room) });
  }

  /** Runs a promise form, half the time holding its buffer as the Sync form would. */
  async #block(peer, call, handle) {
    this.#cancelDoubtful();
    this.mine.waitsFor = peer;
    try {
      return await (this.random.chance(0.5) ? this.self.holding(call, handle) : call());
    } finally {
      this.mine.waitsFor = undefined;
    }
  }

  #blockingReceive(receive, peer, options) {
    const { source, context, tag, buffer } = receive;
    const call = () => this.comms[context].recv(buffer.data, source, tag, options);
    return this.#conclude(receive, () => this.#block(peer, call));
  }

  /** Calls one of the wait and test family, and records what it reports. */
  async #collect(call, entries) {
    let completions;
    try {
      completions = [(await call(entries.map(({ request }) => request))) ?? []].flat();
    } catch {
      // It does not say which request failed, but each request does.
      completions = entries.map(({ request }, index) => ({ index, request }));
    }
    for (const { index, status, request } of completions) {
      const entry = entries[index];
      if (entry.room !== undefined) {
        await this.#conclude(entry, () => status ?? request.test());
      } else if (status ?? request.test()) {
        if (entry.doubtful) this.#settle(entry, false);
        this.#sent(entry);
      }
    }
  }

  async #conclude(receive, getStatus) {
    const { ranks } = this.ledger;
    try {
      const status = await getStatus();
      if (status) this.#received(receive, 'received', status);
    } catch (error) {
      const { source, tag } = receive;
      const gone = ranks.every(
        (peer, rank) => peer.finalizing || (source === ANY_SOURCE ? rank === this.rank : rank !== source),
      );
      if (error.code === 'HAWSER_TRUNCATED' && source >= 0 && tag >= 0)
        this.#received(receive, 'truncated', { source, tag });
      else if (error.code === 'HAWSER_TIMEOUT') this.#received(receive, 'withdrawn');
      else if (error.code === 'HAWSER_PEER_LEFT' && gone) this.#received(receive, 'orphaned');
      else throw error;
    }
  }

  #received(receive, outcome, status) {
    Object.assign(receive, { outcome, status, doneAt: this.ledger.tick() });
    if (status) {
      receive.checkContents = receive.buffer.take(status.bytes);
      this.ledger.streamOf(this.rank, { ...receive, ...status }).taken++;
    }
    this.#receives = this.#receives.filter((each) => each !== receive);
    if (receive.request?.start) this.#idleReceives.push(receive);
  }
}
