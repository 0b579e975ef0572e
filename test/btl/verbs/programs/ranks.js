// Several ranks' verbs transports in one process, with nothing above them.
import assert from 'node:assert/strict';
import { HEADER_WORDS } from '../../../../dist/btl/btl.js';
import { verbsModule } from '../../../../dist/btl/verbs/index.js';
import { createPoller } from '../../../../dist/lib/base/epoll.js';
import { Timers } from '../../../../dist/lib/base/timers.js';
import { readSettings } from '../../../../dist/lib/settings/table.js';
import { sendFrame } from '../../../support/frames.js';

const PATIENCE_MS = 60_000;
const SECRET = new Uint8Array(32).fill(7);

class Rank {
  frames = [];
  events = [];
  /** While set, the rank is computing: nothing of it runs. */
  busy = false;
  poller = createPoller();
  timers = new Timers(() => performance.now());

  constructor(job, rank, env, incarnation = 0) {
    const { poller, timers } = this;
    const place = { host: 'here', hostId: 'here', incarnation };
    const settings = readSettings({ HAWSER_BTL: 'verbs', HAWSER_SINGLE_HOST: '1', ...env });
    const cardOf = (peer) => job.ranks[peer].card;
    const context = { ...place, rank, size: job.size, settings, poller, timers, cardOf, warn: assert.fail };
    this.btl = verbsModule.open({ ...context, secret: () => SECRET });
    this.card = JSON.parse(JSON.stringify({ ...place, addresses: { verbs: this.btl.address } }));
    this.btl.start({
      receive: (rail, words, at, bytes, offset, length) => {
        const header = words.slice(at, at + HEADER_WORDS);
        this.frames.push({ peer: rail.peer, header, payload: bytes.slice(offset, offset + length) });
        return true;
      },
      railReady: () => this.events.push('ready'),
      railDown: (rail, reason) => this.events.push(`down: ${reason}`),
      railUp: () => this.events.push('up'),
    });
  }

  get failures() {
    return this.events.filter((event) => event.startsWith('down'));
  }

  railTo(peer) {
    return this.btl.railsTo(peer)[0];
  }

  step(waitMs) {
    if (this.busy) return;
    this.timers.run(performance.now());
    if (this.btl.poll() === 0) this.poller.wait(waitMs);
  }

  close() {
    this.btl.close();
    this.poller.close();
  }
}

export const headerOf = (number) => Int32Array.from({ length: HEADER_WORDS }, (_, word) => number - word);
export const spanOf = (bytes, offset = 0, length = bytes.length - offset) => ({ bytes, offset, length });

export class Job {
  /** @param env Settings for every rank, or a function that gives one rank's. */
  constructor(size, env = {}) {
    this.size = size;
    this.envOf = (rank) => ({
      HAWSER_VERBS_RECEIVE_BUFFERS: '32',
      HAWSER_VERBS_ACK_TIMEOUT: '15',
      ...(env instanceof Function ? env(rank) : env),
    });
    this.ranks = Array.from({ length: size }, (_, rank) => new Rank(this, rank, this.envOf(rank)));
  }

  until(condition) {
    const deadline = performance.now() + PATIENCE_MS;
    for (let turn = 0; !condition(); turn++) {
      assert(
        performance.now() < deadline,
        `stuck: ${this.ranks.map(({ events }) => events.slice(-2)).join(' | ')}`,
      );
      for (const rank of this.ranks) rank.step(turn > 20 ? 1 : 0);
    }
  }

  pass(milliseconds) {
    const end = performance.now() + milliseconds;
    this.until(() => performance.now() > end);
  }

  send(from, to, number, payload = new Uint8Array(0)) {
    this.until(() => sendFrame(this.ranks[from].railTo(to), headerOf(number), payload));
  }

  /** Passes a frame each way, which also shows that the rail works. */
  greet(a = 0, b = 1) {
    for (const [from, to] of [
      [a, b],
      [b, a],
    ]) {
      const { frames } = this.ranks[to];
      this.send(from, to, 0);
      this.until(() => frames.length > 0);
      frames.length = 0;
    }
  }

  /** Runs a put or get from rank 0 to rank 1, and gives its verdict. */
  transfer(kind, span, key, keyOffset = 0) {
    let verdict;
    assert(
      this.ranks[0].railTo(1)[kind](span, key, keyOffset, (ok) => (verdict = ok)),
      `the ${kind} is taken`,
    );
    this.until(() => verdict !== undefined);
    return verdict;
  }

  restart(rank) {
    const old = this.ranks[rank];
    old.close();
    this.ranks[rank] = new Rank(this, rank, this.envOf(rank), old.card.incarnation + 1);
  }

  close() {
    for (const rank of this.ranks) rank.close();
  }
}

/** Runs `body` on a new job. No rail may be reported down. */
export function withJob(size, env, body) {
  const job = new Job(size, env);
  try {
    body(job, ...job.ranks);
    assert.deepEqual(
      job.ranks.flatMap(({ failures }) => failures),
      [],
    );
  } finally {
    job.close();
  }
}
